// Synthetic CPU loads.
//   spin THREADS                          uses all that it gets
//   duty THREADS ON_US PERIOD_US          a light service
//   train THREADS STEP_LOOPS STEPS EVERY_MS JITTER_MS
//                                         bursts of lock-step work; prints each burst's start and length in ms
//   calibrate                             prints the loops in one millisecond of CPU
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long args[5];
static pthread_barrier_t barrier;

static double now_ms(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void sleep_until(double ms) {
  struct timespec until = {.tv_sec = ms / 1e3};
  until.tv_nsec = (ms - until.tv_sec * 1e3) * 1e6;
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

// One chain of dependent multiplications, so that its speed owes little to caches or a sibling hyperthread.
static void work(long loops) {
  uint64_t state = 1;
  while (loops--) {
    state = state * 6364136223846793005u + 1;
    __asm__ volatile("" : "+r"(state));
  }
}

static void *spin(void *thread) {
  for (;;) work(1000000);
  return thread;
}

static void *duty(void *thread) {
  for (double next = now_ms(CLOCK_MONOTONIC);; sleep_until(next += args[2] / 1e3)) {
    double end = now_ms(CLOCK_THREAD_CPUTIME_ID) + args[1] / 1e3;
    while (now_ms(CLOCK_THREAD_CPUTIME_ID) < end) work(5000);
  }
  return thread;
}

static void *train(void *thread) {
  for (double start = now_ms(CLOCK_MONOTONIC) + 300;;) {
    if (!thread) sleep_until(start);
    pthread_barrier_wait(&barrier);
    for (long step = 0; step < args[2]; step++) {
      work(args[1]);
      pthread_barrier_wait(&barrier);
    }
    if (thread) continue;
    // From when the burst was due, so that waiting for a first CPU counts.
    double end = now_ms(CLOCK_MONOTONIC);
    printf("%.3f %.3f\n", start, end - start);
    fflush(stdout);
    start += args[3] + drand48() * args[4];
    if (start < end) start = end;
  }
  return thread;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 7) return 2;
  if (!strcmp(argv[1], "calibrate")) {
    double start = now_ms(CLOCK_THREAD_CPUTIME_ID);
    work(100000000);
    printf("%.0f\n", 1e8 / (now_ms(CLOCK_THREAD_CPUTIME_ID) - start));
    return 0;
  }
  for (int i = 2; i < argc; i++) args[i - 2] = atol(argv[i]);
  void *(*body)(void *) = !strcmp(argv[1], "spin") ? spin : !strcmp(argv[1], "duty") ? duty : train;
  pthread_barrier_init(&barrier, NULL, args[0]);
  pthread_t other;
  for (long thread = 1; thread < args[0]; thread++) pthread_create(&other, NULL, body, (void *)thread);
  body(NULL);
}
