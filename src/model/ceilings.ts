import type { Threshold } from './eviction.js';
import type { LabelSelector } from './selector.js';

// What configuration, Kubernetes and the clock ask for, as opposed to what the kernel shows.

export const PLANNED_CEILINGS = ['share', 'batch', 'schedule', 'hold', 'cpuset'] as const;

interface CeilingTraits {
  /** A change of it may reach every node at once, so that the RM has to be told by turns. */
  isFleetWide: boolean;
  /** Why YARN was slowed, in `explain`. */
  toOperator: string;
  /** The same in `cotenant.log`, which is ASCII. */
  toJobOwner: string;
}

export const CEILING_TRAITS: Record<(typeof PLANNED_CEILINGS)[number], CeilingTraits> = {
  share: {
    isFleetWide: true,
    toOperator: 'YARN had reached its configured share',
    toJobOwner: 'YARN may use only a share of this node',
  },
  batch: {
    isFleetWide: false,
    toOperator: 'training pods had their part of the batch pool',
    toJobOwner: 'batch pods had been given part of the node',
  },
  schedule: {
    isFleetWide: true,
    toOperator: 'a schedule was open',
    toJobOwner: 'YARN gets less of this node at that time',
  },
  hold: {
    isFleetWide: false,
    toOperator: 'an operator had set a hold',
    toJobOwner: 'an operator was holding YARN back',
  },
  cpuset: { isFleetWide: false, toOperator: 'pods had cores pinned', toJobOwner: 'some CPUs were kept for pods' },
};

export const wordsOfCeilings = (reader: 'toOperator' | 'toJobOwner'): Record<string, string> =>
  Object.fromEntries(PLANNED_CEILINGS.map((name) => [name, CEILING_TRAITS[name][reader]]));

export const POD_CLASSES = ['online', 'training'] as const;
export type PodClass = (typeof POD_CLASSES)[number];
export const REPORTS = ['unreturnable', 'allocation', 'none'] as const;

/** Those of which YARN can be given a share. */
export const SHARED_RESOURCES = ['cpu', 'memory'] as const;
export type SharedResource = (typeof SHARED_RESOURCES)[number];
/** Cores and bytes. */
export type Amounts = Record<SharedResource, number>;
/** Fractions of the node. One that is absent is not limited. */
export type Shares = Partial<Record<SharedResource, number>>;

export interface PlannedCeiling {
  name: (typeof PLANNED_CEILINGS)[number];
  resource: SharedResource;
  size: { fraction: number } | { amount: number };
  reason: string;
  /** How much of what holds it down is requested by pods that have not started yet. */
  awaited?: number;
}

/** The harm that a pod puts up with. */
export interface Tolerance {
  /** The fraction of its CPU time, and of its disk rate, that it may lose. */
  cpu: number;
  disk: number;
  /** How long it may lose more, or thrash. */
  forMs: number;
}

/** What the control thread is told. */
export interface ControlLimits {
  ceilings: PlannedCeiling[];
  tolerances: Record<PodClass, Tolerance>;
  /** Cgroup paths. All other pods are online. */
  training: ReadonlySet<string>;
  /** Pinned cores count as used. Null while there is no better guess than the present. */
  forecastPodsCores: number | null;
  /** Another program sets a v1 quota above YARN's cgroup, which a standing one of ours would block. */
  needsDutyCycle: boolean;
  /** Those that were found on the node and in the cluster. */
  thresholds?: Threshold[];
}

export const toleranceOf = (controlLimits: ControlLimits | undefined, pod: string): Tolerance | undefined =>
  controlLimits?.tolerances[controlLimits.training.has(pod) ? 'training' : 'online'];

export interface Hold extends Shares {
  untilMs: number;
}

/** One occurrence of a schedule, in epoch time. */
export interface Window extends Shares {
  name: string;
  startMs: number;
  endMs: number;
  drainMs: number;
}

export interface ClassRules {
  selectors: LabelSelector[];
  priorityClasses: string[];
}

export interface BatchRules {
  enabled: boolean;
  ratio: Record<SharedResource, number>;
  report: (typeof REPORTS)[number];
}

export interface Forecast {
  /** The mean that is expected over the next half minute. */
  value: number;
  method: string;
  /** Mean absolute errors on the recent past. Null until there is enough of it. */
  error: number | null;
  sameAsNowError: number | null;
}

export type Forecasts = Record<'podsCores' | 'onlineCores' | 'onlineBytes', Forecast | null>;

/** Anything that is said of one pod. */
export interface AboutPod {
  /** Its cgroup's path. */
  pod: string;
  /** `namespace/name`, where Kubernetes knows it. */
  podName?: string | undefined;
}

export const nameOf = ({ pod, podName }: AboutPod): string => podName ?? pod;

/** In cores or bytes, on a node of that size. */
export function amountsOf(
  ceilings: readonly PlannedCeiling[],
  resource: SharedResource,
  nodeAmount: number,
): (PlannedCeiling & { amount: number })[] {
  return ceilings
    .filter((one) => one.resource === resource)
    .map((one) => ({ ...one, amount: 'amount' in one.size ? one.size.amount : one.size.fraction * nodeAmount }));
}

/** What pins and buffers mean for YARN's limit and offer. */
export interface CpusetLimits {
  ceilings: PlannedCeiling[];
  /** The CPUs that are closed to YARN, and what pods use of the rest. Null while none is closed. */
  takenCpus: number | null;
}

export const NO_CPUSET_LIMITS: CpusetLimits = { ceilings: [], takenCpus: null };
