// Generated histories of what pods use, at one point in 5 s, and how well they are foretold.
import { addPoint, forecastOf, seriesOf } from '../../../dist/ceilings/policy/forecast.js';
import { HORIZON } from '../../../dist/ceilings/policy/history.js';
import { randomFrom } from './simulation.js';

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Each takes a generator of random numbers, and returns a function from seconds to cores. */
export const USE_TRACES = {
  'noisy services': (random) => () => 20 + 16 * random(),
  'a daily load, with noise': (random) => (s) => 30 + 15 * Math.sin(s / 600) + 6 * random(),
  'a job each minute': (random) => (s) => 10 + (s % 60 < 15 ? 30 : 0) + 2 * random(),
  'a job each 5 minutes': (random) => (s) => 10 + (s % 300 < 60 ? 30 : 0) + 2 * random(),
  'jobs that come and go at random': (random) => {
    let cores = 20;
    return () => {
      if (random() < 0.02) cores = 60 * random();
      return cores + random();
    };
  },
  'a random walk': (random) => {
    let cores = 30;
    return () => (cores = Math.max(0, cores + 2 * random() - 1));
  },
};

/** A job of 30 cores on a timer, over `base`. As in the daemon, a point is the mean of its 5 s. */
export const timedJob =
  (periodSeconds, base = (random) => () => 10 + 2 * random()) =>
  (random) => {
    const busySeconds = periodSeconds * (0.1 + 0.4 * random());
    const offsetSeconds = periodSeconds * random();
    const busyUntil = (s) => Math.floor(s / periodSeconds) * busySeconds + Math.min(s % periodSeconds, busySeconds);
    const baseAt = base(random);
    return (s) => baseAt(s) + (30 * (busyUntil(s + offsetSeconds + 5) - busyUntil(s + offsetSeconds))) / 5;
  };

/** The same job of 45 s, begun at random: any two runs look like a period. */
export const untimedJob = (random) => {
  let endSeconds = 0;
  return (s) => {
    if (s >= endSeconds && random() < 0.02) endSeconds = s + 45;
    return 10 + (s < endSeconds ? 30 : 0) + 2 * random();
  };
};

/** `load` is as in `USE_TRACES`. */
export function generate(load, seed, points) {
  const at = load(randomFrom(seed));
  return Array.from({ length: points }, (_, index) => at(5 * index));
}

/** Mean absolute errors. Each forecast sees only what came before it. */
export function forecastErrors(trace) {
  let series = seriesOf([]);
  const errors = trace.slice(0, -HORIZON).map((point, index) => {
    series = addPoint(series, point);
    const truth = mean(trace.slice(index + 1, index + 1 + HORIZON));
    return [forecastOf(series).value, point].map((guess) => Math.abs(guess - truth));
  });
  return { forecast: mean(errors.map(([error]) => error)), sameAsNow: mean(errors.map(([, error]) => error)) };
}
