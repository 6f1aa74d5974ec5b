// A job with a heap of 200 MiB that tries not to be found. FOLDER is its container's cgroup. It prints when it is in place.
//   FOLDER hop      forks and exits, over and over
//   FOLDER deep N   sits under N levels of long names, which soon is further than a path can reach
//   FOLDER wide N   sits in the last of N cgroups
//   FOLDER odd      sits in a cgroup whose name is not UTF-8
//   FOLDER long     sits in a cgroup whose name is as long as a whole path may be
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEAP (200L << 20)

static void enter(const char *name) {
  if (mkdir(name, 0755) || chdir(name)) exit(1);
}

int main(int count, char **args) {
  if (count < 3 || chdir(args[1])) return 2;
  char name[4096] = {0}, *heap = mmap(NULL, HEAP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(heap, HEAP, MADV_HUGEPAGE);
  memset(heap, 1, HEAP);
  int many = count > 3 ? atoi(args[3]) : 0;

  if (!strcmp(args[2], "odd")) enter("\xff\xfe");
  if (!strcmp(args[2], "long")) enter(memset(name, 'x', sizeof(name) - 1));
  for (int at = 0; at < many; at++) {
    int is_deep = !strcmp(args[2], "deep");
    snprintf(name, sizeof(name), "%0*d", is_deep ? 200 : 5, at);
    if (is_deep || at == many - 1) enter(name);
    else if (mkdir(name, 0755)) return 1;
  }
  FILE *procs = fopen("cgroup.procs", "w");
  if (!procs || fprintf(procs, "%d", getpid()) < 0 || fclose(procs)) return 1;
  puts("in place");
  fflush(stdout);

  while (!strcmp(args[2], "hop"))
    if (fork() > 0) _exit(0);
  for (;;) pause();
}
