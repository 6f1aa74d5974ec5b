// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The few kernel fields that the probes read. libbpf relocates them against the running kernel's BTF.
#pragma once

// These two have always had this layout, and an array of the first is walked by its size.
struct upid {
  int nr;
  struct pid_namespace *ns;
};
typedef struct { int counter; } atomic_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node { __u64 id; };
struct cgroup { struct kernfs_node *kn; };
struct cgroup_subsys_state { struct cgroup *cgroup; };
struct task_group {
  struct cgroup_subsys_state css;
  struct task_group *parent;
};
struct rq { int cpu; };
struct cfs_rq {
  struct rq *rq;
  int throttle_count;
};
struct sched_entity { struct cfs_rq *cfs_rq; };
struct cpumask;
struct ns_common { unsigned int inum; };
struct pid_namespace { struct ns_common ns; };
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct signal_struct { atomic_t live; };
struct task_struct {
  unsigned int __state;
  int pid;
  int tgid;
  struct task_struct *group_leader;
  struct pid *thread_pid;
  struct signal_struct *signal;
  int nr_cpus_allowed;
  const struct cpumask *cpus_ptr;
  struct sched_entity se;
  struct task_group *sched_task_group;
};
struct task_struct___before_5_14 { long state; };
#pragma clang attribute pop
