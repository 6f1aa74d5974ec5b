import type { PodLoss } from '../../../model/metering.js';
import type { DiskSample } from '../model.js';
import { recall } from './baselines.js';
import { extend, lossOf, NO_WINDOW } from './harm.js';
import { type DiskStep, verdictsOf } from './step.js';

/** Only a pod with a verdict counts, since a disk's drift would add up to a loss for every other. */
export function diskLosses(sample: DiskSample, { state }: DiskStep): PodLoss[] {
  const blamed = [...verdictsOf(state), ...Object.values(state.causes).flatMap(({ verdicts }) => verdicts)];
  if (blamed.length === 0) return [];
  return [...extend(NO_WINDOW, sample).pods]
    .filter(([pod, now]) => now.ios > 0 && blamed.some((one) => one.pod === pod))
    .map(([pod, now]) => [pod, (lossOf(now, recall(state.known, pod, sample.atMs)?.baseline) * sample.spanMs) / 1e3]);
}
