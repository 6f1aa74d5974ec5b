import { type AboutPod, type ControlLimits, PLANNED_CEILINGS } from '../../model/ceilings.js';
import type { Bandwidth, Priority } from '../../model/cgroup-values.js';
import type { YarnDemand } from '../../model/containers.js';
import type { Cgroup } from '../../model/topology.js';

export const SENSORS = ['ebpf', 'psi', 'schedstat', 'none'] as const;
export type SensorName = (typeof SENSORS)[number];

/** One pod since it was last read. Times are CPU time, so they can exceed the span. */
export interface PodSample {
  /** The pod's cgroup path. */
  pod: string;
  spanUs: number;
  runUs: number;
  /** Time on a run queue, as far as the sensor sees it. */
  waitUs: number;
  /** eBPF: the part during which YARN held a CPU that the pod could have used. */
  behindYarnUs?: number;
  /** eBPF: when that began, if it was enough to wake the daemon. */
  lostSinceMs?: number | undefined;
  /** PSI: the part spent behind something outside the pod. */
  behindOthersUs?: number;
  /** Threads that want a CPU at this instant. */
  runnable?: number;
  /** The most that the pod's own affinity and quota let it use. eBPF gives the affinity of its last thread to wait. */
  allowedCores?: number;
  selfThrottled: boolean;
}

/** An absent figure could not be read. Pods that neither wait nor are watched may be left out. */
export interface CpuSample {
  atMs: number;
  spanUs: number;
  nodeCores: number;
  /** The quota that someone else gave YARN or its parents. */
  yarnQuotaCores?: number;
  /** The limit is divided among containers, so use that is under it does not mean that none is held back. */
  isLimitSplit?: boolean;
  /** False if no duty cycle ran during this sample, so that its use is not charged to one. */
  isDutyCycled?: boolean;
  /** `nodeManagerUs` is of the NodeManager's whole cgroup. `siblingUs` is the pods' time beside YARN on one core. */
  usage: { podsUs?: number; yarnUs?: number; nodeUs?: number; nodeManagerUs?: number; siblingUs?: number };
  /** Those whose cgroups have gone since the last sample. */
  endedPods?: string[] | undefined;
  /** YARN has no cgroup that can be governed. */
  hasNoYarn?: true | undefined;
  /** By PSI, the share of the time for which some thread of YARN's waited for a CPU. */
  yarnStall?: number | undefined;
  yarnDemand?: YarnDemand | undefined;
  pods: PodSample[];
}

/** What a cgroup held before the daemon changed it. Only YARN's top cgroup has a priority. */
export interface CpuOriginals extends Cgroup {
  bandwidth: Bandwidth;
  priority?: Priority;
  /** Absent if it has none. */
  burstUs?: number;
}

export interface CpuPolicySettings {
  prevent: boolean;
  /** The fraction of the node that YARN gets whenever it has work. */
  floor: number;
  /** The fraction of its own CPU time that a pod may lose to YARN. */
  tolerance: number;
  controlLimits?: ControlLimits;
}

/** A pod that YARN harms, or would harm but for the limit. */
export interface CpuVerdict extends AboutPod {
  /** The fraction of its CPU time that it was losing when it was last harmed. */
  harm: number;
  demandCores: number;
}

export const CPU_CEILINGS = ['capacity', 'pressure', ...PLANNED_CEILINGS] as const;

export interface CpuCeiling {
  name: (typeof CPU_CEILINGS)[number];
  cores: number;
  reason: string;
}

export interface CpuFloor {
  /** `cpu.floor`, or more if YARN's JVMs need that to stay alive. */
  cores: number;
  /** YARN has fallen behind, and so has the highest weight under a quota of `cores`. */
  isRaised: boolean;
  /** The quota's period while YARN is kept at the floor. Null leaves it its own. */
  periodUs: number | null;
}

export const STARVATION_CAUSES = ['pods', 'host', 'capacity', ...PLANNED_CEILINGS] as const;

export interface Starvation {
  cause: 'pods' | 'host' | CpuCeiling['name'];
  reason: string;
  wantedCores: number;
  yarnCores: number;
  forMs: number;
  /** Even the highest weight does not yield the floor, as under a parent cgroup that has a low one. */
  isUnderFloor: boolean;
}

export interface CpuPlan {
  lowPriority: boolean;
  /** Null leaves YARN the quota that it came with. */
  limitCores: number | null;
  /** The lowest of the ceilings. */
  target: CpuCeiling;
  ceilings: CpuCeiling[];
  verdicts: CpuVerdict[];
  /** A quota alone did not relieve the pods in this episode. */
  needsWholeCores: boolean;
  floor: CpuFloor;
  starvation: Starvation | null;
}

export interface Plan {
  cpu: CpuPlan;
  settings: CpuSettings;
  /** The fraction of `yarn.capacity` to tell the RM; null until there is enough history. */
  offerShare: number | null;
}

/** Means over the last few hundred milliseconds. */
export interface Usage {
  podsCores?: number;
  yarnCores?: number;
  nodeCores?: number;
  /** Of the pods' cores, those whose hyperthread sibling runs YARN. It takes eBPF, and two threads a core. */
  siblingCores?: number;
}

/** What YARN's cgroup is to hold. */
export interface CpuSettings {
  limitCores: number | null;
  lowPriority: boolean;
  /** The floor, while YARN needs more weight to get it. */
  raisedToCores?: number | undefined;
  /** The limit that the quota keeps on average, by being opened and closed. */
  dutyCycleCores?: number | undefined;
  periodUs?: number | undefined;
}

export interface SensorStatus {
  name: SensorName;
  /** Why each better sensor is not in use. */
  passedOver: string[];
  /** eBPF: the scheduler's events since the start, and the time that the hooks took over them. */
  hooks?: { events: number; seconds: number };
}

/** Since the start. */
export interface CpuTotals {
  lostSeconds: number;
  pressureSeconds: number;
  /** The part of that in which a pod went on losing time, though YARN had been limited for it. */
  unrelievedSeconds: number;
  podsSeconds: number;
  yarnSeconds: number;
  /** The pods' CPU time during which the other thread of their core ran YARN. */
  siblingSeconds: number;
  /** YARN's CPU time above a limit that was only planned. */
  overLimitSeconds: number;
  starvedSeconds: number;
  /** The time for which YARN was raised to its floor. */
  raisedSeconds: number;
}

/** The CPU's keys of `status --json`. */
export interface CpuStatus {
  sensor: SensorStatus;
  cpu: CpuPlan &
    CpuTotals & {
      nodeCores: number;
      usage: Usage;
      /** What YARN's cgroup holds now; null when it is unlimited or absent. */
      quotaCores: number | null;
      /** Another program keeps overwriting a setting. */
      contested: boolean;
    };
  offerShare: number | null;
}

export type CpuEvent =
  | { type: 'pressure_started'; resource: 'cpu'; verdicts: CpuVerdict[] }
  | { type: 'pressure_ended'; resource: 'cpu'; durationMs: number }
  | {
      type: 'limit_changed';
      resource: 'cpu';
      fromCores: number | null;
      toCores: number | null;
      ceiling: CpuCeiling;
      verdicts: CpuVerdict[];
    }
  /** From a pod's first loss to the write of a lower quota for its sake. */
  | { type: 'reacted'; resource: 'cpu'; afterMs: number }
  | { type: 'priority_changed'; resource: 'cpu'; low: boolean }
  | ({ type: 'pod_excused'; resource: 'cpu'; forMs: number } & AboutPod)
  | { type: 'offer_changed'; fromShare: number | null; toShare: number; targetCores: number; podsLeaveCores: number }
  | ({ type: 'starvation_started' } & Pick<Starvation, 'cause' | 'reason' | 'wantedCores' | 'yarnCores'>)
  | { type: 'starvation_ended'; durationMs: number };

/** Traces of format 1 have only the first two. */
export type CpuDecision = {
  limitCores: number | null;
  offerShare: number | null;
  lowPriority?: boolean;
  raisedToCores?: number | null;
  periodUs?: number | null;
  dutyCycle?: 'open' | 'closed' | null;
};
