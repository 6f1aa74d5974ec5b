// A stand-in for Hadoop's container-executor, which no jar contains. A real NodeManager runs it, so the arguments, the
// empty environment and the cgroup handlers are Hadoop's own. It changes no user.
#define _GNU_SOURCE
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAUNCH = 1, SIGNAL = 2, DELETE = 3, LAUNCH_DOCKER = 4 };
// The exit status that the NodeManager reads as "no such process".
enum { NO_SUCH_PROCESS = 9 };

static void die(const char *what) {
  perror(what);
  _exit(1);
}

static void make_directories(const char *path) {
  char *copy = strdup(path);
  for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(copy, 0755);
    *slash = '/';
  }
  if (mkdir(copy, 0755) != 0 && errno != EEXIST) die(path);
  free(copy);
}

static void write_number(const char *path, int number) {
  FILE *file = fopen(path, "w");
  if (!file || fprintf(file, "%d", number) < 0 || fclose(file) != 0) die(path);
}

// The NodeManager reads these files as soon as they exist.
static void publish_number(const char *path, const char *suffix, int number) {
  char final[PATH_MAX], draft[PATH_MAX];
  snprintf(final, sizeof final, "%s%s", path, suffix);
  snprintf(draft, sizeof draft, "%s%s.tmp", path, suffix);
  write_number(draft, number);
  if (rename(draft, final) != 0) die(final);
}

// Releases differ in the arguments between the script and the pid file, so the last ones are counted from the end.
static int launch(int argc, char **argv) {
  char *application = argv[4], *container = argv[5], *work = argv[6], *script = argv[7];
  char *pid_file = argv[argc - 4], *log_roots = argv[argc - 2], *cgroups = strchr(argv[argc - 1], '=') + 1;
  pid_t child = fork();
  if (child < 0) die("fork");
  if (child == 0) {
    setsid();
    publish_number(pid_file, "", getpid());
    for (char *file = strtok(cgroups, "%"); file && strcmp(file, "none") != 0; file = strtok(NULL, "%"))
      write_number(file, getpid());
    for (char *root = strtok(log_roots, "%"); root; root = strtok(NULL, "%")) {
      char logs[PATH_MAX];
      snprintf(logs, sizeof logs, "%s/%s/%s", root, application, container);
      make_directories(logs);
    }
    make_directories(work);
    if (chdir(work) != 0) die(work);
    // The script expects to find itself there.
    if (link(script, "launch_container.sh") != 0) die(script);
    execl("/bin/bash", "bash", "launch_container.sh", NULL);
    die("bash");
  }
  int status;
  if (waitpid(child, &status, 0) < 0) die("waitpid");
  int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  publish_number(pid_file, ".exitcode", code);
  return code;
}

// Docker's own daemon would start the container, as no descendant of this process, which only waits.
_Noreturn static void wait_for_docker(void) {
  for (;;) pause();
}

static int remove_entry(const char *path, const struct stat *stat, int kind, struct FTW *walk) {
  remove(path);
  return 0;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "--checksetup") == 0) return 0;
  // Every question to Docker gets an empty answer.
  if (argc == 3 && strcmp(argv[1], "--run-docker") == 0) return 0;
  int command = argc > 4 ? atoi(argv[3]) : -1;
  if (command == LAUNCH && argc >= 13) return launch(argc, argv);
  if (command == LAUNCH_DOCKER) wait_for_docker();
  if (command == SIGNAL && argc == 6) return kill(-atoi(argv[4]), atoi(argv[5])) == 0 ? 0 : NO_SUCH_PROCESS;
  if (command == DELETE) {
    if (argv[4][0] == '/') nftw(argv[4], remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
  }
  fprintf(stderr, "this stand-in has no command %d\n", command);
  return 1;
}
