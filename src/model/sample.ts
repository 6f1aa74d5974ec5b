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
  /** The most that the pod's own affinity and quota let it use. */
  allowedCores?: number;
  selfThrottled: boolean;
}

/** An absent figure could not be read. Pods that neither wait nor are watched may be left out. */
export interface Sample {
  atMs: number;
  spanUs: number;
  nodeCores: number;
  /** The quota that someone else gave YARN or its parents. */
  yarnQuotaCores?: number;
  /** The limit is divided among containers, so use that is under it does not mean that none is held back. */
  isLimitSplit?: boolean;
  usage: { podsUs?: number; yarnUs?: number; nodeUs?: number };
  pods: PodSample[];
}
