// Synthetic CPU loads.
//   spin THREADS                          uses all that it gets
//   duty THREADS ON_US PERIOD_US          a light service
//   train THREADS STEP_MS STEPS EVERY_MS JITTER_MS
//                                         bursts of lock-step work; prints each burst's start and length in ms
//   once MS                               a task that ends
//   crowd COUNT WAKE_US                   forks that many light processes, and prints their pids
//   volley SECONDS                        two processes wake each other in turn; prints the ns a turn in the best thousand
//   watch FILE                            prints the time in ms and the text after each write
//   lock FILE MS                          over and over, works for that long under a lock on the file
//   await FILE                            over and over, takes that lock and prints its wait in ms
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "work.h"

static long args[5];
static pthread_barrier_t barrier;

static void *spin(void *thread) {
  for (;;) work(1000);
  return thread;
}

static void *duty(void *thread) {
  for (double next = now_ms();; sleep_until(next += args[2] / 1e3)) work(args[1] / 1e3);
  return thread;
}

static void *train(void *thread) {
  for (double start = now_ms() + 300;;) {
    if (!thread) sleep_until(start);
    pthread_barrier_wait(&barrier);
    for (long step = 0; step < args[2]; step++) {
      work(args[1]);
      pthread_barrier_wait(&barrier);
    }
    if (thread) continue;
    // From when the burst was due, so that waiting for a first CPU counts.
    double end = now_ms();
    printf("%.3f %.3f\n", start, end - start);
    fflush(stdout);
    start += args[3] + drand48() * args[4];
    if (start < end) start = end;
  }
  return thread;
}

static int crowd(long count, long wake_us) {
  while (count--) {
    pid_t pid = fork();
    if (pid < 0) return 1;
    if (pid == 0) {
      close(1);
      for (;;) usleep(wake_us);
    }
    dprintf(1, "%d\n", pid);
  }
  return 0;
}

static int volley(double seconds) {
  int there[2], back[2];
  char ball = 0;
  if (pipe(there) || pipe(back)) return 1;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1) continue;
    return 0;
  }
  double least = 1e9;
  for (double end = now_ms() + seconds * 1e3, start; (start = now_ms()) < end;) {
    for (int turn = 0; turn < 1000; turn += 2) {
      if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1) return 1;
    }
    double took = now_ms() - start;
    if (took < least) least = took;
  }
  printf("%.1f\n", least * 1e3);
  return 0;
}

static int watch(const char *path) {
  char text[256];
  int events = inotify_init(), file = open(path, O_RDONLY);
  if (inotify_add_watch(events, path, IN_MODIFY) < 0) return 1;
  while (read(events, text, sizeof(text)) > 0) {
    double at = now_ms();
    dprintf(1, "%.3f %.*s", at, (int)pread(file, text, sizeof(text), 0), text);
  }
  return 1;
}

// The pauses let the other side in, since flock is not fair.
static int lock(const char *path, long work_ms, int prints) {
  for (int file = open(path, O_RDWR | O_CREAT, 0600); file >= 0; usleep(prints ? 100000 : 50000)) {
    double start = now_ms();
    flock(file, LOCK_EX);
    if (prints) dprintf(1, "%.1f\n", now_ms() - start);
    work(work_ms);
    flock(file, LOCK_UN);
  }
  return 1;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 7) return 2;
  for (int i = 2; i < argc; i++) args[i - 2] = atol(argv[i]);
  if (!strcmp(argv[1], "once")) return work(args[0]), 0;
  if (!strcmp(argv[1], "crowd")) return crowd(args[0], args[1]);
  if (!strcmp(argv[1], "volley")) return volley(atof(argv[2]));
  if (!strcmp(argv[1], "watch")) return watch(argv[2]);
  if (!strcmp(argv[1], "lock")) return lock(argv[2], args[1], 0);
  if (!strcmp(argv[1], "await")) return lock(argv[2], 0, 1);
  void *(*body)(void *) = !strcmp(argv[1], "spin") ? spin : !strcmp(argv[1], "duty") ? duty : train;
  pthread_barrier_init(&barrier, NULL, args[0]);
  pthread_t other;
  for (long thread = 1; thread < args[0]; thread++) pthread_create(&other, NULL, body, (void *)thread);
  body(NULL);
}
