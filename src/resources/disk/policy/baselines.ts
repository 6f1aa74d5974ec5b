import { toleranceOf } from '../../../model/ceilings.js';
import type { Backoff } from '../../../model/timing/backoff.js';
import type { DiskSettings, DiskVerdict } from '../model.js';
import { costOf, LOSS, lossOf, type Tally, verdictOn, type Window } from './harm.js';

// A pod's pattern of I/O changes, so an older baseline is not compared with.
const FORGET_MS = 300_000;

/** What the policy remembers of a pod on one disk. */
export interface Known {
  /** How it did when YARN was last out of the way. */
  baseline: Tally;
  learnedAtMs: number;
  /** A cap did not help, so until then this cost is not held against YARN. */
  excuse: (Backoff & { cost: number }) | null;
  /** The cap under which its last burst of I/O ended, and with which the next begins. */
  lastCap?: { bytesPerSecond: number; fullLoad: number } | undefined;
}

export type Baselines = ReadonlyMap<string, Known>;

export function recall(known: Baselines, pod: string, atMs: number): Known | undefined {
  const one = known.get(pod);
  return one && atMs - one.learnedAtMs < FORGET_MS ? one : undefined;
}

export function learn(before: Baselines, quiet: Window, atMs: number): Map<string, Known> {
  const known = new Map([...before].filter(([pod]) => recall(before, pod, atMs)));
  for (const [pod, baseline] of quiet.pods) {
    if (baseline.ios > 0) known.set(pod, { baseline, learnedAtMs: atMs, excuse: known.get(pod)?.excuse ?? null });
  }
  return known;
}

/** The pods that lost more than they tolerate. */
export function suspectsIn(window: Window, known: Baselines, atMs: number, settings: DiskSettings): DiskVerdict[] {
  return [...window.pods].flatMap(([pod, now]) => {
    const excuse = known.get(pod)?.excuse;
    if (excuse && atMs < excuse.untilMs && costOf(now) < 2 * excuse.cost) return [];
    const baseline = recall(known, pod, atMs)?.baseline;
    // Without PSI, a pod that has stopped looks like one that is slow.
    if (!now.hasPsi && now.ios === 0) return [];
    const tolerance = toleranceOf(settings.controlLimits, pod)?.disk ?? LOSS.harmful;
    return lossOf(now, baseline) >= tolerance ? [verdictOn(pod, now, baseline)] : [];
  });
}
