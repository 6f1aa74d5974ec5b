import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Runner } from '../../../../dist/daemon/control/runner.js';
import { fault } from '../../../../dist/model/errors.js';

const POLICY = {
  initial: { sum: 0 },
  step: ({ sum }, { value }) => ({ state: { sum: sum + value }, events: [] }),
  decisionOf: ({ state }) => ({ limit: state.sum }),
  abandon: () => [{ type: 'pressure_ended' }],
};

/** A resource whose limit is the sum of its samples. `tick` takes each stream's sample, or an error to throw. */
function runnerOf({ resource = {}, driver = {} } = {}) {
  const seen = { written: [], recorded: [], events: [] };
  let next;
  let atMs = 0;
  const whole = {
    sample() {
      if (next instanceof Error) throw next;
      return new Map(Object.entries(next).map(([id, value]) => [id, { sample: { atMs, value }, isInForce: true }]));
    },
    apply: (streams) => seen.written.push([...streams.values()].map(({ step }) => step.state.sum)),
    failSafe: () => seen.written.push('lifted'),
    ...driver,
  };
  const hooks = { emit: ({ type }) => seen.events.push(type), record: (step) => seen.recorded.push(step) };
  const runner = new Runner({ name: 'disk', policy: POLICY, lossesIn: () => [], ...resource }, whole, {}, hooks);
  const tick = (samples) => {
    next = samples;
    atMs += 100;
    runner.tick(atMs, { mode: 'enforce' }, {});
  };
  return { runner, tick, ...seen };
}

test('each stream has its own state, and what is recorded is what is written', () => {
  const { tick, written, recorded, events } = runnerOf();
  tick({ a: 1, b: 10 });
  tick({ a: 2, b: 20 });
  assert.deepEqual(written.flat(), [1, 10, 3, 30]);
  assert.deepEqual(
    recorded.map(({ decision }) => decision.limit),
    written.flat(),
  );
  tick({ b: 1 });
  assert.deepEqual([written.at(-1), events], [[31], ['pressure_ended']]);
});

test('a pod’s losses add up over its streams until they are taken, and a step that stands counts once', () => {
  const lossesIn = ({ value }, _, spanMs) => [['/pod', (value * spanMs) / 100]];
  const { runner, tick } = runnerOf({ resource: { lossesIn } });
  tick({ a: 0, b: 0 });
  tick({ a: 1, b: 2 });
  runner.driver.sample = () => undefined;
  tick();
  assert.deepEqual([runner.takeLosses(), runner.takeLosses()], [[['/pod', 3]], []]);
});

test('a fuller sample replaces the first, in the plan and in the record', () => {
  const { tick, written, recorded } = runnerOf({ driver: { resample: () => ({ atMs: 100, value: 7 }) } });
  tick({ a: 1 });
  assert.deepEqual([written, recorded.map(({ sample }) => sample.value)], [[[7]], [7]]);
});

test('a fault lifts the limit, ends the episode and is told once, until a tick succeeds', () => {
  const { runner, tick, written, events } = runnerOf();
  tick({ a: 1 });
  tick(new Error('unreadable'));
  tick(new Error('unreadable'));
  assert.deepEqual([runner.failure, events], ['unreadable', ['sample_failed', 'pressure_ended']]);
  tick({ a: 5 });
  assert.deepEqual([runner.failure, written], [null, [[1], 'lifted', 'lifted', [5]]]);
});

test('a cgroup that has gone is a failure only if that happens twice in a row', () => {
  const { runner, tick } = runnerOf();
  tick(fault('ENOENT', 'gone'));
  assert.equal(runner.failure, null);
  tick(fault('ENOENT', 'gone'));
  assert.equal(runner.failure, 'gone');
});

test('a fault that the resource calls fatal is thrown on', () => {
  assert.throws(() => runnerOf({ resource: { isFatal: () => true } }).tick(new Error('broken')), /broken/);
});

test('a topology that could not be opened is tried again, and then no more', () => {
  const tries = [];
  const setTopology = (topology) => assert.ok(tries.push(topology) > 1, 'no descriptors');
  const { runner, tick } = runnerOf({ driver: { setTopology } });
  runner.setTopology('new', 0);
  assert.equal(runner.failure, 'no descriptors');
  tick({ a: 1 });
  tick({ a: 1 });
  assert.deepEqual([runner.failure, tries], [null, ['new', 'new']]);
});

test('it rests while the driver sees no change, but not after news, a fault, or when told not to', () => {
  const driver = { isUnchanged: () => true, setTopology() {} };
  const { runner, tick } = runnerOf({ driver });
  const steps = (mayRest) => runner.tick(1000, { mode: 'enforce' }, {}, mayRest);
  tick({});
  assert.deepEqual([steps(true), steps(false), steps(true)], [false, true, false]);
  runner.setTopology({}, 1000);
  assert.deepEqual([steps(true), steps(true)], [true, false]);
});
