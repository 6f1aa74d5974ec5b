// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Follows the NodeManager's descendants through their forks, which neither an orphan nor a new session escapes.
// src/kernel/descent.ts mirrors the two maps.
#pragma once

// Its children are launchers. Every other entry holds the pid of the launcher that the process comes from.
#define NODE_MANAGER 0
// About a hundred processes for each CPU of a large node. Those that find no room are left to /proc.
#define DESCENDANTS 16384
#define MAX_PID_LEVELS 8

struct descent {
  // The inode of the daemon's pid namespace, in which all pids here are numbered. Zero until there is a NodeManager.
  __u32 pid_namespace;
  // Whether the descendants' CPU time is YARN's, wherever they run.
  __u32 is_counted;
  // It counts the processes that the NodeManager starts, and its own exit.
  __u32 launches;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct descent);
} descent SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, DESCENDANTS);
  __type(key, __u32);
  __type(value, __u32);
} launchers SEC(".maps");

static __always_inline struct descent *descent_settings(void) {
  __u32 only = 0;
  struct descent *settings = bpf_map_lookup_elem(&descent, &only);
  return settings && settings->pid_namespace ? settings : 0;
}

// Zero if the daemon cannot see the process.
static __always_inline __u32 process_of(struct task_struct *task, struct descent *settings) {
  struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
  struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
  __u32 deepest = BPF_CORE_READ(pid, level);
  for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
    struct upid number = {};
    bpf_probe_read_kernel(&number, sizeof(number), numbers + level);
    struct pid_namespace *ns = number.ns;
    if (BPF_CORE_READ(ns, ns.inum) == settings->pid_namespace) return number.nr;
  }
  return 0;
}

static __always_inline int is_counted_descendant(struct task_struct *task) {
  struct descent *settings = descent_settings();
  if (!settings || !settings->is_counted) return 0;
  __u32 pid = process_of(task, settings);
  __u32 *launcher = bpf_map_lookup_elem(&launchers, &pid);
  return launcher && *launcher != NODE_MANAGER;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *args) {
  struct task_struct *parent = (struct task_struct *)args[0], *child = (struct task_struct *)args[1];
  struct descent *settings = descent_settings();
  if (!settings || child->pid != child->tgid) return 0;
  __u32 parent_pid = process_of(parent, settings), child_pid = process_of(child, settings);
  __u32 *above = bpf_map_lookup_elem(&launchers, &parent_pid);
  if (above) {
    __u32 launcher = *above == NODE_MANAGER ? child_pid : *above;
    if (*above == NODE_MANAGER) __sync_fetch_and_add(&settings->launches, 1);
    bpf_map_update_elem(&launchers, &child_pid, &launcher, BPF_ANY);
  } else if (bpf_map_lookup_elem(&launchers, &child_pid)) {
    // User space entered a process that had just ended, and this one has its pid.
    bpf_map_delete_elem(&launchers, &child_pid);
  }
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *args) {
  struct task_struct *task = (struct task_struct *)args[0];
  struct descent *settings = descent_settings();
  if (!settings || BPF_CORE_READ(task, signal, live.counter) > 0) return 0;
  __u32 pid = process_of(task, settings);
  __u32 *launcher = bpf_map_lookup_elem(&launchers, &pid);
  if (launcher && *launcher == NODE_MANAGER) __sync_fetch_and_add(&settings->launches, 1);
  bpf_map_delete_elem(&launchers, &pid);
  return 0;
}
