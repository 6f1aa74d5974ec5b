// A synthetic disk load: direct I/O at random places in a file.
//   COUNT_FILE FILE read|write BLOCK_BYTES THREADS PAUSE_US
// It keeps the number of finished requests in the first eight bytes of COUNT_FILE.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int fd, writes;
static long block, blocks, pause_us;
static uint64_t *count;

static void *run(void *thread) {
  unsigned seed = getpid() * 64 + (long)thread;
  void *buffer = aligned_alloc(4096, block);
  memset(buffer, 1, block);
  for (;;) {
    off_t offset = rand_r(&seed) % blocks * block;
    if ((writes ? pwrite(fd, buffer, block, offset) : pread(fd, buffer, block, offset)) != block) err(1, "disk-load");
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    if (pause_us) usleep(pause_us);
  }
  return thread;
}

int main(int argc, char **argv) {
  if (argc != 7) return 2;
  count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (count == MAP_FAILED) err(1, "%s", argv[1]);
  fd = open(argv[2], O_RDWR | O_DIRECT);
  if (fd < 0) err(1, "%s", argv[2]);
  writes = !strcmp(argv[3], "write");
  block = atol(argv[4]);
  blocks = lseek(fd, 0, SEEK_END) / block;
  pause_us = atol(argv[6]);
  pthread_t other;
  for (long thread = 1; thread < atol(argv[5]); thread++) pthread_create(&other, NULL, run, (void *)thread);
  run(NULL);
}
