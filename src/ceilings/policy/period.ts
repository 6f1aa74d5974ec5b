// Finds a load's period, by scoring "the same as so long ago" for every whole number of points. A period that is
// shorter than the horizon, or falls between two points, is found by a multiple of it or by the nearest point.
import { DECAY, HISTORY_POINTS, type History, HORIZON, POINT_MS } from './history.js';

const LONGEST = HISTORY_POINTS / 2;
// Every multiple of a period fits about as well, and the shortest follows a change of load soonest.
const TO_BEAT_SHORTER = 0.9;

/** The sum of each period's errors. The first is for a period of `HORIZON` points. */
export type PeriodErrors = readonly number[];
export const NO_PERIOD_ERRORS: PeriodErrors = new Array<number>(LONGEST - HORIZON + 1).fill(0);

/** Scores each period on the last 30 s. One that reaches back beyond the history errs as "the same as now" did. */
export function scorePeriods(before: PeriodErrors, { means }: History, sameAsNowError: number): PeriodErrors {
  const errors = before.slice();
  const truth = means[means.length - 1] ?? 0;
  for (let index = 0, at = means.length - 1 - HORIZON; index < errors.length; index++, at--) {
    const miss = at < HORIZON - 1 ? sameAsNowError : (means[at] ?? 0) - truth;
    errors[index] = DECAY * (errors[index] ?? 0) + (miss < 0 ? -miss : miss);
  }
  return errors;
}

function nameOf(points: number): string {
  const seconds = (points * POINT_MS) / 1000;
  if (seconds === 60) return 'the same as a minute ago';
  return `the same as ${seconds % 60 === 0 ? `${seconds / 60} minutes` : `${seconds} s`} ago`;
}

/** What the best period foretells, if the sum of its errors is under `limit`. */
export function bestPeriod(
  errors: PeriodErrors,
  { means }: History,
  limit: number,
): { value: number; method: string; errorSum: number } | null {
  let best = -1;
  for (let index = 0, toBeat = limit; index < errors.length; index++) {
    const errorSum = errors[index] ?? 0;
    // The neighbour of the best so far is the same period, found more exactly, so it needs no margin.
    if (errorSum < toBeat || (best >= 0 && best === index - 1 && errorSum < (errors[best] ?? 0))) {
      best = index;
      toBeat = TO_BEAT_SHORTER * errorSum;
    }
  }
  if (best < 0) return null;
  return { value: means[means.length - 1 - best] ?? 0, method: nameOf(HORIZON + best), errorSum: errors[best] ?? 0 };
}
