import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { shareLimit } from '../../../../dist/resources/cpu/policy/container-shares.js';
import { updateLimit } from '../../../../dist/resources/cpu/policy/limit.js';
import { bursts, DEFAULTS, largeNode, simulate, tally } from '../../../rigs/models/simulation.js';

const run = (options) => [...simulate(options)];
const eventsOf = (steps, type) =>
  steps.flatMap(({ atMs, events }) =>
    events.filter((event) => event.type === type).map((event) => ({ atMs, ...event })),
  );
const between = (fromMs, toMs, cores) => (atMs) => (atMs >= fromMs && atMs < toMs ? cores : 0);
const byPsi = (sample) => ({ ...sample, behindOthersUs: sample.waitUs });

test('pods that want every core get the floor in one step, and it is lifted in one', () => {
  const changes = eventsOf(run({ pods: [between(1000, 9000, 2)], forMs: 12_000 }), 'limit_changed');
  assert.deepEqual(
    changes.map(({ atMs, toCores }) => [atMs, toCores]),
    [
      [1020, 0.06],
      [9040, null],
    ],
  );
});

test('a limit that is just above the floor still comes down to it', () => {
  const limit = { cores: 0.16, changedAtMs: 0 };
  const node = { nodeCores: 2, capacityCores: 2, floorCores: 0.1, sudden: { begunCores: 0, endedCores: 0 } };
  assert.equal(updateLimit(limit, { ...node, atMs: 500, cores: 0.1 }).cores, 0.1);
  assert.equal(updateLimit(limit, { ...node, atMs: 500, cores: 0.2 }), limit);
});

test('a pod that wants a little costs YARN a little', () => {
  const steps = run({ pods: [() => 0.2], collisions: () => 1, forMs: 10_000 }).slice(50);
  assert.ok(steps.some(({ limit }) => limit !== null));
  assert.ok(Math.min(...steps.map(({ limit }) => limit ?? 2)) > 1.4);
});

test('a pod that short bursts does not make the limit flap', () => {
  const steps = run({ pods: [bursts(2, 20, 120)], forMs: 30_000 });
  assert.ok(eventsOf(steps, 'limit_changed').length < 20);
  assert.ok(tally(steps, 2).yarnKeeps > 0.7);
});

test('a light pod’s limit is lifted on trial ever less often, and within 1 s once the pod rests', () => {
  const steps = run({ pods: [between(0, 40_000, 0.03), between(0, 40_000, 0.5)], nodeCores: 1, forMs: 41_000 });
  const lifts = eventsOf(steps, 'limit_changed').filter(({ toCores }) => toCores === null);
  assert.ok(lifts.length > 2 && lifts.length < 10, `${lifts.length} lifts`);
  assert.equal(steps.at(-1).limit, null);
});

test('a load that wobbles around a tenth of the node does not make the offer flap', () => {
  const steps = run({ pods: [(atMs) => 0.15 + bursts(0.06, 10_000, 20_000)(atMs)], forMs: 120_000, stepMs: 100 });
  assert.ok(eventsOf(steps, 'offer_changed').length <= 2);
});

test('a trainer that pauses only briefly keeps its limit through the pauses', () => {
  const steps = run({ pods: [bursts(2, 300, 380)], forMs: 30_000 });
  assert.ok(eventsOf(steps, 'limit_changed').length < 8);
});

test('a pod that has flickered is still believed at once when it wants more', () => {
  const pod = (atMs) => (atMs >= 5000 ? 8 : bursts(1, 20, 200)(atMs));
  const steps = run({ pods: [pod], nodeCores: 8, collisions: () => 1, forMs: 5020 });
  assert.equal(steps.at(-1).limit, 0.24);
});

test('waiting that the pod’s own quota explains is no verdict', () => {
  const options = { pods: [() => 2], forMs: 2000 };
  assert.equal(run({ ...options, sensed: byPsi }).at(-1).limit, 0.06);
  const steps = run({ ...options, sensed: (sample) => ({ ...byPsi(sample), selfThrottled: true }) });
  assert.deepEqual(eventsOf(steps, 'pressure_started'), []);
});

test('when limiting YARN does not help, YARN is let go, for longer each time', () => {
  // Two pods that share one CPU, as PSI sees them.
  const sensed = (sample) => byPsi({ ...sample, waitUs: sample.runUs });
  const steps = run({ pods: [() => 0.5, () => 0.5], nodeCores: 4, sensed, forMs: 60_000 });
  const excuses = eventsOf(steps, 'pod_excused').filter(({ pod }) => pod.endsWith('0'));
  assert.deepEqual(
    excuses.map(({ forMs }) => forMs),
    [5000, 10_000, 20_000, 40_000],
  );
  assert.ok(steps.filter(({ limit }) => limit === null).length > 0.8 * steps.length);
});

test('a lasting load lowers the offer within 5 s, and the offer comes back more slowly', () => {
  for (const cores of [0.4, 1, 2]) {
    const steps = run({ pods: [between(5000, 20_000, cores)], forMs: 60_000 });
    const [first, fall, ...rest] = eventsOf(steps, 'offer_changed');
    assert.equal(first.toShare, 1);
    assert.ok(fall.atMs <= 10_000 && Math.abs(fall.toShare - Math.max(0.03, 1 - cores / 2)) < 0.1);
    // A fall that began within the mean's window may need a second step to reach the floor.
    const rises = rest.filter(({ fromShare, toShare }) => toShare > fromShare);
    assert.ok(rises[0].atMs >= 25_000 && rest.length - rises.length <= 1);
    assert.equal(rest.at(-1).toShare, 1);
  }
});

test('a bursty trainer changes the offer at most a few times a minute, whatever its rhythm', () => {
  for (const everyMs of [700, 1000, 1300, 2000]) {
    const changes = eventsOf(run({ pods: [bursts(2, 0.4 * everyMs, everyMs)], forMs: 120_000 }), 'offer_changed');
    assert.ok(changes.length <= 4, `${changes.length} changes for ${everyMs} ms`);
  }
});

test('among 250 pods one is always harmed, and YARN still keeps most of what is idle', () => {
  const { yarnKeeps, podsGet, underPressure } = tally(simulate({ ...largeNode(1), forMs: 20_000 }), 96);
  assert.ok(
    underPressure > 0.9 && yarnKeeps >= 0.85 && podsGet > 0.97,
    JSON.stringify({ yarnKeeps, podsGet, underPressure }),
  );
});

test('after any history the floors have held, and the limit is gone within 1 s of there being room', () => {
  const phase = fc.record({
    cores: fc.double({ min: 0, max: 6, noNaN: true }),
    forMs: fc.integer({ min: 20, max: 600 }),
  });
  const history = fc.array(fc.array(phase, { maxLength: 20 }), { minLength: 1, maxLength: 3 });
  const property = fc.property(history, fc.boolean(), fc.boolean(), (pods, prevent, usesPsi) => {
    const wants = pods.map((phases) => phases.flatMap(({ cores, forMs }) => Array(Math.ceil(forMs / 20)).fill(cores)));
    const quietMs = 20 * Math.max(...wants.map((want) => want.length));
    const steps = run({
      pods: wants.map((want) => (atMs) => want[atMs / 20] ?? 0),
      nodeCores: 4,
      forMs: quietMs + 1000,
      settings: { ...DEFAULTS, prevent },
      collisions: () => 0.3,
      sensed: usesPsi ? byPsi : undefined,
    });
    for (const { limit, plan } of steps) {
      assert.ok(limit === null || (limit >= 0.12 && limit <= 4));
      assert.ok(plan.offerShare === null || (plan.offerShare >= 0.03 && plan.offerShare <= 1));
    }
    assert.equal(steps.at(-1).limit, null);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('containers share a limit by their own quotas, and none gains by it', () => {
  const busy = (...cores) => cores.map((ownCores) => ({ ownCores, isResting: false }));
  assert.deepEqual(shareLimit(2, busy(0.5, 1.5, Infinity)), [0.25, 0.75, 1]);
  assert.deepEqual(shareLimit(4, busy(1, 2)), [1, 2]);
  assert.deepEqual(shareLimit(4, busy(Infinity)), [4]);
});

const steered = (controlLimits, tolerance) => ({
  ...DEFAULTS,
  controlLimits: {
    ceilings: [],
    training: new Set(),
    tolerances: { online: { cpu: 0.05, forMs: 0, ...tolerance } },
    ...controlLimits,
  },
});

test('harm must last for the pod’s tolerance time, and a pause starts that afresh', () => {
  const pods = [(atMs) => between(1000, 2500, 2)(atMs) + between(5000, 9000, 2)(atMs)];
  const starts = eventsOf(run({ pods, forMs: 10_000, settings: steered({}, { forMs: 2000 }) }), 'pressure_started');
  assert.deepEqual(
    starts.map(({ atMs }) => atMs),
    [7020],
  );
});

test('a planned ceiling is followed exactly, however small the step, and pressure goes beneath it', () => {
  const ceilings = [{ name: 'share', resource: 'cpu', size: { fraction: 0.98 } }];
  const steps = run({ pods: [between(4000, 5000, 2)], forMs: 6000, settings: steered({ ceilings }) });
  assert.deepEqual(
    eventsOf(steps, 'limit_changed').map(({ toCores, ceiling }) => `${toCores} ${ceiling.name}`),
    ['1.96 share', '0.06 pressure', '1.96 share'],
  );
  assert.equal(eventsOf(steps, 'offer_changed')[0].toShare, 0.98);
});

test('the offer is the lesser of what the pods leave and what they are forecast to', () => {
  const offerAt = (forecastPodsCores) => {
    const settings = { ...steered({ forecastPodsCores }), tolerance: 1 };
    settings.controlLimits.tolerances.online.cpu = 1;
    return run({ pods: [bursts(1, 500, 1000)], forMs: 4000, settings })
      .at(-1)
      .plan.offerShare.toFixed(2);
  };
  assert.deepEqual([null, 0.5, 1.5].map(offerAt), ['0.75', '0.75', '0.25']);
});
