import type { Admission } from '../model/memory.js';

// The RM books what containers ask for, not what they use, so the same offer would bring the same shortage back.
// The node stays as small as it has become, for twice as long each time that the shortage soon returns.
const HOLD_MS = { first: 15_000, most: 300_000 };
const SOON_MS = 120_000;

export interface AdmissionHold {
  untilMs: number;
  forMs: number;
  podsBytes: number;
}

export interface AdmissionInput {
  atMs: number;
  isShort: boolean;
  podsBytes: number;
  /** When the pods give back this much, the hold ends. */
  reliefBytes: number;
}

export function followAdmission(
  before: AdmissionHold | null,
  { atMs, isShort, podsBytes, reliefBytes }: AdmissionInput,
): { hold: AdmissionHold | null; admission: Admission } {
  if (isShort) {
    const sinceEndMs = before ? atMs - before.untilMs : SOON_MS;
    const factor = sinceEndMs < 0 ? 1 : 2;
    const forMs = before && sinceEndMs < SOON_MS ? Math.min(HOLD_MS.most, before.forMs * factor) : HOLD_MS.first;
    return { hold: { untilMs: atMs + forMs, forMs, podsBytes }, admission: 'closed' };
  }
  if (!before || podsBytes < before.podsBytes - reliefBytes) return { hold: null, admission: 'open' };
  const hold = { ...before, podsBytes: Math.max(before.podsBytes, podsBytes) };
  return { hold, admission: atMs < hold.untilMs ? 'held' : 'open' };
}
