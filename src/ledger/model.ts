import type { Owner } from '../model/containers.js';
import type { EvictionReason } from '../model/eviction.js';
import type { Slowdown } from '../model/metering.js';
import type { ResourceName } from '../resources/index.js';

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
// In a story, a calm of one minute does not end an episode.
export const LONGEST_GAP_MS = MINUTE_MS;

// The ledger stores each list's figures in this order, so a new one goes at the end.
export const APPLICATION_FIGURES = [
  'allocatedCoreSeconds',
  'usedCoreSeconds',
  'allocatedGibSeconds',
  'usedGibSeconds',
  'contendedSeconds',
  'throttledSeconds',
  'starvedSeconds',
  'cappedSeconds',
  'reclaimedSeconds',
  'evictions',
  'lostCoreSeconds',
  'lostGibSeconds',
  'overLimitCoreSeconds',
  'withheldEvictions',
] as const;
/** The time that a pod loses to YARN, and the words that follow its length in a sentence. */
export const LOSSES = {
  cpu: { figure: 'lostCpuSeconds', phrase: 'of CPU time' },
  memory: { figure: 'lostMemorySeconds', phrase: 'waiting for memory' },
  disk: { figure: 'lostDiskSeconds', phrase: 'waiting for disks' },
} as const satisfies Record<ResourceName, { figure: string; phrase: string }>;
export const POD_FIGURES = Object.values(LOSSES).map(({ figure }) => figure);
export const NODE_FIGURES = ['seconds', 'observeSeconds', 'overcommitGibSeconds', 'possibleGibSeconds'] as const;

/** One that is absent is zero. */
export type Figures<Names extends readonly string[]> = Partial<Record<Names[number], number>>;
export type ApplicationFigures = Figures<typeof APPLICATION_FIGURES>;
export type PodFigures = Figures<typeof POD_FIGURES>;
export type NodeFigures = Figures<typeof NODE_FIGURES>;

export const ENDINGS = ['rm', 'local', 'decommission', 'withheld'] as const;

/** A container that the daemon ended, asked to end, or would have ended had it been allowed. */
export interface Ending {
  /** Epoch time. */
  atMs: number;
  container: string;
  route: (typeof ENDINGS)[number];
  reason: EvictionReason;
  /** Its own growth or writes made the shortage. */
  isCause: boolean;
  /** Those that were harmed at the time. */
  pods: string[];
}

/** The figures of some span of time. */
export interface Totals {
  node: NodeFigures;
  applications: Map<string, ApplicationFigures>;
  /** By application. The RM may name one only after its last figures. */
  owners: Map<string, Owner>;
  /** By `namespace/name`, or by the cgroup's path where Kubernetes does not know the pod. */
  pods: Map<string, PodFigures>;
}

/** A minute, or the part of it that one reading covers. */
export interface Entry extends Totals {
  /** Tells it from another of the same minute, and from a second copy of itself. */
  id: number;
  minuteMs: number;
  slowdowns: Slowdown[];
  endings: Ending[];
}

/** Empty for a pod that is known only by its cgroup. */
export const namespaceOf = (pod: string): string => pod.slice(0, Math.max(0, pod.indexOf('/')));
