// System calls that are newer than glibc 2.17 and the kernel headers of its time. They are made through syscall().
#pragma once

#include <sys/syscall.h>

#include <cstdint>

// From Linux 5.1, a new call has the same number on every architecture.
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_process_mrelease
#define SYS_process_mrelease 448
#endif

#if defined(__x86_64__)
#ifndef SYS_sched_setattr
#define SYS_sched_setattr 314
#define SYS_sched_getattr 315
#endif
#ifndef SYS_statx
#define SYS_statx 332
#endif
#elif defined(__aarch64__)
#ifndef SYS_sched_setattr
#define SYS_sched_setattr 274
#define SYS_sched_getattr 275
#endif
#ifndef SYS_statx
#define SYS_statx 291
#endif
#endif

// The kernel's `struct statx`, with names only for what is read.
struct Statx {
  static constexpr int kDontSync = 0x4000;
  static constexpr unsigned kTypeInodeAndSize = 0x1 | 0x100 | 0x200;

  uint8_t before_mode[28];
  uint16_t mode;
  uint64_t inode, size;
  uint8_t before_device[88];
  uint32_t device_major, device_minor;
  uint8_t rest[112];
};
static_assert(sizeof(Statx) == 256);
