import { type AboutPod, type ControlLimits, PLANNED_CEILINGS } from '../../model/ceilings.js';
import type { MemoryUse } from '../../model/cgroup-values.js';
import type { Container } from '../../model/containers.js';
import type {
  ContainerEvicted,
  EvictionReason,
  EvictionSettings,
  MemoryRequest,
  Threshold,
} from '../../model/eviction.js';
import type { Cgroup } from '../../model/topology.js';
import type { Amount } from '../../model/units.js';

export interface MemorySettings {
  /** Null goes by the node's size. */
  headroom: Amount | null;
  /** Those that the operator states. */
  thresholds: Threshold[];
  eviction: EvictionSettings;
  controlLimits?: ControlLimits;
}

/** What lets a cgroup swap, as its file has it. */
export interface SwapOriginal extends Cgroup {
  value: string;
  /** On v1, every container had inherited it, so those that begin during the bar get it back too. */
  isInherited?: boolean | undefined;
}

/** The inode is in the memory hierarchy. A null limit is none. */
export interface MemoryOriginals extends Cgroup {
  limitBytes: number | null;
  swap?: SwapOriginal[] | undefined;
}

export interface NodeMemory {
  /** When these figures were last known to be true. */
  atMs: number;
  totalBytes: number;
  /** Free, or what the kernel can drop. */
  availableBytes: number;
  /** What can be had before reclaim begins. */
  freeBytes: number;
  activeCacheBytes: number;
  hugePageBytes?: number;
  lazyFreeBytes?: number;
  /** The part of that which is in use again, and so is not available. */
  reusedBytes?: number;
}

export interface LazyFreeScan {
  lazyFreeBytes: number;
  reusedBytes: number;
  /** By the path of each of YARN's containers. */
  reusedIn: Map<string, number>;
}

/** What is too slow for the control thread: a pod's working set, or the lazily freed memory beneath a cgroup. */
export type ScanRequest = { pod: string } | { lazyFreeIn: string; isUrgent: boolean };
export type ScanResult = { pod: string; scan: Scan } | { lazyFree: LazyFreeScan };

/** What a pod's processes show of the size of its data. */
export interface Scan {
  /** From disk, in their lives. */
  readBytes: number;
  writtenBytes: number;
  /** The part of the reading that brought back what had been in the cache. */
  refaultedBytes?: number;
  /** The data files that they have open or mapped. The key changes when the set does. */
  files: { bytes: number; key: string };
  /** How far it has read into those that are open. */
  passedBytes?: number;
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
  scan?: Scan;
}

export interface MemorySample {
  atMs: number;
  node: NodeMemory;
  /** Absent where YARN has no memory cgroup. */
  yarn?: MemoryUse & { metLimitAtMs: number };
  /** All of YARN's unreclaimable memory, which its cgroup misses as far as it was allocated elsewhere. */
  yarnUnreclaimableBytes: number;
  podsUnreclaimableBytes: number;
  /** The pods that were read this time, and that refault or are watched. */
  pods: PodMemory[];
  /** Costly, so present only when the policy asks. */
  containers?: Container[];
  /** By container, with its files in tmpfs. Also present only when the policy asks. */
  sizes?: Record<string, number>;
  /** How YARN's cgroup can be made to give memory back. A `hard` limit kills what outgrows it. */
  capabilities: { limit: 'soft' | 'hard' | 'none'; canReclaim: boolean };
}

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

export interface MemoryPlan extends MemoryRequest {
  target: MemoryCeiling;
  ceilings: MemoryCeiling[];
  verdicts: MemoryVerdict[];
  /** Null leaves YARN the limit that it came with. */
  limitBytes: number | null;
  reclaimBytes: number;
}

export const LIMIT_DISABLED = {
  noCgroup: 'YARN has no memory cgroup that can be limited',
  unopened: 'YARN’s memory cgroup cannot be opened',
  elastic: 'the limit belongs to YARN’s elastic memory control',
  kills: 'the mode is throttle, and on cgroup v1 a limit can kill',
};

export interface MemoryStatus extends MemoryPlan {
  node: Pick<NodeMemory, 'totalBytes' | 'availableBytes' | 'freeBytes' | 'activeCacheBytes'>;
  /** The headroom, and the highest threshold of others beneath it. */
  reserveBytes: number;
  usage: { podsUnreclaimableBytes: number | null; yarnUnreclaimableBytes: number; yarnCacheBytes: number | null };
  /** What YARN's cgroup holds now. */
  presentLimitBytes: number | null;
  /** Why its limit is never written. */
  limitDisabledReason: string | null;
  /** Another program keeps overwriting the limit. */
  contested: boolean;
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
  | ContainerEvicted
  | { type: 'preempted_container_killed'; container: string; reason: EvictionReason }
  | { type: 'kill_failed'; container: string; error: string }
  | { type: 'eviction_withheld'; containers: string[]; reason: EvictionReason; why: string }
);

export const MEMORY_SCOPES = ['pods', 'yarn'] as const;

export const MEMORY_EVENTS = ['high', 'max', 'oom', 'oom_kill'] as const;

/** A counter of `memory.events` has risen. */
export interface KernelMemoryEvent {
  type: 'memory_event';
  scope: (typeof MEMORY_SCOPES)[number];
  kind: (typeof MEMORY_EVENTS)[number];
  count: number;
}

export type MemoryDecision = Pick<
  MemoryPlan,
  'limitBytes' | 'offerShare' | 'reclaimBytes' | 'admission' | 'preempt' | 'killed'
>;
