// A synthetic disk load: direct I/O at random places in a file, or buffered writes to one new file after another.
//   COUNT_FILE FILE read|write|spill BLOCK_BYTES THREADS PAUSE_US BYTES_PER_SECOND
// With a rate, the threads keep to it together, and catch up when they are late, as a data loader does.
// It keeps the number of finished requests in the first eight bytes of COUNT_FILE.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// A spill keeps this many files of FILE's size, as a task does until its merge.
#define SPILLS_KEPT 16

static const char *path, *mode;
static long block, blocks, threads, pause_us, rate;
static uint64_t *count;

static int open_spill(long thread, long number) {
  char name[4096];
  snprintf(name, sizeof(name), "%s.%d.%ld.%ld", path, getpid(), thread, number % SPILLS_KEPT);
  unlink(name);
  return open(name, O_WRONLY | O_CREAT, 0600);
}

static void *run(void *thread) {
  int spills = !strcmp(mode, "spill"), reads = !strcmp(mode, "read");
  int fd = spills ? -1 : open(path, O_RDWR | O_DIRECT);
  unsigned seed = getpid() * 64 + (long)thread;
  void *buffer = aligned_alloc(4096, block);
  memset(buffer, 1, block);
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (long done = 0;; done++) {
    if (spills && done % blocks == 0) {
      close(fd);
      fd = open_spill((long)thread, done / blocks);
    }
    off_t offset = (spills ? done : rand_r(&seed)) % blocks * block;
    if ((reads ? pread(fd, buffer, block, offset) : pwrite(fd, buffer, block, offset)) != block) err(1, "disk-load");
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    if (pause_us) usleep(pause_us);
    if (!rate) continue;
    long ns = due.tv_nsec + 1e9 * block * threads / rate;
    due = (struct timespec){due.tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
  return thread;
}

int main(int argc, char **argv) {
  if (argc != 8) return 2;
  count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (count == MAP_FAILED) err(1, "%s", argv[1]);
  path = argv[2], mode = argv[3];
  block = atol(argv[4]), threads = atol(argv[5]), pause_us = atol(argv[6]), rate = atol(argv[7]);
  blocks = lseek(open(path, O_RDONLY), 0, SEEK_END) / block;
  if (blocks <= 0) err(1, "%s", path);
  pthread_t other;
  for (long thread = 1; thread < threads; thread++) pthread_create(&other, NULL, run, (void *)thread);
  run(NULL);
}
