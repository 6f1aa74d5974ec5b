import type { ClusterAccess } from './access.js';
import type { OomOriginals } from './containers.js';
import type { CpusetOriginals } from './cpuset.js';
import type { DiskOriginals } from './disk.js';
import type { KubeAccess } from './kube.js';
import type { MemoryOriginals } from './memory.js';
import type { EgressOriginals } from './network.js';
import type { Resources } from './plan.js';
import type { CpuOriginals } from './settings.js';
import type { Cgroup } from './topology.js';

/** The hierarchies in which containers are adopted. `cpu` comes last: a process that is in it is in them all. */
export const ADOPTED_HIERARCHIES = ['unified', 'memory', 'blkio', 'cpuacct', 'cpu'] as const;
export type AdoptedHierarchy = (typeof ADOPTED_HIERARCHIES)[number];

/** A container for which the daemon made a cgroup. */
export interface AdoptedContainer {
  path: string;
  /** Where its processes came from, in each hierarchy. */
  origins: Partial<Record<AdoptedHierarchy, string>>;
  /** The NodeManager's cgroup, if that is in a pod. The container ends with it. */
  podCgroup: Cgroup | null;
}

/** The node's size at the RM before the first resize, and how to reach the RM again without any configuration. */
export interface NodeOriginal extends ClusterAccess {
  nodeId: string;
  nodeManagerStartedAt: number;
  size: Resources;
}

/** Everything that a restore has to undo. */
export interface JournalContents {
  cgroups: CpuOriginals[];
  memory: MemoryOriginals[];
  disks: DiskOriginals[];
  oomScores: OomOriginals[];
  /** YARN's own cgroup, where the daemon had to make it. */
  created: { hierarchy: AdoptedHierarchy; path: string }[];
  adopted: AdoptedContainer[];
  node: NodeOriginal | null;
  /** The Kubernetes Node that may carry the daemon's annotations or label. */
  marked: KubeAccess | null;
  /** The planned ceiling on YARN's top cgroup, which stays when only the throttle is lifted. */
  plannedCores: number | null;
  cpusets: CpusetOriginals | null;
  egress: EgressOriginals | null;
}

export interface Journal {
  readonly contents: JournalContents;
  /** Resolves once the change is durable. If it rejects, the contents are as they were. */
  update(change: (contents: JournalContents) => Partial<JournalContents>): Promise<void>;
}
