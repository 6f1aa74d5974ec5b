// The system calls that Node lacks. src/kernel/addon.ts declares this surface.
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "background.h"
#include "binding.h"
#include "system_calls.h"

namespace {

using Napi::CallbackInfo;
using Napi::Number;
using Napi::Value;

Value ReadText(const CallbackInfo& info) {
  char text[8192];
  ssize_t length = Checked(info.Env(), "pread", TEMP_FAILURE_RETRY(pread(IntArg(info, 0), text, sizeof(text), 0)));
  if (length == sizeof(text)) throw SystemError(info.Env(), "pread", EFBIG);
  return Napi::String::New(info.Env(), text, length);
}

Value EventFd(const CallbackInfo& info) {
  return Number::New(info.Env(), Checked(info.Env(), "eventfd", eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
}

void EventFdWrite(const CallbackInfo& info) { Checked(info.Env(), "eventfd_write", eventfd_write(IntArg(info, 0), 1)); }

Value EventFdRead(const CallbackInfo& info) {
  eventfd_t count = 0;
  if (eventfd_read(IntArg(info, 0), &count) < 0 && errno != EAGAIN) throw SystemError(info.Env(), "eventfd_read", errno);
  return Number::New(info.Env(), static_cast<double>(count));
}

Value EpollCreate(const CallbackInfo& info) {
  return Number::New(info.Env(), Checked(info.Env(), "epoll_create1", epoll_create1(EPOLL_CLOEXEC)));
}

void EpollAdd(const CallbackInfo& info) {
  epoll_event event{};
  event.data.fd = IntArg(info, 1);
  event.events = IntArg(info, 2);
  Checked(info.Env(), "epoll_ctl", epoll_ctl(IntArg(info, 0), EPOLL_CTL_ADD, event.data.fd, &event));
}

void EpollRemove(const CallbackInfo& info) {
  Checked(info.Env(), "epoll_ctl", epoll_ctl(IntArg(info, 0), EPOLL_CTL_DEL, IntArg(info, 1), nullptr));
}

Value EpollWait(const CallbackInfo& info) {
  Napi::Env env = info.Env();
  epoll_event events[32];
  int count = epoll_wait(IntArg(info, 0), events, 32, IntArg(info, 1));
  if (count < 0 && errno != EINTR) throw SystemError(env, "epoll_wait", errno);
  Napi::Array ready = Napi::Array::New(env);
  for (int i = 0; i < count; i++) {
    Napi::Object entry = Napi::Object::New(env);
    entry.Set("fd", Number::New(env, events[i].data.fd));
    entry.Set("events", Number::New(env, events[i].events));
    ready.Set(static_cast<uint32_t>(i), entry);
  }
  return ready;
}

Value TryLock(const CallbackInfo& info) {
  bool locked = flock(IntArg(info, 0), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) throw SystemError(info.Env(), "flock", errno);
  return Napi::Boolean::New(info.Env(), locked);
}

Value Affinity(const CallbackInfo& info) {
  cpu_set_t set;
  Checked(info.Env(), "sched_getaffinity", sched_getaffinity(IntArg(info, 0), sizeof(set), &set));
  return Napi::Buffer<char>::Copy(info.Env(), reinterpret_cast<char*>(&set), sizeof(set));
}

void SetTimeSlice(const CallbackInfo& info) {
  // The first version of `struct sched_attr`, which older C libraries do not declare.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attr{};
  Checked(info.Env(), "sched_getattr", syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0));
  attr.runtime = static_cast<uint64_t>(IntArg(info, 0)) * 1000;
  Checked(info.Env(), "sched_setattr", syscall(SYS_sched_setattr, 0, &attr, 0));
}

// IOPRIO_WHO_PROCESS, which names one thread. Older kernels' headers do not export it.
constexpr int kOneThread = 1;

Value IoPriority(const CallbackInfo& info) {
  return Number::New(info.Env(), Checked(info.Env(), "ioprio_get", syscall(SYS_ioprio_get, kOneThread, IntArg(info, 0))));
}

void SetIoPriority(const CallbackInfo& info) {
  Checked(info.Env(), "ioprio_set", syscall(SYS_ioprio_set, kOneThread, IntArg(info, 0), IntArg(info, 1)));
}

Value PidFdOpen(const CallbackInfo& info) {
  return Number::New(info.Env(), Checked(info.Env(), "pidfd_open", syscall(SYS_pidfd_open, IntArg(info, 0), 0)));
}

void PidFdSignal(const CallbackInfo& info) {
  Checked(info.Env(), "pidfd_send_signal", syscall(SYS_pidfd_send_signal, IntArg(info, 0), IntArg(info, 1), nullptr, 0));
}

Value CachedFile(const CallbackInfo& info) {
  Statx file{};
  std::string path = StringArg(info, 0);
  Checked(info.Env(), "statx", syscall(SYS_statx, AT_FDCWD, path.c_str(), Statx::kDontSync, Statx::kTypeInodeAndSize, &file));
  if (!S_ISREG(file.mode)) return info.Env().Undefined();
  Napi::Object result = Napi::Object::New(info.Env());
  result.Set("device", Number::New(info.Env(), static_cast<double>(makedev(file.device_major, file.device_minor))));
  result.Set("inode", Number::New(info.Env(), static_cast<double>(file.inode)));
  result.Set("bytes", Number::New(info.Env(), static_cast<double>(file.size)));
  return result;
}

// One name in a directory. It need not be UTF-8, and in cgroupfs it may be as long as a whole path.
std::string NameArg(const CallbackInfo& info, size_t index) {
  std::string name = BytesArg(info, index);
  if (name.find_first_of("/\0", 0, 2) != std::string::npos || name == "..") throw SystemError(info.Env(), "name", EINVAL);
  return name;
}

Value OpenDirectoryAt(const CallbackInfo& info) {
  int fd = IntArg(info, 0), flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  return Number::New(info.Env(), Checked(info.Env(), "openat", openat(fd, NameArg(info, 1).c_str(), flags)));
}

void RemoveDirectoryAt(const CallbackInfo& info) {
  int fd = IntArg(info, 0);
  Checked(info.Env(), "unlinkat", unlinkat(fd, NameArg(info, 1).c_str(), AT_REMOVEDIR));
}

Value PageSize(const CallbackInfo& info) { return Number::New(info.Env(), sysconf(_SC_PAGESIZE)); }

// The first object is the program. A segment that is only readable has no page of its own, so nothing can be lost.
int UnmapReadOnly(dl_phdr_info* program, size_t, void*) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  for (int index = 0; index < program->dlpi_phnum; index++) {
    const ElfW(Phdr)& segment = program->dlpi_phdr[index];
    uintptr_t start = program->dlpi_addr + segment.p_vaddr;
    uintptr_t from = (start + page - 1) / page * page, to = (start + segment.p_filesz) / page * page;
    if (segment.p_type == PT_LOAD && segment.p_flags == PF_R && to > from)
      madvise(reinterpret_cast<void*>(from), to - from, MADV_DONTNEED);
  }
  return 1;
}

void ReleaseUnusedPages(const CallbackInfo&) {
  dl_iterate_phdr(UnmapReadOnly, nullptr);
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void SetMallocThresholds([[maybe_unused]] const CallbackInfo& info) {
#ifdef __GLIBC__
  for (int threshold : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD}) mallopt(threshold, IntArg(info, 0));
#endif
}

void SendDatagram(const CallbackInfo& info) {
  std::string path = StringArg(info, 0, true), text = StringArg(info, 1);
  sockaddr_un address{};
  if (path.size() >= sizeof(address.sun_path)) throw SystemError(info.Env(), "sendto", ENAMETOOLONG);
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  int fd = Checked(info.Env(), "socket", socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  socklen_t length = offsetof(sockaddr_un, sun_path) + path.size();
  ssize_t sent = sendto(fd, text.data(), text.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address), length);
  int code = errno;
  close(fd);
  if (sent < 0) throw SystemError(info.Env(), "sendto", code);
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports.Set("readText", Napi::Function::New(env, ReadText));
  exports.Set("eventFd", Napi::Function::New(env, EventFd));
  exports.Set("eventFdWrite", Napi::Function::New(env, EventFdWrite));
  exports.Set("eventFdRead", Napi::Function::New(env, EventFdRead));
  exports.Set("epollCreate", Napi::Function::New(env, EpollCreate));
  exports.Set("epollAdd", Napi::Function::New(env, EpollAdd));
  exports.Set("epollRemove", Napi::Function::New(env, EpollRemove));
  exports.Set("epollWait", Napi::Function::New(env, EpollWait));
  exports.Set("tryLock", Napi::Function::New(env, TryLock));
  exports.Set("affinity", Napi::Function::New(env, Affinity));
  exports.Set("setTimeSlice", Napi::Function::New(env, SetTimeSlice));
  exports.Set("ioPriority", Napi::Function::New(env, IoPriority));
  exports.Set("setIoPriority", Napi::Function::New(env, SetIoPriority));
  exports.Set("pidFdOpen", Napi::Function::New(env, PidFdOpen));
  exports.Set("pidFdSignal", Napi::Function::New(env, PidFdSignal));
  exports.Set("cachedFile", Napi::Function::New(env, CachedFile));
  exports.Set("openDirectoryAt", Napi::Function::New(env, OpenDirectoryAt));
  exports.Set("removeDirectoryAt", Napi::Function::New(env, RemoveDirectoryAt));
  exports.Set("pageSize", Napi::Function::New(env, PageSize));
  exports.Set("releaseUnusedPages", Napi::Function::New(env, ReleaseUnusedPages));
  exports.Set("setMallocThresholds", Napi::Function::New(env, SetMallocThresholds));
  exports.Set("sendDatagram", Napi::Function::New(env, SendDatagram));
  exports.Set("readFiles", Napi::Function::New(env, ReadFiles));
  exports.Set("startWrite", Napi::Function::New(env, StartWrite));
  exports.Set("startMemoryRelease", Napi::Function::New(env, StartMemoryRelease));
  return exports;
}

}  // namespace

NODE_API_MODULE(system, Init)
