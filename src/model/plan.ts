import type { ClusterAccess } from './access.js';
import type { EvictionSettings } from './memory.js';
import { type AboutPod, PLANNED_CEILINGS, type Steering } from './steering.js';

export const MODES = ['observe', 'throttle', 'enforce'] as const;
export type Mode = (typeof MODES)[number];

/** What a part is to do with its settings. `release` undoes what the journal lists, and then only watches. */
export type Action = 'keep' | 'release' | 'watch';

export interface PolicySettings {
  prevent: boolean;
  /** The fraction of the node that YARN always keeps. */
  floor: number;
  /** The fraction of its own CPU time that a pod may lose to YARN. */
  tolerance: number;
  steering?: Steering;
}

/** A pod that YARN harms, or would harm but for the limit. */
export interface Verdict extends AboutPod {
  /** The fraction of its CPU time that it was losing when it was last harmed. */
  harm: number;
  demandCores: number;
}

export const CEILINGS = ['capacity', 'pressure', ...PLANNED_CEILINGS] as const;

export interface Ceiling {
  name: (typeof CEILINGS)[number];
  cores: number;
  reason: string;
}

export interface CpuPlan {
  lowPriority: boolean;
  /** Null leaves YARN the quota that it came with. */
  limitCores: number | null;
  /** The lowest of the ceilings. */
  target: Ceiling;
  ceilings: Ceiling[];
  verdicts: Verdict[];
}

export interface Plan {
  cpu: CpuPlan;
  /** The fraction of `yarn.capacity` to tell the RM; null until there is enough history. */
  offerShare: number | null;
}

/** Means over the last few hundred milliseconds. */
export interface Usage {
  podsCores?: number;
  yarnCores?: number;
  nodeCores?: number;
}

export interface Resources {
  vcores: number;
  memoryMb: number;
}

export interface Floor {
  /** The least that the node is ever offered. */
  size: Resources;
  /** What a job may ask of this node. The RM rejects a request that is larger than every node. */
  largestRequest: Resources;
}

export const exceeds = (wanted: Resources, size: Resources): boolean =>
  wanted.memoryMb > size.memoryMb || wanted.vcores > size.vcores;

/** What Hadoop's folder states. The RM's own word comes first, where it can be had and is no echo. */
export type Stated = Record<'size' | 'minimum' | 'maximum', Partial<Resources>>;

export const NOTHING_STATED: Stated = { size: {}, minimum: {}, maximum: {} };

export interface SyncSettings {
  stated: Stated;
  access: ClusterAccess;
  capacity: Partial<Resources>;
  minimumOffer: Partial<Resources>;
  eviction: EvictionSettings;
  /** For all nodes together. */
  callsPerSecond: number;
  /** Until the RM has said. */
  nodes: number | undefined;
}
