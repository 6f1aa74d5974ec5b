// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Measures how long each pod waits on a run queue while YARN holds a CPU that the pod could use.
// src/kernel/runqueue-probe.ts maps `cpus` and `pods` into memory and mirrors their layout.
#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#include "descent.h"

#define SLOT_NONE 0
#define SLOT_YARN 1
#define SLOTS 4096
#define MAX_CPUS 1024
#define MAX_DEPTH 12
#define RECALLED 8192
#define WAITS 32768
#define TASK_DEAD 0x80

// User space is woken once a pod has lost this much within one window.
#define WAKE_LOSS_NS 2000000
#define WAKE_WINDOW_NS 20000000
// A container that ran out of its own quota would gain nothing from more CPU.
#define MUTE_NS 200000000

// Reading the clock costs as much as a hook's work, so few events are timed. A prime keeps in step with no pattern.
#define TIMED_EVERY 61

struct cpu {
  __u64 since_ns;
  __u32 slot;
  __u32 pid;
  __u64 yarn_ns;
  // How far this CPU's YARN time has been blamed, and for whom: a pod's threads must not count it once each.
  __u64 blamed_ns;
  __u32 blamed_slot;
  __u64 events;
  __u64 timed_ns;
} __attribute__((aligned(64)));

struct pod {
  __u64 run_ns;
  __u64 behind_yarn_ns;
  __u64 throttled_at_ns;
  __s32 queued;
  __s32 throttled;
  __u32 allowed_cpus;
  __u64 window_start_ns;
  __u64 window_loss_ns;
  // When the loss began that last woke user space.
  __u64 woke_for_ns;
} __attribute__((aligned(64)));

// Its slot is SLOT_NONE while the thread is not waiting.
struct wait {
  __u64 yarn_ns;
  __u32 cpu;
  __u16 slot;
  __u16 throttled;
};

#define MAP(name, kind, flags, entries, key_type, value_type) \
  struct {                                                    \
    __uint(type, kind);                                       \
    __uint(map_flags, flags);                                 \
    __uint(max_entries, entries);                             \
    __type(key, key_type);                                    \
    __type(value, value_type);                                \
  } name SEC(".maps")

// Keyed by the cpu controller's cgroup id, so it works on v1 as on v2.
MAP(slots, BPF_MAP_TYPE_HASH, 0, SLOTS, __u64, __u32);
MAP(cpus, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, MAX_CPUS, __u32, struct cpu);
MAP(pods, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, SLOTS, __u32, struct pod);
// A cgroup's id and its slot in one word, which spares a walk to the pod. User space clears it when `slots` changes.
MAP(recalled, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, RECALLED, __u32, __u64);
MAP(waits, BPF_MAP_TYPE_HASH, 0, WAITS, __u32, struct wait);
MAP(throttled_at, BPF_MAP_TYPE_LRU_HASH, 0, SLOTS, __u64, __u64);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 65536);
} wakeups SEC(".maps");

// Some CPU that is running YARN, if any is.
static __u32 yarn_cpu;
// Making and removing an entry cost more than all the rest, so up to half of them stay until their threads end.
static __s32 wait_entries;

static __always_inline __u64 id_of(struct task_group *group) { return group->css.cgroup->kn->id; }

static __always_inline __u32 search_slot(struct task_group *group) {
  for (int depth = 0; depth < MAX_DEPTH && group; depth++, group = group->parent) {
    __u64 id = id_of(group);
    __u32 *slot = bpf_map_lookup_elem(&slots, &id);
    if (slot) return *slot;
  }
  return SLOT_NONE;
}

static __always_inline __u32 slot_of(struct task_struct *task) {
  struct task_group *group = task->sched_task_group;
  __u64 id = id_of(group);
  __u32 index = id % RECALLED;
  __u64 *entry = bpf_map_lookup_elem(&recalled, &index);
  if (!entry) return SLOT_NONE;
  __u64 word = *(volatile __u64 *)entry;
  if (word / SLOTS == id) return word % SLOTS;
  __u32 slot = search_slot(group);
  *entry = id * SLOTS + slot;
  return slot;
}

static __always_inline __u64 yarn_clock(struct cpu *cpu, __u64 now) {
  __u64 total = cpu->yarn_ns, since = cpu->since_ns;
  return cpu->slot == SLOT_YARN && now > since ? total + now - since : total;
}

// Zero while it can run.
static __always_inline long state_of(struct task_struct *task) {
  if (bpf_core_field_exists(task->__state)) return task->__state;
  return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

static __always_inline int may_run_on(struct task_struct *task, __u32 cpu) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof(word), (const __u64 *)BPF_CORE_READ(task, cpus_ptr) + cpu / 64);
  return (word >> (cpu % 64)) & 1;
}

static __always_inline void mute(struct pod *pod, struct task_struct *task, __u64 now) {
  __u64 id = id_of(task->sched_task_group);
  pod->throttled_at_ns = now;
  bpf_map_update_elem(&throttled_at, &id, &now, BPF_ANY);
}

// Per container, so that a throttled sidecar does not hide the waits of its neighbour in the pod.
static __always_inline int is_muted(struct pod *pod, struct task_struct *task, __u64 now) {
  if (pod->throttled <= 0 && now > pod->throttled_at_ns + MUTE_NS) return 0;
  __u64 id = id_of(task->sched_task_group);
  __u64 *at = bpf_map_lookup_elem(&throttled_at, &id);
  return at && now <= *at + MUTE_NS;
}

static __always_inline void begin_wait(struct task_struct *task, __u32 slot, __u32 index, __u64 now) {
  struct pod *pod = bpf_map_lookup_elem(&pods, &slot);
  struct cpu *cpu = bpf_map_lookup_elem(&cpus, &index);
  __u32 pid = task->pid;
  // A task can be woken before it has left the CPU.
  if (!pod || !cpu || cpu->pid == pid) return;

  struct wait wait = {.cpu = index, .slot = slot, .throttled = task->se.cfs_rq->throttle_count > 0};
  if (cpu->pid && cpu->slot != SLOT_YARN) {
    // The balancer will stack a pod's threads on one CPU while YARN keeps another to itself.
    __u32 other_index = yarn_cpu;
    struct cpu *other = bpf_map_lookup_elem(&cpus, &other_index);
    if (other && other->slot == SLOT_YARN && may_run_on(task, other_index)) {
      wait.cpu = other_index;
      cpu = other;
    }
  }
  wait.yarn_ns = yarn_clock(cpu, now);
  struct wait *kept = bpf_map_lookup_elem(&waits, &pid);
  if (kept ? kept->slot != SLOT_NONE : bpf_map_update_elem(&waits, &pid, &wait, BPF_NOEXIST) != 0) return;
  if (kept) *kept = wait;
  else __sync_fetch_and_add(&wait_entries, 1);
  pod->allowed_cpus = task->nr_cpus_allowed;
  if (wait.throttled) {
    __sync_fetch_and_add(&pod->throttled, 1);
    mute(pod, task, now);
  } else {
    __sync_fetch_and_add(&pod->queued, 1);
  }
}

static __always_inline void blame(struct pod *pod, struct wait *wait, __u64 now) {
  __u32 index = wait->cpu, slot = wait->slot;
  struct cpu *cpu = bpf_map_lookup_elem(&cpus, &index);
  if (!cpu) return;
  __u64 from = wait->yarn_ns, to = yarn_clock(cpu, now);
  if (cpu->blamed_slot == slot && cpu->blamed_ns > from) from = cpu->blamed_ns;
  if (to <= from) return;
  cpu->blamed_slot = slot;
  cpu->blamed_ns = to;
  __sync_fetch_and_add(&pod->behind_yarn_ns, to - from);

  if (now > pod->window_start_ns + WAKE_WINDOW_NS) {
    pod->window_start_ns = now;
    pod->window_loss_ns = 0;
  }
  __u64 before = pod->window_loss_ns;
  pod->window_loss_ns = before + to - from;
  if (before >= WAKE_LOSS_NS || before + to - from < WAKE_LOSS_NS) return;
  pod->woke_for_ns = before ? pod->window_start_ns - before : now - (to - from);
  bpf_ringbuf_output(&wakeups, &slot, sizeof(slot), 0);
}

static __always_inline void forget(__u32 pid) {
  if (!bpf_map_delete_elem(&waits, &pid)) __sync_fetch_and_add(&wait_entries, -1);
}

// A wait whose end was missed is of unknown length, and is blamed on nobody.
static __always_inline void end_wait(struct task_struct *task, __u64 now, int is_timely) {
  __u32 pid = task->pid;
  struct wait *found = bpf_map_lookup_elem(&waits, &pid);
  if (!found || found->slot == SLOT_NONE) return;
  struct wait wait = *found;
  found->slot = SLOT_NONE;
  if (wait_entries > WAITS / 2) forget(pid);
  __u32 slot = wait.slot;
  struct pod *pod = bpf_map_lookup_elem(&pods, &slot);
  if (!pod) return;
  if (wait.throttled) {
    __sync_fetch_and_add(&pod->throttled, -1);
    mute(pod, task, now);
    return;
  }
  __sync_fetch_and_add(&pod->queued, -1);
  if (is_timely && !is_muted(pod, task, now)) blame(pod, &wait, now);
}

static __always_inline void switched(__u64 *args, struct cpu *cpu, __u32 index) {
  int preempted = args[0] & 1;
  struct task_struct *prev = (struct task_struct *)args[1], *next = (struct task_struct *)args[2];
  __u64 now = bpf_ktime_get_ns(), ran = now - cpu->since_ns;
  __u32 prev_slot = cpu->slot, next_slot = next->pid ? slot_of(next) : SLOT_NONE;
  if (next->pid && next_slot == SLOT_NONE && is_counted_descendant(next)) next_slot = SLOT_YARN;
  // The hook does not run for every switch. A thread that came in unseen still counts as waiting, and for good if it ends now.
  int came_unseen = cpu->pid != (__u32)prev->pid, is_dead = state_of(prev) == TASK_DEAD;
  if (came_unseen || is_dead) end_wait(prev, now, 0);
  // In this order a concurrent reader can miss `ran` for a moment, but never counts it twice.
  cpu->since_ns = now;
  cpu->slot = next_slot;
  cpu->pid = next->pid;
  asm volatile("" ::: "memory");

  if (next_slot == SLOT_YARN) {
    __u32 known_index = yarn_cpu;
    struct cpu *known = bpf_map_lookup_elem(&cpus, &known_index);
    if (!known || known->slot != SLOT_YARN) yarn_cpu = index;
  }
  if (prev_slot == SLOT_YARN) {
    cpu->yarn_ns += ran;
  } else if (prev_slot != SLOT_NONE) {
    struct pod *pod = bpf_map_lookup_elem(&pods, &prev_slot);
    if (pod) __sync_fetch_and_add(&pod->run_ns, ran);
    if (!came_unseen && (preempted || state_of(prev) == 0)) begin_wait(prev, prev_slot, index, now);
  }
  if (is_dead) forget(prev->pid);
  if (next->pid) end_wait(next, now, 1);
}

static __always_inline void woken(struct task_struct *task) {
  __u32 slot = slot_of(task);
  if (slot > SLOT_YARN) begin_wait(task, slot, task->se.cfs_rq->rq->cpu, bpf_ktime_get_ns());
}

static __always_inline int hook(__u64 *args, int is_switch) {
  __u32 index = bpf_get_smp_processor_id();
  struct cpu *cpu = bpf_map_lookup_elem(&cpus, &index);
  if (!cpu) return 0;
  __u64 start = ++cpu->events % TIMED_EVERY ? 0 : bpf_ktime_get_ns();
  if (is_switch) switched(args, cpu, index);
  else woken((struct task_struct *)args[0]);
  if (start) cpu->timed_ns += bpf_ktime_get_ns() - start;
  return 0;
}

// Attached before the wake-ups, so that every wait that begins also ends.
SEC("tp_btf/sched_switch")
int on_switch(__u64 *args) { return hook(args, 1); }

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *args) { return hook(args, 0); }

SEC("tp_btf/sched_wakeup_new")
int on_wakeup_new(__u64 *args) { return hook(args, 0); }

// The kernel lets only GPL-compatible programs read its structures.
char LICENSE[] SEC("license") = "GPL";
