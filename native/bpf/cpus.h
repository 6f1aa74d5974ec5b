// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What each CPU is running, and a search for one that is idle or YARN's. src/kernel/runqueue-probe.ts mirrors `cpu` and `settings`.
#pragma once

#define SLOT_NONE 0
#define SLOT_YARN 1
#define MAX_CPUS 1024
#define MASK_WORDS (MAX_CPUS / 64)
#define WAITERS 8
#define RUNS_YARN 1
#define IS_IDLE 2
#define NO_CPU -1
// Reading another CPU's record takes up to 80 ns, so masks that are kept this long cost a fiftieth of one CPU at most.
#define MASKS_KEPT_NS_PER_CPU 4000

struct cpu {
  __u64 since_ns;
  __u32 slot;
  __u32 pid;
  __u64 yarn_ns;
  // How far this CPU's YARN time has been blamed, and for whom: a pod's threads must not count it once each.
  __u64 blamed_ns;
  __u32 blamed_slot;
  __u32 state;
  __u64 events;
  __u64 timed_ns;
  // Ended spans in which one thread of the core ran a pod, and the other YARN.
  __u64 sibling_ns;
  // User space sets these two. The balancer never uses a CPU that is offline or isolated, however idle it is.
  __u32 sibling;
  __u32 idle_state;
  // Some of the pods that are queued here. One that never gets to run would otherwise go unseen.
  __u16 waiters[WAITERS];
  // A pod that has a thread waiting elsewhere set against this CPU.
  __u32 taken_for;
} __attribute__((aligned(128)));

// Only user space writes it.
struct settings {
  __u64 sample_start_ns;
  __u32 sample;
  __u32 cpu_count;
  // User space is woken once a pod has lost this much within one window.
  __u32 wake_loss_ns;
  __u32 wake_window_ns;
};

// 64 CPUs as they were a moment ago. Keeping it exact would make every switch write to one cache line.
struct masks {
  __u64 at_ns;
  __u64 yarn;
  __u64 idle;
} __attribute__((aligned(64)));

#define MAP(name, kind, flags, entries, key_type, value_type) \
  struct {                                                    \
    __uint(type, kind);                                       \
    __uint(map_flags, flags);                                 \
    __uint(max_entries, entries);                             \
    __type(key, key_type);                                    \
    __type(value, value_type);                                \
  } name SEC(".maps")

MAP(cpus, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, MAX_CPUS, __u32, struct cpu);
MAP(settings, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, 1, __u32, struct settings);
MAP(masks, BPF_MAP_TYPE_ARRAY, 0, MASK_WORDS, __u32, struct masks);

static __always_inline struct cpu *cpu_at(__u32 index) { return bpf_map_lookup_elem(&cpus, &index); }

static __always_inline struct settings *probe_settings(void) {
  __u32 only = 0;
  return bpf_map_lookup_elem(&settings, &only);
}

static __always_inline __u64 yarn_clock(struct cpu *cpu, __u64 now) {
  __u64 total = cpu->yarn_ns, since = cpu->since_ns;
  return cpu->slot == SLOT_YARN && now > since ? total + now - since : total;
}

// These functions are global, so that the verifier goes through each loop once.
__attribute__((noinline)) int refresh_masks(__u32 word, __u32 cpu_count) {
  __u32 key = word;
  struct masks *found = bpf_map_lookup_elem(&masks, &key);
  __u64 yarn = 0, idle = 0;
  for (__u32 bit = 0; bit < 64; bit++) {
    struct cpu *cpu = word * 64 + bit < cpu_count ? cpu_at(word * 64 + bit) : 0;
    if (!cpu) break;
    __u64 state = cpu->state;
    yarn |= (state & 1) << bit;
    idle |= (state >> 1 & 1) << bit;
  }
  if (!found) return 0;
  found->yarn = yarn;
  found->idle = idle;
  return 0;
}

// BPF has no instruction for this. It counts the zeros under the lowest one.
static __always_inline __u32 lowest_bit(__u64 bits) { return __builtin_popcountll((bits & -bits) - 1); }

// The first CPU in that state among the `allowed`, a kernel cpumask, from `first` on and round again.
__attribute__((noinline)) int find_cpu(__u32 state, __u64 allowed, __u32 first, __u64 now) {
  struct settings *given = probe_settings();
  if (!given) return NO_CPU;
  __u32 cpu_count = given->cpu_count, words = (cpu_count + 63) / 64;
  for (__u32 step = 0; step <= MASK_WORDS && step <= words; step++) {
    __u32 word = (first / 64 + step) % words;
    struct masks *found = bpf_map_lookup_elem(&masks, &word);
    if (!found) break;
    if (now > found->at_ns + (__u64)MASKS_KEPT_NS_PER_CPU * cpu_count) {
      found->at_ns = now;
      refresh_masks(word, cpu_count);
    }
    __u64 bits = state == IS_IDLE ? found->idle : found->yarn, may = 0;
    if (step == 0) bits &= ~0ULL << first % 64;
    if (bits) bpf_probe_read_kernel(&may, sizeof(may), (const __u64 *)allowed + word);
    if (bits & may) return word * 64 + lowest_bit(bits & may);
  }
  return NO_CPU;
}
