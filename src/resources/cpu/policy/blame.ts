import type { PodSample } from '../model.js';

// Short enough to notice a burst at once, long enough that one stray time slice is not harm to a busy pod.
const MEMORY_MS = 100;
// A fifth of the default tolerance.
export const SLIGHT = 0.01;
// Of a loss that woke the daemon, this much may be from the sample's last moments.
const SUDDEN_US = 8000;

/** A pod's recent past, as sums that fade. */
export interface Losses {
  runUs: number;
  waitUs: number;
  /** The CPU time that YARN took from it. */
  lostUs: number;
  /** Its last sample pointed at YARN, without proof. */
  suspected: boolean;
}

export const NO_LOSSES: Losses = { runUs: 0, waitUs: 0, lostUs: 0, suspected: false };

export interface Blame {
  harm: Losses;
  /** Lost in this sample. */
  lostUs: number;
}

/** What the pods' neighbours used during the sample. */
export interface Neighbours {
  nodeCores: number;
  yarnCores: number;
  systemCores: number;
}

/** Every pod waits a little at each wake-up. At this rate that never adds up to harm, and is not worth remembering. */
export const isSlight = ({ waitUs, spanUs }: PodSample): boolean => waitUs < SLIGHT * Math.min(spanUs, MEMORY_MS * 1e3);

/** How much of a pod's waiting is YARN's doing. */
export function blame(before: Losses, pod: PodSample, { nodeCores, yarnCores, systemCores }: Neighbours): Blame {
  let lostUs = pod.behindYarnUs ?? 0;
  let suspected = false;
  if (pod.behindYarnUs === undefined && !pod.selfThrottled) {
    // YARN cannot have taken more than it used, nor what the pod could not have had anyway. The system's work is
    // not spread evenly, so up to twice an even share of it may have been on the pod's CPUs.
    const allowedCores = Math.min(pod.allowedCores ?? nodeCores, nodeCores);
    const explainedCores = systemCores * Math.min(1, (2 * allowedCores) / nodeCores);
    const unusedUs = (allowedCores - explainedCores) * pod.spanUs - pod.runUs;
    const mostUs = Math.max(0, Math.min(yarnCores * pod.spanUs, unusedUs));
    const inferredUs = Math.min(pod.waitUs, mostUs);
    // At the edges of a burst the pod's own queue and YARN's use share a sample without having overlapped.
    suspected = inferredUs > 0.05 * (pod.runUs + inferredUs);
    lostUs = suspected && before.suspected ? inferredUs : Math.min(pod.behindOthersUs ?? 0, mostUs);
  }
  const kept = Math.exp(-pod.spanUs / 1e3 / MEMORY_MS);
  // A sample at rest is longer than the memory. Its run would hide a loss at its end, and its loss would pass for a burst's.
  const recent = Math.min(1, (2 * MEMORY_MS * 1e3) / pod.spanUs);
  const suddenUs = pod.lostSinceMs === undefined ? 0 : Math.min(lostUs, SUDDEN_US);
  const harm = {
    runUs: before.runUs * kept + pod.runUs * recent,
    waitUs: before.waitUs * kept + pod.waitUs * recent,
    lostUs: before.lostUs * kept + Math.max(lostUs * recent, suddenUs),
    suspected,
  };
  return { harm, lostUs };
}

/** `part` as a fraction of the time for which the pod wanted a CPU. */
export function shareOfWanted(part: number, run: number): number {
  return part > 0 ? part / (run + part) : 0;
}
