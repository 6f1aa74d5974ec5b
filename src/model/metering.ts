// What YARN's containers held, used and went through between two readings of their counters.

/** The first three are of the CPU, and exclude each other. `capped` is of the disks, and `reclaimed` of memory. */
export const SLOWDOWNS = ['starved', 'throttled', 'contended', 'capped', 'reclaimed'] as const;
export type SlowdownKind = (typeof SLOWDOWNS)[number];

/** Something that held back YARN as a whole. */
export interface Slowdown {
  kind: SlowdownKind;
  /** A ceiling's name, `pods` or `host` for the CPU, a disk's name for a cap, and an eviction reason for memory. */
  cause: string;
  /** The mode was `observe`, so it was not carried out. */
  isPlanned: boolean;
  seconds: number;
  /** The least that YARN was left, in cores or in bytes a second. */
  least: number | null;
  /** A few of those for whose sake it was done. */
  pods: string[];
}

export interface MeteredContainer {
  id: string;
  application: string;
  /** By `monotonicMs`. */
  startedAtMs: number;
  hasEnded: boolean;
  /** Undefined until the NodeManager has listed it. */
  allocation: { memoryMb: number; vcores: number } | undefined;
  unreclaimableBytes: number;
  /** For how long it ran between the two readings, and was held back by what was carried out. */
  seconds: number;
  slowedSeconds: Partial<Record<SlowdownKind, number>>;
}

export interface Metering {
  /** Epoch time. */
  fromMs: number;
  toMs: number;
  containers: MeteredContainer[];
  slowdowns: Slowdown[];
}

/** Memory on top of the usual offer, in place of what containers were allocated and do not use. */
export interface Overcommit {
  /** What the RM is offered. */
  offeredMb: number;
  /** What a node that is full would be offered on top of that, if `memory.overcommit` were on. */
  possibleMb: number;
}

export const NO_OVERCOMMIT: Overcommit = { offeredMb: 0, possibleMb: 0 };

/** The time that a pod lost to YARN, by its cgroup's path. */
export type PodLoss = [pod: string, seconds: number];
