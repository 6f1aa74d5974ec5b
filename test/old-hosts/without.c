// Runs a command on a host that lacks something:
//   without [--hide FILE | --EPERM CALL | --ENOSYS CALL]... -- COMMAND...
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/mount.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name) {#name, SYS_##name}
#define DANGLING "/run/dangling"

static const struct {
  const char *name;
  unsigned number;
} CALLS[] = {CALL(pidfd_open), CALL(pidfd_send_signal), CALL(process_mrelease), CALL(statx), CALL(sched_setattr)};

// Nothing can be removed from the kernel's file systems, but a link to nowhere can be mounted over a file.
static void hide(const char *file) {
  if (symlink("/run/nowhere", DANGLING) && errno != EEXIST) err(1, "symlink");
  int link = syscall(SYS_open_tree, AT_FDCWD, DANGLING, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
  if (link < 0 || syscall(SYS_move_mount, link, "", AT_FDCWD, file, MOVE_MOUNT_F_EMPTY_PATH)) err(1, "%s", file);
}

static void refuse(const char *name, int code) {
  for (size_t at = 0; at < sizeof CALLS / sizeof *CALLS; at++) {
    if (strcmp(CALLS[at].name, name)) continue;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[at].number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) err(1, "seccomp");
    return;
  }
  errx(1, "unknown call %s", name);
}

int main(int argc, char **argv) {
  // The sandbox's mounts are private, so the test goes on seeing every file.
  if (access("/run/cotenant-disposable-node", F_OK) || unshare(CLONE_NEWNS)) err(1, "it needs the sandbox");
  int at = 1;
  for (; at + 1 < argc && strcmp(argv[at], "--"); at += 2) {
    if (!strcmp(argv[at], "--hide")) hide(argv[at + 1]);
    else refuse(argv[at + 1], strcmp(argv[at], "--EPERM") ? ENOSYS : EPERM);
  }
  if (at + 1 >= argc) errx(1, "no command");
  execvp(argv[at + 1], argv + at + 1);
  err(1, "%s", argv[at + 1]);
}
