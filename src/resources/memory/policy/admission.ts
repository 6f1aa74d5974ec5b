import type { Admission } from '../../../model/eviction.js';
import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';

// The RM allocates what containers ask for, not what they use, so the same offer would bring the same shortage back.
// The node stays as small as it has become, for twice as long each time that the shortage soon returns.
const HOLD = { firstMs: 15_000, mostMs: 300_000, forgetMs: 120_000 };
// Of the relief: how far the pods' memory must fall and rise for that to be a tooth, and not noise.
const TOOTH_PART = 0.25;
// A container that would live for the longest period gets work done, so it may come. Once in the longest time the node
// opens all the same, since YARN's containers may have become smaller.
const SAWTOOTH = { longestPeriodMs: 600_000, longestMs: 3_600_000 };

export interface AdmissionHold {
  /** Null once the pods have given memory back. */
  backoff: Backoff | null;
  shortAtMs: number;
  peakBytes: number;
  /** The least since the last tooth. */
  troughBytes: number;
  toothAtMs: number;
  /** Null until the pods have come back for the memory. */
  periodMs: number | null;
}

export interface AdmissionInput {
  atMs: number;
  isShort: boolean;
  podsBytes: number;
  /** When the pods give back this much, the hold ends, unless they are known to come back for it. */
  reliefBytes: number;
}

function followPods(before: AdmissionHold, { atMs, isShort, podsBytes, reliefBytes }: AdmissionInput): AdmissionHold {
  const toothBytes = TOOTH_PART * reliefBytes;
  const hasFallen = before.troughBytes < before.peakBytes - 2 * toothBytes;
  const isBack =
    podsBytes >= before.troughBytes + toothBytes && (isShort || podsBytes >= before.peakBytes - toothBytes);
  if (hasFallen && isBack) {
    // A pause that was too long to be a period must not hide the periods after it.
    const longestMs = before.periodMs !== null && before.periodMs <= SAWTOOTH.longestPeriodMs ? before.periodMs : 0;
    const periodMs = Math.max(longestMs, atMs - before.toothAtMs);
    const peakBytes = isShort ? podsBytes : before.peakBytes;
    return { ...before, peakBytes, troughBytes: podsBytes, toothAtMs: atMs, periodMs };
  }
  if (!hasFallen && podsBytes > before.peakBytes) return { ...before, peakBytes: podsBytes, troughBytes: podsBytes };
  return { ...before, troughBytes: Math.min(before.troughBytes, podsBytes) };
}

export function updateAdmission(
  before: AdmissionHold | null,
  input: AdmissionInput,
): { hold: AdmissionHold | null; admission: Admission } {
  const { atMs, isShort, podsBytes, reliefBytes } = input;
  const known = before && followPods(before, input);
  const isRemembered = known && atMs - known.toothAtMs < 2 * SAWTOOTH.longestPeriodMs;
  if (isShort) {
    const pods = isRemembered
      ? known
      : { peakBytes: podsBytes, troughBytes: podsBytes, toothAtMs: atMs, periodMs: null };
    const backoff = nextBackoff(known?.backoff ?? null, atMs, HOLD);
    return { hold: { ...pods, backoff, shortAtMs: atMs }, admission: 'closed' };
  }
  if (!known) return { hold: null, admission: 'open' };
  const { periodMs, toothAtMs, shortAtMs, peakBytes } = known;
  const isToothDue =
    periodMs !== null &&
    periodMs <= SAWTOOTH.longestPeriodMs &&
    atMs - toothAtMs < 2 * periodMs &&
    atMs - shortAtMs < SAWTOOTH.longestMs;
  const backoff = podsBytes < peakBytes - reliefBytes ? null : known.backoff;
  const isHeld = isToothDue || atMs < (backoff?.untilMs ?? 0);
  return { hold: isHeld || isRemembered ? { ...known, backoff } : null, admission: isHeld ? 'held' : 'open' };
}
