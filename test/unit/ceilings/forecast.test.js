import assert from 'node:assert/strict';
import { test } from 'node:test';
import { addPoint, forecastOf, seriesOf } from '../../../dist/ceilings/policy/forecast.js';
import { forecastErrors, generate, timedJob, USE_TRACES, untimedJob } from '../../rigs/models/use-traces.js';

const forecastFrom = (points) => forecastOf(seriesOf(points));
const pulses = (period, length) => Array.from({ length }, (_, index) => (index % period < 6 ? 2 : 0));

test('with no history there is no forecast, and with little it is the present', () => {
  assert.equal(forecastFrom([]), null);
  assert.deepEqual(forecastFrom([1, 5, 2]), { value: 2, method: 'the same as now', error: null, sameAsNowError: null });
});

test('a steady climb is carried on', () => {
  const { value, method } = forecastFrom(Array.from({ length: 100 }, (_, index) => index));
  assert.deepEqual([value, method], [102.5, 'the trend of the last minute']);
});

for (const name of Object.keys(USE_TRACES)) {
  const isPredictable = !name.includes('random');
  test(`for ${name} it ${isPredictable ? 'beats' : 'keeps up with'} "the same as now"`, () => {
    const { forecast, sameAsNow } = forecastErrors(generate(USE_TRACES[name], 1, 720));
    assert.ok(forecast < (isPredictable ? 0.8 : 1.1) * sameAsNow, `${forecast} against ${sameAsNow}`);
  });
}

test('every period from 35 s to 10 minutes is found, and not a multiple of it', () => {
  for (let period = 7; period <= 120; period++) {
    const { value, method } = forecastFrom(
      pulses(period, 3 * Math.max(period, 12) - ((3 * Math.max(period, 12)) % period)),
    );
    const [, count, unit] =
      /^the same as (a|\d+) (s|minutes?) ago$/.exec(method) ?? assert.fail(`${period}: ${method}`);
    assert.deepEqual([value, (count === 'a' ? 1 : count) * (unit === 's' ? 1 : 60)], [2, 5 * period]);
  }
});

test('a period is named in minutes where they are whole', () => {
  assert.deepEqual(
    [12, 18, 84].map((period) => forecastFrom(pulses(period, 240)).method),
    ['the same as a minute ago', 'the same as 90 s ago', 'the same as 7 minutes ago'],
  );
});

for (const periodSeconds of [23, 47, 90, 200, 333, 420, 598]) {
  test(`a job each ${periodSeconds} s is foretold with under half the error of "the same as now"`, () => {
    const { forecast, sameAsNow } = forecastErrors(generate(timedJob(periodSeconds), 1, 1440));
    assert.ok(forecast < 0.5 * sameAsNow, `${forecast} against ${sameAsNow}`);
  });
}

test('no period is found in noise', () => {
  let series = seriesOf([]);
  for (const [index, point] of generate(USE_TRACES['noisy services'], 1, 1440).entries()) {
    series = addPoint(series, point);
    assert.doesNotMatch(forecastOf(series).method, /ago$/, `point ${index}`);
  }
});

test('for one job that is begun at random, it keeps up with "the same as now"', () => {
  const { forecast, sameAsNow } = forecastErrors(generate(untimedJob, 1, 7200));
  assert.ok(forecast < 1.1 * sameAsNow, `${forecast} against ${sameAsNow}`);
});

test('a job that has stopped is not expected again, and a new period takes over', () => {
  assert.equal(forecastFrom([...pulses(18, 360), ...new Array(18).fill(0)]).value, 0);
  assert.equal(forecastFrom([...pulses(18, 360), ...pulses(31, 240)]).method, 'the same as 155 s ago');
});

test('with its points and sums, a series goes on as if it had never stopped', () => {
  for (const length of [3, 7, 20, 500]) {
    const trace = generate(timedJob(200), 1, length + 10);
    const { history, sums } = seriesOf(trace.slice(0, length));
    const resumed = trace.slice(length).reduce(addPoint, seriesOf(history.points, sums));
    assert.deepEqual([forecastOf(resumed), resumed.sums], [forecastFrom(trace), seriesOf(trace).sums]);
  }
});

test('sums of another shape are worked out again', () => {
  const points = pulses(12, 120);
  assert.deepEqual(seriesOf(points, { errors: [1], periodErrors: [0], weight: 1 }), seriesOf(points));
});
