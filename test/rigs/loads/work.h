// Work that takes a set time on a CPU, whatever the CPU's speed: that of a virtual one can swing by a third.
#include <time.h>

// A longer gap between two looks at the clock was spent off the CPU.
#define GAP_MS 0.05

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void sleep_until(double ms) {
  struct timespec until = {.tv_sec = ms / 1e3};
  until.tv_nsec = (ms - until.tv_sec * 1e3) * 1e6;
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

// Not by the thread's own clock, each reading of which would give the scheduler a chance that real work does not.
static void work(double ms) {
  for (double last = now_ms(), now; ms > 0; last = now) {
    for (volatile int loop = 0; loop < 100; loop++) continue;
    now = now_ms();
    ms -= now - last < GAP_MS ? now - last : GAP_MS;
  }
}
