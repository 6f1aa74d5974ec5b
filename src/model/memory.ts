import type { Container } from './containers.js';
import { type AboutPod, PLANNED_CEILINGS, type Steering } from './steering.js';
import type { Cgroup } from './topology.js';
import type { Amount } from './units.js';

export interface HeadroomSettings {
  headroom: Amount;
  /** The amounts of available memory at which others evict pods. */
  thresholds: { owner: 'kubelet' | 'koordlet'; available: Amount }[];
}

export interface EvictionSettings {
  localKills: boolean;
  /** How long harm may last while the RM is being waited for. */
  patienceMs: number;
  graceMs: number;
  /** The fraction of YARN's memory that a planned shrink may preempt in a minute. */
  ratePerMinute: number;
  starved: boolean;
}

export interface MemorySettings extends HeadroomSettings {
  eviction: EvictionSettings;
  steering?: Steering;
}

/** The inode is in the memory hierarchy. A null limit is none. */
export interface MemoryOriginals extends Cgroup {
  limitBytes: number | null;
}

/** One cgroup's memory. All that is not cache is called its heap, and is taken to be beyond reclaim. */
export interface MemoryUse {
  heapBytes: number;
  cacheBytes: number;
  activeCacheBytes: number;
  /** The part of the cache that must be written before it can go. */
  dirtyBytes: number;
}

export interface NodeMemory {
  /** When these figures were last known to be true. */
  atMs: number;
  totalBytes: number;
  /** Free, or cache. */
  availableBytes: number;
  freeBytes: number;
  activeCacheBytes: number;
}

/** What a pod's processes show of the size of its data. */
export interface Survey {
  /** From disk, in their lives. */
  readBytes: number;
  writtenBytes: number;
  /** The part of the reading that brought back what had been in the cache. */
  refaultedBytes?: number;
  /** The data files that they have open or mapped. The key changes when the set does. */
  files: { bytes: number; key: string };
}

export interface PodMemory {
  pod: string;
  cacheBytes: number;
  refaultBytesPerSecond: number;
  cacheGrowthBytesPerSecond: number;
  /** The share of time for which it waited for memory or disk. */
  stall?: number;
  /** How far it is from the nearest limit that does not cover YARN. */
  ownRoomBytes: number;
  survey?: Survey;
}

export interface MemorySample {
  atMs: number;
  node: NodeMemory;
  /** Absent where YARN has no memory cgroup. */
  yarn?: MemoryUse & { metLimitAtMs: number };
  /** All of YARN's heap, which its cgroup misses as far as it was allocated elsewhere. */
  yarnHeapBytes: number;
  podsHeapBytes: number;
  /** The pods that were read this time, and that refault or are watched. */
  pods: PodMemory[];
  /** Costly, so present only when the policy asks. */
  containers?: Container[];
  /** How YARN's cgroup can be made to give memory back. A `hard` limit kills what outgrows it. */
  levers: { limit: 'soft' | 'hard' | 'none'; canReclaim: boolean };
}

export const EVICTION_ROUTES = ['rm', 'local'] as const;
export const EVICTION_REASONS = ['headroom', 'oom', 'thrashing', 'planned', 'starved'] as const;
export type EvictionReason = (typeof EVICTION_REASONS)[number];

/** A pod that keeps reading back what it had in the cache, for want of the memory that YARN holds. */
export interface MemoryVerdict extends AboutPod {
  refaultBytesPerSecond: number;
  /** The further cache that it is thought to need; null if that can only be tried. */
  missingBytes: number | null;
}

export const MEMORY_CEILINGS = ['headroom', 'pressure', ...PLANNED_CEILINGS] as const;

export interface MemoryCeiling {
  name: (typeof MEMORY_CEILINGS)[number];
  bytes: number;
  reason: string;
}

/** `closed` places nothing. `held` only replaces containers that finish. */
export type Admission = 'open' | 'held' | 'closed';

export interface MemoryPlan {
  target: MemoryCeiling;
  ceilings: MemoryCeiling[];
  /** Why memory must come back now. */
  pressure: EvictionReason | null;
  verdicts: MemoryVerdict[];
  /** Null leaves YARN the limit that it came with. */
  limitBytes: number | null;
  reclaimBytes: number;
  /** The containers that the RM is to preempt. */
  preempt: string[];
  /** The containers that have been killed here, and whose place must not be filled. */
  killed: string[];
  /** What is over the target, and can wait for a planned shrink. */
  excessBytes: number;
  offerShare: number | null;
  admission: Admission;
}

export const LIMIT_OBSTACLES = {
  noCgroup: 'YARN has no memory cgroup that can be limited',
  elastic: 'the limit belongs to YARN’s elastic memory control',
};

export interface MemoryStatus extends MemoryPlan {
  node: Omit<NodeMemory, 'atMs'>;
  /** The headroom, and the highest threshold of others beneath it. */
  reserveBytes: number;
  usage: { podsHeapBytes: number; yarnHeapBytes: number; yarnCacheBytes: number | null };
  /** What YARN's cgroup holds now. */
  presentLimitBytes: number | null;
  /** Why its limit is never written. */
  limitObstacle: string | null;
}

interface Evidence {
  availableBytes: number;
  reserveBytes: number;
  fallBytesPerSecond: number;
  verdicts: MemoryVerdict[];
}

export type MemoryEvent = { resource: 'memory' } & (
  | ({ type: 'pressure_started'; reason: EvictionReason } & Evidence)
  | { type: 'pressure_ended'; durationMs: number }
  | {
      type: 'limit_changed';
      fromBytes: number | null;
      toBytes: number | null;
      ceiling: MemoryCeiling;
    }
  | ({ type: 'pod_excused'; forMs: number; why: string } & AboutPod)
  | { type: 'cache_reclaimed'; bytes: number; ceiling: MemoryCeiling }
  | { type: 'memory_offer_changed'; fromShare: number | null; toShare: number; targetBytes: number }
  | {
      type: 'container_evicted';
      container: string;
      route: (typeof EVICTION_ROUTES)[number];
      reason: EvictionReason;
      heapBytes: number | null;
    }
  | { type: 'sample_failed'; error: string }
  | { type: 'kill_failed'; container: string; error: string }
  | { type: 'eviction_withheld'; containers: string[]; reason: EvictionReason; why: string }
);
