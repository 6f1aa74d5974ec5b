// What the prebuilt libraries call and glibc 2.17 lacks. Where glibc has a function, its own is found first.
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>

long syscall(long number, ...);

// For libelf; glibc 2.33. On both architectures, glibc's struct stat is the kernel's.
int fstat(int fd, void* status) { return syscall(__NR_fstat, fd, status); }

// For libbpf; glibc 2.28.
int fcntl64(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return syscall(__NR_fcntl, fd, command, argument);
}

// For koffi; glibc 2.25. Up to 256 bytes, the kernel gives all or none.
int getentropy(void* buffer, size_t length) {
  if (length > 256) {
    errno = EIO;
    return -1;
  }
  long result;
  do result = syscall(__NR_getrandom, buffer, length, 0);
  while (result < 0 && errno == EINTR);
  return result < 0 ? -1 : 0;
}
