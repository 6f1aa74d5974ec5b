import type { Forecast } from '../../model/ceilings.js';
import { DECAY, extend, type History, HORIZON, historyOf, meanOfLast, withLast } from './history.js';
import { bestPeriod, NO_PERIOD_ERRORS, type PeriodErrors, scorePeriods } from './period.js';

// A method is judged on at least a minute of its past forecasts.
const LEAST_TRIALS = 12;
// A method must win clearly, or noise would choose it.
const TO_BEAT = 0.9;
// The best of a hundred periods wins by chance far more often than the best of four methods, so it must win by more.
const PERIOD_TO_BEAT = 0.75;
export const SAME_AS_NOW = 'the same as now';

/** Foretells the mean of the next 30 s. */
type Method = (history: History) => number;

const sameAsNow: Method = ({ points }) => meanOfLast(points, 1);

const recentMean =
  (halfMinutes: number): Method =>
  ({ means }) =>
    meanOfLast(means, halfMinutes, HORIZON);

/** The last half minute, moved on by its change from the one before. */
const trend: Method = (history) => {
  const { means } = history;
  if (means.length < 2 * HORIZON) return sameAsNow(history);
  return Math.max(0, 2 * (means.at(-1) ?? 0) - (means.at(-1 - HORIZON) ?? 0));
};

const METHODS: { name: string; method: Method }[] = [
  { name: SAME_AS_NOW, method: sameAsNow },
  { name: 'the mean of the last 30 s', method: recentMean(1) },
  { name: 'the mean of the last 2 minutes', method: recentMean(4) },
  { name: 'the mean of the last 10 minutes', method: recentMean(20) },
  { name: 'the trend of the last minute', method: trend },
];

/** The running sums of how each method and each period has erred. */
export interface Sums {
  errors: readonly number[];
  periodErrors: PeriodErrors;
  /** What an error of 1 at every trial would have summed to. */
  weight: number;
}

export interface Series {
  history: History;
  /** What each method foretold at each point of the last 30 s, which cannot be judged yet. */
  guesses: readonly (readonly number[])[];
  sums: Sums;
}

const NO_SUMS: Sums = { errors: METHODS.map(() => 0), periodErrors: NO_PERIOD_ERRORS, weight: 0 };

/** Adds a point, and scores the forecasts whose 30 s it completes. */
export function addPoint(before: Series, point: number): Series {
  const history = extend(before.history, point);
  const latest = METHODS.map(({ method }) => method(history));
  const guesses = withLast(before.guesses, latest, HORIZON);
  if (before.guesses.length < HORIZON) return { ...before, history, guesses };

  const truth = history.means.at(-1) ?? 0;
  const misses = (before.guesses[0] ?? []).map((guess) => Math.abs(guess - truth));
  const sums = {
    errors: before.sums.errors.map((sum, index) => DECAY * sum + (misses[index] ?? 0)),
    periodErrors: scorePeriods(before.sums.periodErrors, history, misses[0] ?? 0),
    weight: DECAY * before.sums.weight + 1,
  };
  return { history, guesses, sums };
}

const fits = ({ errors, periodErrors, weight }: Sums): boolean =>
  errors.length === METHODS.length && periodErrors.length === NO_PERIOD_ERRORS.length && weight > 0;

/** Without the sums that went with the points, it scores every point again, which takes milliseconds. */
export function seriesOf(points: readonly number[], sums?: Sums): Series {
  if (!sums || !fits(sums)) return points.reduce(addPoint, { history: historyOf([]), guesses: [], sums: NO_SUMS });
  return points.slice(-HORIZON).reduce(addPoint, { history: historyOf(points.slice(0, -HORIZON)), guesses: [], sums });
}

/** Uses the method or the period that has erred least of late. */
export function forecastOf({ history, guesses, sums }: Series): Forecast | null {
  const latest = guesses.at(-1);
  if (!latest) return null;
  if (history.points.length < HORIZON + LEAST_TRIALS) {
    return { value: sameAsNow(history), method: SAME_AS_NOW, error: null, sameAsNowError: null };
  }
  const { errors, periodErrors, weight } = sums;
  const sameAsNowSum = errors[0] ?? 0;
  const leastSum = Math.min(...errors);
  const index = leastSum < TO_BEAT * sameAsNowSum ? errors.indexOf(leastSum) : 0;
  const { value, method, errorSum } = bestPeriod(periodErrors, history, PERIOD_TO_BEAT * leastSum) ?? {
    value: latest[index] ?? 0,
    method: METHODS[index]?.name ?? SAME_AS_NOW,
    errorSum: errors[index] ?? 0,
  };
  return { value, method, error: errorSum / weight, sameAsNowError: sameAsNowSum / weight };
}
