// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The few kernel fields that the probe reads. libbpf relocates them against the running kernel's BTF.
#pragma once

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
struct task_struct {
  unsigned int __state;
  int pid;
  int nr_cpus_allowed;
  const struct cpumask *cpus_ptr;
  struct sched_entity se;
  struct task_group *sched_task_group;
};
struct task_struct___before_5_14 { long state; };
#pragma clang attribute pop
