// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Measures how long each pod waits on a run queue while YARN holds a CPU that the pod could use.
// src/kernel/runqueue-probe.ts mirrors the records. A usual wake-up or switch writes to no line that all CPUs share.
#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#include "cpus.h"
#include "descent.h"

#define SLOTS 4096
#define MAX_DEPTH 12
#define RECALLED 8192
#define WAITS 32768
#define TASK_DEAD 0x80
#define MOST_TRIES 4

// A CPU keeps a pod's loss to itself until it is this much. Each wake-up beside the idle class loses a few microseconds.
#define NOTABLE_NS 250000
// A container that ran out of its own quota would gain nothing from more CPU.
#define MUTE_NS 200000000
// The times in `pod_on_cpu` are in units of 256 ns.
#define UNIT_SHIFT 8

// Reading the clock costs as much as a hook's work, so few events are timed. A prime keeps in step with no pattern.
#define TIMED_EVERY 61
// A hook that took longer was held up by an interrupt or the hypervisor.
#define LONGEST_HOOK_NS 50000

// Written only for a notable loss, a wait for the pod's own quota, or a wait behind another task beside YARN.
struct pod {
  __u64 behind_yarn_ns;
  __u64 throttled_at_ns;
  __u64 window_start_ns;
  __u64 window_loss_ns;
  // When the loss began that last woke user space.
  __u64 woke_for_ns;
  __s32 throttled;
  __u32 allowed_cpus;
  // Where the search for a CPU of YARN's goes on.
  __u32 next_cpu;
  // User space sets it for a wide pod, to which the usual loss is nothing.
  __u32 more_wake_loss_ns;
} __attribute__((aligned(64)));

// User space adds these up, for the few pods that it looks at. So that it needs no earlier reading, they go by samples.
struct pod_on_cpu {
  __u32 sample;
  __u32 run;
  __u32 last_run;
  __u16 loss;
  // A wait may begin on one CPU and end on another, so only the sum means anything.
  __u16 queued;
};

// Its slot is SLOT_NONE while the thread is not waiting.
struct wait {
  __u64 yarn_ns;
  // The CPU whose YARN time counts, and the one where the thread is queued.
  __u16 cpu;
  __u16 queue_cpu;
  __u16 slot;
  __u16 throttled;
};

// Keyed by the cpu controller's cgroup id, so it works on v1 as on v2.
MAP(slots, BPF_MAP_TYPE_HASH, 0, SLOTS, __u64, __u32);
MAP(pods_on_cpus, BPF_MAP_TYPE_PERCPU_ARRAY, 0, SLOTS, __u32, struct pod_on_cpu);
MAP(pods, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, SLOTS, __u32, struct pod);
// A cgroup's id and its slot in one word, which spares a walk to the pod. User space clears it when `slots` changes.
MAP(recalled, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, RECALLED, __u32, __u64);
MAP(waits, BPF_MAP_TYPE_HASH, 0, WAITS, __u32, struct wait);
MAP(throttled_at, BPF_MAP_TYPE_LRU_HASH, 0, SLOTS, __u64, __u64);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 65536);
} wakeups SEC(".maps");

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

// Zero while it can run.
static __always_inline long state_of(struct task_struct *task) {
  if (bpf_core_field_exists(task->__state)) return task->__state;
  return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

static __always_inline __u64 allowed_of(struct task_struct *task) { return (__u64)BPF_CORE_READ(task, cpus_ptr); }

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

// The balancer will stack a pod's threads on one CPU while YARN keeps others to itself. Each such thread is set against
// another of those, so that blame adds up to the lesser of the two counts. While a CPU lies idle, YARN is not the cause.
static __always_inline int cpu_to_blame(struct pod *pod, __u32 slot, struct task_struct *task, int freed, __u64 now) {
  __u64 allowed = allowed_of(task);
  if (find_cpu(IS_IDLE, allowed, 0, now) != NO_CPU) return NO_CPU;
  int index = NO_CPU;
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    index = find_cpu(RUNS_YARN, allowed, tries ? index + 1 : freed != NO_CPU ? freed : (int)pod->next_cpu, now);
    struct cpu *cpu = index == NO_CPU ? 0 : cpu_at(index);
    if (!cpu) return NO_CPU;
    if (cpu->taken_for == slot) continue;
    cpu->taken_for = slot;
    break;
  }
  if (index != freed) pod->next_cpu = index + 1;
  return index;
}

// `freed` is the CPU that a thread which has just stopped waiting was set against.
static __always_inline void begin_wait(struct task_struct *task, __u32 slot, __u32 index, int freed, __u64 now) {
  struct pod *pod = bpf_map_lookup_elem(&pods, &slot);
  struct pod_on_cpu *here = bpf_map_lookup_elem(&pods_on_cpus, &slot);
  struct cpu *cpu = cpu_at(index);
  __u32 pid = task->pid;
  // A task can be woken before it has left the CPU.
  if (!pod || !here || !cpu || cpu->pid == pid) return;

  struct wait wait = {.cpu = index, .queue_cpu = index, .slot = slot, .throttled = task->se.cfs_rq->throttle_count > 0};
  int other_index = cpu->pid && cpu->slot != SLOT_YARN && !wait.throttled ? cpu_to_blame(pod, slot, task, freed, now) : NO_CPU;
  struct cpu *other = other_index == NO_CPU ? 0 : cpu_at(other_index);
  if (other) wait.cpu = other_index;
  wait.yarn_ns = yarn_clock(other ? other : cpu, now);
  struct wait *kept = bpf_map_lookup_elem(&waits, &pid);
  if (kept ? kept->slot != SLOT_NONE : bpf_map_update_elem(&waits, &pid, &wait, BPF_NOEXIST) != 0) return;
  if (kept) *kept = wait;
  else __sync_fetch_and_add(&wait_entries, 1);
  if (wait.throttled) {
    __sync_fetch_and_add(&pod->throttled, 1);
    mute(pod, task, now);
  } else {
    here->queued++;
    cpu->waiters[slot % WAITERS] = slot;
  }
}

static __always_inline void report(struct pod *pod, __u32 slot, __u64 loss, __u64 now) {
  struct settings *given = probe_settings();
  if (!given) return;
  __sync_fetch_and_add(&pod->behind_yarn_ns, loss);
  if (now > pod->window_start_ns + given->wake_window_ns) {
    pod->window_start_ns = now;
    pod->window_loss_ns = 0;
  }
  __u64 before = pod->window_loss_ns, enough = (__u64)given->wake_loss_ns + pod->more_wake_loss_ns;
  pod->window_loss_ns = before + loss;
  if (before >= enough || before + loss < enough) return;
  pod->woke_for_ns = before ? pod->window_start_ns - before : now - loss;
  bpf_ringbuf_output(&wakeups, &slot, sizeof(slot), 0);
}

// For how long a CPU that the task may use has been idle.
static __always_inline __u64 idle_beside(struct task_struct *task, __u64 now) {
  int index = find_cpu(IS_IDLE, allowed_of(task), 0, now);
  struct cpu *idle = index == NO_CPU ? 0 : cpu_at(index);
  __u64 since = idle && idle->state == IS_IDLE ? idle->since_ns : now;
  return now > since ? now - since : 0;
}

static __always_inline void blame(struct pod *pod, struct pod_on_cpu *here, struct task_struct *task, struct wait *wait, __u64 now) {
  struct cpu *cpu = cpu_at(wait->cpu);
  if (!cpu) return;
  __u64 from = wait->yarn_ns, to = yarn_clock(cpu, now);
  if (cpu->blamed_slot == wait->slot && cpu->blamed_ns > from) from = cpu->blamed_ns;
  if (to <= from) return;
  cpu->blamed_slot = wait->slot;
  cpu->blamed_ns = to;
  if (to - from >= NOTABLE_NS) from += idle_beside(task, now);
  if (to <= from) return;

  __u64 loss = to - from + ((__u64)here->loss << UNIT_SHIFT);
  here->loss = loss < NOTABLE_NS ? loss >> UNIT_SHIFT : 0;
  if (loss < NOTABLE_NS) return;
  pod->allowed_cpus = task->nr_cpus_allowed;
  report(pod, wait->slot, loss, now);
}

static __always_inline void forget(__u32 pid) {
  if (!bpf_map_delete_elem(&waits, &pid)) __sync_fetch_and_add(&wait_entries, -1);
}

// A wait whose end was missed is of unknown length, and is blamed on nobody. Returns the CPU that it frees, if any.
static __always_inline int end_wait(struct task_struct *task, __u64 now, int is_timely) {
  __u32 pid = task->pid;
  struct wait *found = bpf_map_lookup_elem(&waits, &pid);
  if (!found || found->slot == SLOT_NONE) return NO_CPU;
  struct wait wait = *found;
  found->slot = SLOT_NONE;
  if (wait_entries > WAITS / 2) forget(pid);
  __u32 slot = wait.slot;
  struct pod *pod = bpf_map_lookup_elem(&pods, &slot);
  struct pod_on_cpu *here = bpf_map_lookup_elem(&pods_on_cpus, &slot);
  struct cpu *queue = cpu_at(wait.queue_cpu);
  struct cpu *cpu = cpu_at(wait.cpu);
  if (!pod || !here || !queue || !cpu) return NO_CPU;
  if (wait.throttled) {
    __sync_fetch_and_add(&pod->throttled, -1);
    mute(pod, task, now);
    return NO_CPU;
  }
  here->queued--;
  if (queue->waiters[slot % WAITERS] == slot) queue->waiters[slot % WAITERS] = SLOT_NONE;
  if (is_timely && !is_muted(pod, task, now)) blame(pod, here, task, &wait, now);
  if (wait.cpu == wait.queue_cpu) return NO_CPU;
  if (cpu->taken_for == slot) cpu->taken_for = SLOT_NONE;
  return wait.cpu;
}

// User space has counted the part of the turn that came before this sample.
static __always_inline void count_run(__u32 slot, __u64 since, __u64 now) {
  struct pod_on_cpu *here = bpf_map_lookup_elem(&pods_on_cpus, &slot);
  struct settings *given = probe_settings();
  if (!here || !given) return;
  __u32 sample = given->sample;
  if (here->sample != sample) {
    here->last_run = here->sample == sample - 1 ? here->run : 0;
    here->run = 0;
    here->sample = sample;
  }
  __u64 start = given->sample_start_ns > since ? given->sample_start_ns : since;
  if (now > start) here->run += (now - start + (1 << UNIT_SHIFT) / 2) >> UNIT_SHIFT;
}

// The two threads of a core share their cache, so this read is cheap.
static __always_inline void count_sibling(struct cpu *cpu, __u32 index, __u64 now) {
  struct cpu *sibling = cpu->sibling == index || cpu->slot == SLOT_NONE ? 0 : cpu_at(cpu->sibling);
  if (!sibling || sibling->slot == SLOT_NONE || (sibling->slot == SLOT_YARN) == (cpu->slot == SLOT_YARN)) return;
  __u64 since = sibling->since_ns > cpu->since_ns ? sibling->since_ns : cpu->since_ns;
  if (now > since) cpu->sibling_ns += now - since;
}

static __always_inline void switched(__u64 *args, struct cpu *cpu, __u32 index) {
  int preempted = args[0] & 1;
  struct task_struct *prev = (struct task_struct *)args[1], *next = (struct task_struct *)args[2];
  __u64 now = bpf_ktime_get_ns(), since = cpu->since_ns;
  __u32 prev_slot = cpu->slot, next_slot = next->pid ? slot_of(next) : SLOT_NONE;
  if (next->pid && next_slot == SLOT_NONE && is_counted_descendant(next)) next_slot = SLOT_YARN;
  // The hook does not run for every switch. A thread that came in unseen still counts as waiting, and for good if it ends now.
  int came_unseen = cpu->pid != (__u32)prev->pid, is_dead = state_of(prev) == TASK_DEAD;
  if (came_unseen || is_dead) end_wait(prev, now, 0);
  count_sibling(cpu, index, now);
  // In this order a concurrent reader can miss a turn for a moment, but never counts it twice.
  cpu->since_ns = now;
  cpu->slot = next_slot;
  cpu->pid = next->pid;
  cpu->state = next_slot == SLOT_YARN ? RUNS_YARN : next->pid ? 0 : cpu->idle_state;
  asm volatile("" ::: "memory");

  if (prev_slot == SLOT_YARN) cpu->yarn_ns += now - since;
  int freed = next->pid ? end_wait(next, now, 1) : NO_CPU;
  if (prev_slot > SLOT_YARN) {
    count_run(prev_slot, since, now);
    if (!came_unseen && (preempted || state_of(prev) == 0)) begin_wait(prev, prev_slot, index, freed, now);
  }
  if (is_dead) forget(prev->pid);
}

static __always_inline void woken(struct task_struct *task) {
  __u32 slot = slot_of(task);
  if (slot > SLOT_YARN) begin_wait(task, slot, task->se.cfs_rq->rq->cpu, NO_CPU, bpf_ktime_get_ns());
}

static __always_inline int hook(__u64 *args, int is_switch) {
  __u32 index = bpf_get_smp_processor_id();
  struct cpu *cpu = cpu_at(index);
  if (!cpu) return 0;
  __u64 start = ++cpu->events % TIMED_EVERY ? 0 : bpf_ktime_get_ns();
  if (is_switch) switched(args, cpu, index);
  else woken((struct task_struct *)args[0]);
  __u64 took = start ? bpf_ktime_get_ns() - start : 0;
  cpu->timed_ns += took < LONGEST_HOOK_NS ? took : LONGEST_HOOK_NS;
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
