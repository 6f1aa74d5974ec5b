// Synthetic memory loads.
//   hold MIB MIB_PER_S THREADS HUGE   takes memory at that rate (0: flat out), prints the ms that it took, and keeps it
//   lazy MIB                          fills buffers of 32 MiB and gives each up with MADV_FREE, as jemalloc does
//   reuse MIB MS                      the same, but writes to each again, and pauses that long after each
//   holes MIB                         fills huge pages, and unmaps all but a page of each
//   tables GIB                        maps the zero page that often, for the page tables of a large process
//   dentries COUNT DIRECTORY          looks up that many names which do not exist
//   scan FILE...                      reads them round and round; prints the time in ms and the bytes so far
//   pin PID                           keeps that process from ever exiting, as a lack of CPU would
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)
#define STEP (2 * MIB)

static char *heap;
static long heap_bytes, rate, taken;
static double start;

static double clock_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static _Noreturn void done(void) {
  printf("%.0f\n", clock_ms() - start);
  for (;;) pause();
}

static void *take(void *unused) {
  for (long at; (at = __sync_fetch_and_add(&taken, STEP)) < heap_bytes;) {
    double early = rate ? start + 1e3 * at / MIB / rate - clock_ms() : 0;
    if (early > 0) usleep(early * 1e3);
    for (long page = at; page < at + STEP && page < heap_bytes; page += 4096) heap[page] = 1;
  }
  return unused;
}

static int hold(char **args) {
  heap_bytes = atol(args[0]) * MIB;
  rate = atol(args[1]);
  if (posix_memalign((void **)&heap, STEP, heap_bytes)) return 1;
  madvise(heap, heap_bytes, atol(args[3]) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  start = clock_ms();
  pthread_t threads[16];
  long others = atol(args[2]) - 1;
  for (long i = 0; i < others; i++) pthread_create(&threads[i], NULL, take, NULL);
  take(NULL);
  for (long i = 0; i < others; i++) pthread_join(threads[i], NULL);
  done();
}

static int give_up(const char *how, long mebibytes, long pause_ms) {
  const long size = 32 * MIB;
  int has_holes = !strcmp(how, "holes");
  start = clock_ms();
  for (long filled = 0; filled < mebibytes * MIB; filled += size) {
    char *buffer;
    if (posix_memalign((void **)&buffer, STEP, size)) return 1;
    madvise(buffer, size, has_holes ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    memset(buffer, 1, size);
    // Or khugepaged would fill the holes again.
    madvise(buffer, size, MADV_NOHUGEPAGE);
    for (long at = 0; has_holes && at < size; at += STEP) madvise(buffer + at + 4096, STEP - 4096, MADV_DONTNEED);
    if (!has_holes && madvise(buffer, size, MADV_FREE)) return 1;
    if (!strcmp(how, "reuse")) memset(buffer, 2, size);
    usleep(pause_ms * 1000);
  }
  done();
}

static int tables(long gibibytes) {
  long size = gibibytes * 1024 * MIB;
  volatile char *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zeros == MAP_FAILED) return 1;
  madvise((void *)zeros, size, MADV_NOHUGEPAGE);
  start = clock_ms();
  for (long at = 0; at < size; at += 4096) (void)zeros[at];
  done();
}

static int dentries(long count, const char *directory) {
  char name[200];
  int fd = open(directory, O_RDONLY);
  start = clock_ms();
  // A long name takes more memory for each lookup.
  for (long i = 0; i < count; i++) {
    snprintf(name, sizeof(name), "%0180ld", i);
    if (fd < 0 || !faccessat(fd, name, F_OK, 0)) return 1;
    // As any real program does, so that memory.stat keeps changing.
    if (i % 1000 == 0) munmap(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), MIB);
  }
  done();
}

static int scan(int count, char **files) {
  static char buffer[MIB / 4];
  long total = 0;
  for (double due = 0;;) {
    for (int i = 0; i < count; i++) {
      int fd = open(files[i], O_RDONLY);
      if (fd < 0) return 1;
      for (ssize_t got; (got = read(fd, buffer, sizeof(buffer))) > 0;) {
        total += got;
        double now = clock_ms();
        if (now < due) continue;
        printf("%.1f %ld\n", now, total);
        due = now + 100;
      }
      close(fd);
    }
  }
}

static int pin(pid_t pid) {
  if (ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXIT)) return 1;
  puts("pinned");
  for (;;) pause();
}

int main(int argc, char **argv) {
  setlinebuf(stdout);
  if (argc == 6 && !strcmp(argv[1], "hold")) return hold(argv + 2);
  if (argc == 3 && !strcmp(argv[1], "pin")) return pin(atoi(argv[2]));
  if (argc == 3 && !strcmp(argv[1], "tables")) return tables(atol(argv[2]));
  if (argc == 4 && !strcmp(argv[1], "dentries")) return dentries(atol(argv[2]), argv[3]);
  if (argc == 4 && !strcmp(argv[1], "reuse")) return give_up(argv[1], atol(argv[2]), atol(argv[3]));
  if (argc == 3 && strcmp(argv[1], "scan")) return give_up(argv[1], atol(argv[2]), 20);
  return argc > 2 && !strcmp(argv[1], "scan") ? scan(argc - 2, argv + 2) : 2;
}
