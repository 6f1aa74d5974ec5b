// How well the pods' use is foretold, against "the same as now": on generated loads, and on the traces that are given.
import { basename } from 'node:path';
import { HORIZON, POINT_MS } from '../../../dist/ceilings/policy/history.js';
import { randomFrom } from '../../rigs/models/simulation.js';
import { forecastErrors, generate, timedJob, USE_TRACES, untimedJob } from '../../rigs/models/use-traces.js';
import { mean } from '../statistics.js';
import { percent } from '../text.js';
import { readArrivals, readUsage } from '../traces.js';

const RUNS = 20;
// Two hours.
const POINTS = 1440;
// In the first minute and a half no method is chosen, so a shorter trace could show nothing.
const LEAST_POINTS = 4 * HORIZON;

const between = (least, most, base) => (random) => timedJob(least + (most - least) * random(), base)(random);

const PERIODIC = {
  'a job with a period of 20 s to 2 minutes': between(20, 120),
  'a job with a period of 2 to 5 minutes': between(120, 300),
  'a job with a period of 5 to 10 minutes': between(300, 600),
};
const OTHERS = {
  'a job with a period of 10 to 20 minutes': between(600, 1200),
  'a job of 20 s to 10 minutes, over noisy services': between(20, 600, USE_TRACES['noisy services']),
  'a job of 20 s to 10 minutes, over a random walk': between(20, 600, USE_TRACES['a random walk']),
  'one job, begun at random': untimedJob,
  ...USE_TRACES,
};

function scoreOf(name, traces) {
  const runs = traces.map(forecastErrors);
  const [ours, plain] = ['forecast', 'sameAsNow'].map((key) => mean(runs.map((run) => run[key])));
  const use = mean(traces.map(mean));
  const worst = Math.max(...runs.map((run) => run.forecast / run.sameAsNow));
  // A series that never changes has no error to compare with.
  const ratios = [ours / plain, worst].map((ratio) => (Number.isFinite(ratio) ? ratio.toFixed(2) : '-'));
  return { ratio: ours / plain, row: [name, percent(ours / use || 0, 2), percent(plain / use || 0, 2), ...ratios] };
}

function generated(loads) {
  // Seeds that are neighbours would begin with nearly the same number, and so draw nearly the same period.
  const random = randomFrom(1);
  const seed = () => Math.floor(random() * 2 ** 31);
  return Object.entries(loads).map(([name, load]) => {
    const traces = Array.from({ length: RUNS }, () => generate(load, seed(), POINTS));
    return { name, ...scoreOf(name, traces) };
  });
}

function realRow(path, what, points) {
  if (points.length < LEAST_POINTS) {
    throw new Error(`${path}: gives ${points.length} points, and the forecast needs ${LEAST_POINTS} to be judged`);
  }
  return scoreOf(`${basename(path)}: ${what}`, [points]).row;
}

/** Use is taken to follow the count of requests. The last point is left out, as it is not whole. */
function arrivalRows(path) {
  const arrivalsMs = readArrivals(path);
  if (arrivalsMs.at(-1) > 60_000 * arrivalsMs.length) {
    throw new Error(`${path}: has under one request a minute. A time that is a plain number is read as seconds`);
  }
  const counts = new Array(Math.floor(arrivalsMs.at(-1) / POINT_MS) + 1).fill(0);
  for (const atMs of arrivalsMs) counts[Math.floor(atMs / POINT_MS)]++;
  return [realRow(path, 'requests in each 5 s', counts.slice(0, -1))];
}

/** A row stands for a point whatever its step, since points made up between rows would be easy to foretell. */
function usageRows(path) {
  const { stepMs, series } = readUsage(path);
  return series.map(({ name, values }) => realRow(path, `${name}, ${stepMs / 1000} s played as 5 s`, values));
}

export function forecast(judge, { arrivals, usage } = {}) {
  const leftOut = (what, flag) => [[`${what}: left out, with no ${flag}`, '-', '-', '-', '-']];
  const real = [
    ...(arrivals === undefined ? leftOut('real arrivals', '--arrivals') : arrivalRows(arrivals)),
    ...(usage === undefined ? leftOut('real use', '--usage') : usageRows(usage)),
  ];
  const [periodic, others] = [generated(PERIODIC), generated(OTHERS)];
  const judgeWorst = (what, scores, most) => {
    const worst = Math.max(...scores.map(({ ratio }) => ratio));
    judge(`The forecast's error against "the same as now", ${what}`, `≤ ${most}`, worst.toFixed(2), worst <= most);
  };
  judgeWorst('at periods up to 10 minutes', periodic, 0.8);
  judgeWorst('on the worst other generated load', others, 1.1);
  const head = ['Mean error, as a share of the mean use', 'Forecast', 'Same as now', 'Ratio', 'Worst run'];
  return { table: [head, ...[...periodic, ...others].map(({ row }) => row), ...real] };
}
