import type { Cgroup } from '../../model/topology.js';

/** The hierarchies in which containers are adopted. `cpu` comes last: a process that is in it is in them all. */
export const ADOPTED_HIERARCHIES = ['unified', 'memory', 'blkio', 'cpuacct', 'cpu'] as const;

export type AdoptedHierarchy = (typeof ADOPTED_HIERARCHIES)[number];

/** A container for which the daemon made a cgroup. */
export interface AdoptedContainer {
  path: string;
  /** Where its processes came from, in each hierarchy in which the daemon made the cgroup. */
  origins: Partial<Record<AdoptedHierarchy, string>>;
  /** The NodeManager's cgroup, if that is in a pod. The container ends with it. */
  podCgroup: Cgroup | null;
  /** Otherwise its launcher, and the launcher's cgroup in the unified tree. The container ends once both have gone. */
  unit?: (Cgroup & { launcher: { pid: number; startTime: number } }) | undefined;
}

export interface CreatedCgroup {
  hierarchy: AdoptedHierarchy;
  path: string;
}

export interface AdoptionJournal {
  /** YARN's own cgroup, where the daemon had to make it. */
  created: CreatedCgroup[];
  adopted: AdoptedContainer[];
}

export interface AdoptionStatus {
  nodeManagerPid: number | null;
  containers: number;
  /** Those that are known by their processes alone, in `observe`. */
  observed: number;
  /** Why nothing is being adopted. */
  disabledReason: string | null;
  /** The last round threw, so containers may be outside every limit. */
  isFailing: boolean;
}

export type AdoptionEvent =
  | { type: 'container_adopted'; container: string; pids: number[] }
  | { type: 'leftovers_ended'; container: string; pids: number[] };
