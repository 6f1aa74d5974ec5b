// The offer rises slowly, since a pod's pause looks like its end. A pod that has gone leaves no such doubt.

import { type Offer, type OfferTerms, type Room, restartOffer } from '../../../model/offer.js';
import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';
import type { CpuSample } from '../model.js';

// Several periods of any quota.
const LOOK_MS = 400;
// An offer that is too high again this soon was set in another pod's pause. Ends then count for nothing for a while.
const MISTAKE_MS = 10_000;
const AFTER_MISTAKE = { firstMs: 30_000, mostMs: 600_000, forgetMs: 600_000 };

export interface JobEnd {
  /** The room since a pod went, as sums weighted by time. */
  look: (Room & { spanMs: number }) | null;
  restartedAtMs: number;
  ignored: Backoff | null;
}

export const NO_JOB_END: JobEnd = { look: null, restartedAtMs: Number.NEGATIVE_INFINITY, ignored: null };

/** `offers` are the one before this sample, and the one that the usual rule gives. */
export function followJobEnd(
  before: JobEnd,
  offers: { before: Offer; now: Offer },
  { atMs, spanUs, endedPods }: CpuSample,
  room: Room,
  terms: OfferTerms,
): { jobEnd: JobEnd; offer: Offer } {
  const offer = offers.now;
  const isShortAgain = offer.shortSinceMs !== null && offers.before.shortSinceMs === null;
  if (isShortAgain && atMs - before.restartedAtMs < MISTAKE_MS)
    return { jobEnd: { ...NO_JOB_END, ignored: nextBackoff(before.ignored, atMs, AFTER_MISTAKE) }, offer };
  if (!before.look) {
    const isLow = offer.share !== null && (offer.share < 1 || offer.shortSinceMs !== null);
    const looks = endedPods && isLow && atMs >= (before.ignored?.untilMs ?? atMs);
    return { jobEnd: looks ? { ...before, look: { spanMs: 0, target: 0, podsLeave: 0 } } : before, offer };
  }
  const spanMs = before.look.spanMs + spanUs / 1e3;
  const target = before.look.target + (room.target * spanUs) / 1e3;
  const podsLeave = before.look.podsLeave + (room.podsLeave * spanUs) / 1e3;
  if (spanMs < LOOK_MS) return { jobEnd: { ...before, look: { spanMs, target, podsLeave } }, offer };
  const fresh = restartOffer(offer, { target: target / spanMs, podsLeave: podsLeave / spanMs }, atMs, terms);
  const restartedAtMs = fresh === offer ? before.restartedAtMs : atMs;
  return { jobEnd: { ...before, look: null, restartedAtMs }, offer: fresh };
}
