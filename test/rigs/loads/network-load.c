// Network loads.
//   serve                        answers each datagram with the TOS byte that it came with, echoes requests, swallows bulk
//   probe ADDRESS TOS PRIORITY   sends one datagram, and prints the answer
//   tagged INTERFACE FROM TO     the same in a frame of its own making, with two VLAN tags
//   bulk ADDRESS FLOWS           sends over TCP without end
//   ask ADDRESS COUNT PAUSE_US   makes small requests over TCP, and prints each one's time in ms
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PROBE_PORT = 7001, ECHO_PORT, BULK_PORT, REQUEST_BYTES = 200 };

static long must(long result, const char *what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

static void set(int fd, int level, int option, int value) {
  must(setsockopt(fd, level, option, &value, sizeof value), "setsockopt");
}

static void in_thread(void *(*work)(void *), long argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, (void *)argument)) errx(1, "pthread_create");
  pthread_detach(thread);
}

static int bound(int type, int port) {
  int fd = must(socket(AF_INET6, type, 0), "socket");
  struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
  must(bind(fd, (struct sockaddr *)&any, sizeof any), "bind");
  if (type == SOCK_STREAM) must(listen(fd, 16), "listen");
  return fd;
}

static int connected(int type, const char *address, int port) {
  struct addrinfo *to, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = type};
  char service[8];
  snprintf(service, sizeof service, "%d", port);
  if (getaddrinfo(address, service, &hints, &to)) errx(1, "bad address %s", address);
  int fd = must(socket(to->ai_family, type, 0), "socket");
  must(connect(fd, to->ai_addr, to->ai_addrlen), "connect");
  return fd;
}

static void *echo(void *argument) {
  char request[REQUEST_BYTES];
  int fd = (long)argument;
  set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  while (recv(fd, request, sizeof request, MSG_WAITALL) > 0) send(fd, request, sizeof request, MSG_NOSIGNAL);
  close(fd);
  return NULL;
}

static void *swallow(void *fd) {
  while (recv((long)fd, NULL, 1 << 20, MSG_TRUNC) > 0) continue;
  close((long)fd);
  return NULL;
}

static _Noreturn void *accept_echoes(void *fd) {
  for (;;) in_thread(echo, must(accept((long)fd, NULL, NULL), "accept"));
}

static _Noreturn void *accept_bulk(void *fd) {
  for (;;) in_thread(swallow, must(accept((long)fd, NULL, NULL), "accept"));
}

static void serve(void) {
  in_thread(accept_echoes, bound(SOCK_STREAM, ECHO_PORT));
  in_thread(accept_bulk, bound(SOCK_STREAM, BULK_PORT));
  int fd = bound(SOCK_DGRAM, PROBE_PORT);
  set(fd, IPPROTO_IP, IP_RECVTOS, 1);
  set(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
  puts("ready");
  fflush(stdout);
  for (;;) {
    struct sockaddr_in6 from;
    struct cmsghdr control[8];
    struct msghdr message = {
        .msg_name = &from, .msg_namelen = sizeof from, .msg_control = control, .msg_controllen = sizeof control};
    must(recvmsg(fd, &message, 0), "recvmsg");
    struct cmsghdr *first = CMSG_FIRSTHDR(&message);
    unsigned char tos = first->cmsg_level == IPPROTO_IP ? *CMSG_DATA(first) : *(int *)CMSG_DATA(first);
    sendto(fd, &tos, 1, 0, (struct sockaddr *)&from, sizeof from);
  }
}

static void print_answer(int fd) {
  unsigned char tos;
  alarm(30);
  must(recv(fd, &tos, 1, 0), "recv");
  printf("%d\n", tos);
}

static void probe(const char *address, int tos, int priority) {
  int fd = connected(SOCK_DGRAM, address, PROBE_PORT);
  if (strchr(address, ':')) set(fd, IPPROTO_IPV6, IPV6_TCLASS, tos);
  else set(fd, IPPROTO_IP, IP_TOS, tos);
  set(fd, SOL_SOCKET, SO_PRIORITY, priority);
  must(send(fd, "?", 1, 0), "send");
  print_answer(fd);
}

// Both tags say VLAN 0, which a receiver strips without any VLAN device.
static void tagged(const char *interface, const char *from, const char *to) {
  enum { IP = 22, UDP = IP + 20 };
  unsigned char frame[UDP + 9] = {
      255, 255, 255, 255, 255, 255, 2, 0, 0, 0, 0, 1, 0x88, 0xa8, 0, 0, 0x81, 0, 0, 0, 8, 0,
      [IP] = 0x45, 0, 0, 29, 0, 0, 0, 0, 64, IPPROTO_UDP,
      [UDP] = PROBE_PORT >> 8, PROBE_PORT & 255, PROBE_PORT >> 8, PROBE_PORT & 255, 0, 9};
  inet_pton(AF_INET, from, frame + IP + 12);
  inet_pton(AF_INET, to, frame + IP + 16);
  unsigned sum = 0;
  for (int at = IP; at < UDP; at += 2) sum += frame[at] << 8 | frame[at + 1];
  sum = ~(sum % 0xffff);
  frame[IP + 10] = sum >> 8;
  frame[IP + 11] = sum;
  int answers = bound(SOCK_DGRAM, PROBE_PORT), fd = must(socket(AF_PACKET, SOCK_RAW, 0), "socket");
  struct sockaddr_ll link = {.sll_family = AF_PACKET, .sll_ifindex = if_nametoindex(interface)};
  must(sendto(fd, frame, sizeof frame, 0, (struct sockaddr *)&link, sizeof link), "sendto");
  print_answer(answers);
}

static _Noreturn void *pour(void *fd) {
  static char block[1 << 16];
  // Linux's usual choice, whatever this machine's is. One that paces itself would leave the queue half empty.
  must(setsockopt((long)fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5), "cubic");
  for (;;) must(send((long)fd, block, sizeof block, 0), "send");
}

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void ask(const char *address, int count, int pause_us) {
  char request[REQUEST_BYTES] = {0};
  int fd = connected(SOCK_STREAM, address, ECHO_PORT);
  set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  while (count--) {
    // Uneven, so that requests meet the queues' rhythm at every phase.
    usleep(pause_us / 2 + rand() % pause_us);
    double start_ms = now_ms();
    must(send(fd, request, sizeof request, 0), "send");
    if (recv(fd, request, sizeof request, MSG_WAITALL) != sizeof request) errx(1, "no answer");
    printf("%.3f\n", now_ms() - start_ms);
  }
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "serve")) serve();
  else if (!strcmp(mode, "probe") && argc == 5) probe(argv[2], atoi(argv[3]), atoi(argv[4]));
  else if (!strcmp(mode, "tagged") && argc == 5) tagged(argv[2], argv[3], argv[4]);
  else if (!strcmp(mode, "ask") && argc == 5) ask(argv[2], atoi(argv[3]), atoi(argv[4]));
  else if (!strcmp(mode, "bulk") && argc == 4) {
    for (int flows = atoi(argv[3]); flows > 0; flows--) in_thread(pour, connected(SOCK_STREAM, argv[2], BULK_PORT));
    pause();
  } else errx(2, "bad usage");
}
