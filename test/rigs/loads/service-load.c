// A service under open-loop load: requests arrive at random or given times, whether or not it keeps up.
//   PER_SECOND SECONDS SWING   each takes 1 ms; the rate rises and falls once by SWING of its mean
//   FILE                       the same requests, at the ascending times in the file, in ms from the start
// It prints the mean, p50 and p99 of the time from a request's arrival to its answer, in ms.
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "work.h"

#define WORKERS 4

static long count, taken;
static double *times;

// Each time goes from an arrival to a response time.
static void *serve(void *unused) {
  for (long index; (index = __sync_fetch_and_add(&taken, 1)) < count;) {
    sleep_until(times[index]);
    work(1);
    times[index] = now_ms() - times[index];
  }
  return unused;
}

static int ascending(const void *a, const void *b) {
  return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void draw_arrivals(double rate, double length, double swing) {
  double step = 0.01;
  times = malloc((4 * rate * length + 100) * sizeof(*times));
  // The seed is fixed, so that every run has the same arrivals.
  srand48(1);
  for (double at = 0; at < length; at += step) {
    double height = at < length / 2 ? 2 * at / length : 2 - 2 * at / length;
    if (drand48() < step * rate * (1 + swing * (2 * height - 1))) times[count++] = at;
  }
}

static void read_arrivals(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) err(2, "%s", path);
  long room = 0;
  for (double at; fscanf(file, "%lf", &at) == 1; times[count++] = at) {
    if (count == room) times = realloc(times, (room = 2 * room + 1024) * sizeof(*times));
  }
  fclose(file);
}

int main(int argc, char **argv) {
  if (argc == 2) read_arrivals(argv[1]);
  else if (argc == 4) draw_arrivals(atof(argv[1]) / 1e3, atof(argv[2]) * 1e3, atof(argv[3]));
  else return 2;
  double start = now_ms() + 20, sum = 0;
  for (long index = 0; index < count; index++) times[index] += start;

  prctl(PR_SET_TIMERSLACK, 1);
  pthread_t workers[WORKERS];
  for (int index = 0; index < WORKERS; index++) pthread_create(&workers[index], NULL, serve, NULL);
  for (int index = 0; index < WORKERS; index++) pthread_join(workers[index], NULL);
  qsort(times, count, sizeof(*times), ascending);
  for (long index = 0; index < count; index++) sum += times[index];
  printf("%.4f %.4f %.4f\n", sum / count, times[count / 2], times[count * 99 / 100]);
}
