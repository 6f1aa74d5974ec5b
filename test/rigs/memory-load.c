// Synthetic memory loads.
//   hold MIB MIB_PER_S THREADS HUGE   takes memory at that rate (0: flat out), prints the ms that it took, and keeps it
//   scan FILE...                      reads them round and round; prints the time in ms and the bytes so far
//   pin PID                           keeps that process from ever exiting, as a lack of CPU would
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)
#define STEP (2 * MIB)

static char *heap;
static long heap_bytes, rate, taken;
static double start;

static double clock_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void *take(void *unused) {
  for (long at; (at = __sync_fetch_and_add(&taken, STEP)) < heap_bytes;) {
    double early = rate ? start + 1e3 * at / MIB / rate - clock_ms() : 0;
    if (early > 0) usleep(early * 1e3);
    for (long page = at; page < at + STEP && page < heap_bytes; page += 4096) heap[page] = 1;
  }
  return unused;
}

static int hold(char **args) {
  heap_bytes = atol(args[0]) * MIB;
  rate = atol(args[1]);
  if (posix_memalign((void **)&heap, STEP, heap_bytes)) return 1;
  madvise(heap, heap_bytes, atol(args[3]) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  start = clock_ms();
  pthread_t threads[16];
  long others = atol(args[2]) - 1;
  for (long i = 0; i < others; i++) pthread_create(&threads[i], NULL, take, NULL);
  take(NULL);
  for (long i = 0; i < others; i++) pthread_join(threads[i], NULL);
  printf("%.0f\n", clock_ms() - start);
  for (;;) pause();
}

static int scan(int count, char **files) {
  static char buffer[MIB / 4];
  long total = 0;
  for (double due = 0;;) {
    for (int i = 0; i < count; i++) {
      int fd = open(files[i], O_RDONLY);
      if (fd < 0) return 1;
      for (ssize_t got; (got = read(fd, buffer, sizeof(buffer))) > 0;) {
        total += got;
        double now = clock_ms();
        if (now < due) continue;
        printf("%.1f %ld\n", now, total);
        due = now + 100;
      }
      close(fd);
    }
  }
}

static int pin(pid_t pid) {
  if (ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXIT)) return 1;
  puts("pinned");
  for (;;) pause();
}

int main(int argc, char **argv) {
  setlinebuf(stdout);
  if (argc == 6 && !strcmp(argv[1], "hold")) return hold(argv + 2);
  if (argc == 3 && !strcmp(argv[1], "pin")) return pin(atoi(argv[2]));
  return argc > 2 && !strcmp(argv[1], "scan") ? scan(argc - 2, argv + 2) : 2;
}
