/** What kubelet's static CPU manager has given out. */
export interface Pins {
  cpus: number[];
  podUids: string[];
}

export interface NumaNode {
  id: number;
  /** Those that YARN may use. */
  cpuCount: number;
  totalBytes: number;
  /** Free, or cache that is cheap to drop. */
  roomBytes: number;
  trainingBytes: number;
}

export interface NumaContainer {
  id: string;
  /** The most that it may grow to; null while that is not known. */
  size: { bytes: number; vcores: number } | null;
  /** Its unreclaimable memory, by node. */
  residentBytes: ReadonlyMap<number, number>;
}

/** What YARN's cpusets are to hold. */
export interface CpusetPlan {
  /** Null leaves YARN those that it came with. */
  cpus: number[] | null;
  /** By the container's path. */
  bindings: ReadonlyMap<string, { node: number; cpus: number[] }>;
}

/** A cgroup of the cpuset hierarchy as it was found. An empty list follows the parent's. */
export interface OriginalCpuset {
  path: string;
  /** Null while it is being made. */
  inode: number | null;
  cpus: string;
  mems: string;
  /** v1: its pages did not follow a change of nodes. */
  staysPut?: boolean | undefined;
  /** v1: the daemon made it, and its processes came from there. */
  origin?: string | undefined;
}

export interface CpusetOriginals {
  /** YARN's own cgroup. */
  path: string;
  cgroups: OriginalCpuset[];
  /** v2: the daemon gave the containers their cpuset controller. */
  isDelegated: boolean;
  /** YARN's CPUs when only the throttle is lifted. */
  failSafeCpus: string | null;
}

export interface NumaStatus {
  /** Why no container is bound. */
  disabledReason: string | null;
  nodes: { id: number; containers: string[]; allocatedBytes: number; roomBytes: number }[];
  unbound: { container: string; reason: string }[];
}

export interface CpusetStatus {
  /** Why YARN's cpuset is left alone. */
  disabledReason: string | null;
  /** Another program keeps overwriting it. */
  contested?: boolean;
  /** What an operator should mend. */
  error: string | null;
  /** The plan; in `observe` it is not in force. */
  cpus: string | null;
  /** Null unless they are avoided. */
  pinnedCpus: string | null;
  numa: NumaStatus | null;
}

export type CpusetEvent =
  | { type: 'cpuset_changed'; cpus: string; reason: string }
  | { type: 'container_bound'; container: string; node: number }
  | { type: 'container_unbound'; container: string; reason: string };

export interface CpusetJournal {
  cpusets: CpusetOriginals | null;
}

/** What the cpuset follows of the CPU's plan. */
export interface CpuDemand {
  limitCores: number | null;
  needsWholeCores: boolean;
  verdicts: { demandCores: number }[];
}
