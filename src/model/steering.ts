import type { LabelSelector } from './selector.js';

// What configuration, Kubernetes and the clock ask for, as opposed to what the kernel shows.

export const PLANNED_CEILINGS = ['share', 'batch', 'schedule', 'hold', 'cpuset'] as const;
export const POD_CLASSES = ['online', 'training'] as const;
export type PodClass = (typeof POD_CLASSES)[number];
export const REPORTS = ['unreturnable', 'allocation', 'none'] as const;

export const RESOURCES = ['cpu', 'memory'] as const;
export type Resource = (typeof RESOURCES)[number];
/** Cores and bytes. */
export type Amounts = Record<Resource, number>;
/** Fractions of the node. One that is absent is not limited. */
export type Shares = Partial<Record<Resource, number>>;

export interface PlannedCeiling {
  name: (typeof PLANNED_CEILINGS)[number];
  resource: Resource;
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
export interface Steering {
  ceilings: PlannedCeiling[];
  tolerances: Record<PodClass, Tolerance>;
  /** Cgroup paths. All other pods are online. */
  training: ReadonlySet<string>;
  /** Pinned cores count as used. Null while there is no better guess than the present. */
  forecastPodsCores: number | null;
  /** Another program sets a v1 quota above YARN's cgroup, which a standing one of ours would block. */
  pulses: boolean;
}

export const toleranceOf = (steering: Steering | undefined, pod: string): Tolerance | undefined =>
  steering?.tolerances[steering.training.has(pod) ? 'training' : 'online'];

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
  ratio: Record<Resource, number>;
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
