import { MEAN_MS, smooth } from '../../../model/timing/smoothing.js';
import type { PodSample } from '../model.js';

// Short enough to notice a burst at once, long enough that one stray time slice is not harm to a busy pod.
const MEMORY_MS = 100;
// A fifth of the default tolerance.
export const SLIGHT = 0.01;
// Of a loss that woke the daemon, this much may be from the sample's last moments.
const SUDDEN_US = 8000;
// The default tolerance. A smaller loss in one sample points at nobody.
const SUSPECT = 0.05;
// Of YARN's quota, except at the floor.
const PERIOD_MS = 100;
// While YARN never rests, nothing shows that the system has left the pod's CPUs. This matches the longest cooldown.
const WITHOUT_YARN_FADE_MS = 60_000;

/** A pod's recent past, as sums that fade. */
export interface Losses {
  runUs: number;
  waitUs: number;
  /** The CPU time that YARN took from it. */
  lostUs: number;
  /** Its last sample pointed at YARN, without proof. */
  suspected: boolean;
  /** The time since a sample last did, up to a period. */
  unsuspectedMs?: number;
}

export const NO_LOSSES: Losses = { runUs: 0, waitUs: 0, lostUs: 0, suspected: false };

export interface Blame {
  harm: Losses;
  /** Lost in this sample. */
  lostUs: number;
}

/** What earlier samples have shown of a pod. */
interface Known {
  hasClaim: boolean;
  withoutYarnCores: number;
}

/** What the pods' neighbours used during the sample. */
export interface Neighbours {
  nodeCores: number;
  yarnCores: number;
  systemCores: number;
}

/** Every pod waits a little at each wake-up. At this rate that never adds up to harm, and is not worth remembering. */
export const isSlight = ({ waitUs, spanUs }: PodSample): boolean => waitUs < SLIGHT * Math.min(spanUs, MEMORY_MS * 1e3);

const unusedCoresOf = (pod: PodSample, nodeCores: number): number =>
  Math.min(pod.allowedCores ?? nodeCores, nodeCores) - pod.runUs / pod.spanUs;

/** The cores that a pod loses even without YARN. That shows whenever YARN rests, as a quota makes it do in each period. */
export function lossWithoutYarn(beforeCores: number, pod: PodSample, { nodeCores, yarnCores }: Neighbours): number {
  const spanMs = pod.spanUs / 1e3;
  if (yarnCores >= SUSPECT || pod.selfThrottled) return smooth(beforeCores, 0, spanMs, WITHOUT_YARN_FADE_MS);
  const cores = Math.min(pod.waitUs / pod.spanUs, unusedCoresOf(pod, nodeCores)) - yarnCores;
  return smooth(beforeCores, Math.max(0, cores), spanMs, MEAN_MS);
}

/** YARN cannot have taken more than it used, nor what the pod could not have had anyway. */
function mostLostUs(
  pod: PodSample,
  { nodeCores, yarnCores, systemCores }: Neighbours,
  withoutYarnCores: number,
): number {
  // The system's work is not spread evenly, so up to twice an even share of it may have been on the pod's CPUs.
  // It may as well have been on none of them, so it explains only what the pod has been seen to lose without YARN.
  const share = Math.min(1, (2 * (pod.allowedCores ?? nodeCores)) / nodeCores);
  const explainedCores = Math.min(share * systemCores, withoutYarnCores);
  return Math.max(0, Math.min(yarnCores, unusedCoresOf(pod, nodeCores) - explainedCores)) * pod.spanUs;
}

/** How much of a pod's waiting is YARN's doing. */
export function blame(before: Losses, pod: PodSample, around: Neighbours, known: Known): Blame {
  let lostUs = pod.behindYarnUs ?? 0;
  let suspected = false;
  if (pod.behindYarnUs === undefined && !pod.selfThrottled) {
    const mostUs = mostLostUs(pod, around, known.withoutYarnCores);
    const inferredUs = Math.min(pod.waitUs, mostUs);
    // At the edges of a burst the pod's own queue and YARN's use share a sample without having overlapped.
    suspected = inferredUs > SUSPECT * (pod.runUs + inferredUs);
    // Under a quota YARN may run in only one sample of each period, so two in a row would never come.
    const isRepeated = before.suspected || (known.hasClaim && (before.unsuspectedMs ?? PERIOD_MS) < PERIOD_MS);
    lostUs = suspected && isRepeated ? inferredUs : Math.min(pod.behindOthersUs ?? 0, mostUs);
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
    unsuspectedMs: suspected ? 0 : Math.min(PERIOD_MS, (before.unsuspectedMs ?? PERIOD_MS) + pod.spanUs / 1e3),
  };
  return { harm, lostUs };
}

/** `part` as a fraction of the time for which the pod wanted a CPU. */
export function shareOfWanted(part: number, run: number): number {
  return part > 0 ? part / (run + part) : 0;
}
