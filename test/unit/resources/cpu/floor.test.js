// The floor as a guarantee, and what YARN gets beside host services.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { floorPeriodUs, keepAliveCores } from '../../../../dist/resources/cpu/policy/floor.js';
import {
  leftCoresOf,
  NO_HOST_CONTENTION,
  updateHostContention,
} from '../../../../dist/resources/cpu/policy/host-load.js';
import { INITIAL_CPU_STATE, stepCpu } from '../../../../dist/resources/cpu/policy/step.js';
import { DEFAULTS } from '../../../rigs/models/simulation.js';
import { between, check } from '../../properties.js';
import { CpuNode, meanOf } from './model-cpu.js';

const percent = (min, max) => fc.noBias(between(min, max)).map((value) => value / 100);
const nodes = fc.record({ nodeCores: fc.constantFrom(2, 16, 256), floor: percent(1, 20), hasPsi: fc.boolean() });
const load = fc.oneof(percent(0, 120), fc.constantFrom(0, 1));
const histories = fc.array(fc.record({ forMs: between(100, 6000), pods: load, host: load }), { minLength: 1 });
const isRaised = ({ cpu }) => cpu.floor.isRaised;
const assertNear = (value, expected, slack) =>
  assert.ok(Math.abs(value - expected) <= slack, `${value}, not ${expected}`);

function runBacklog(options, history) {
  const [node, { nodeCores }] = [new CpuNode(options), options];
  const steps = history.flatMap(({ forMs, pods, host }) =>
    node.run(forMs, { pods: pods * nodeCores, host: host * nodeCores, yarn: nodeCores }),
  );
  return { node, steps };
}

test('whoever takes the CPU, YARN with work gets its floor, and never goes two seconds without', () => {
  check(
    fc.property(nodes, histories, (options, history) => {
      const { steps } = runBacklog(options, [...history, { ...history.at(-1), forMs: 30_000 }]);
      const floorCores = options.floor * options.nodeCores;
      assert.ok(meanOf(steps.slice(-400), 'yarn') >= 0.9 * floorCores, String(meanOf(steps.slice(-400), 'yarn')));
      let fedAtMs = 0;
      for (const { atMs, yarn } of steps) {
        if (yarn >= floorCores / 2) fedAtMs = atMs;
        assert.ok(atMs - fedAtMs < 2000, `nothing since ${fedAtMs} ms`);
      }
    }),
    100,
  );
});

test('pods that want the whole node lose the floor and no more', () => {
  check(
    fc.property(nodes, histories, (options, history) => {
      const { node } = runBacklog(options, history);
      const steps = node.run(20_000, { pods: options.nodeCores, host: 0 });
      for (const { pods } of steps) assert.ok(pods >= (1 - options.floor) * options.nodeCores - 1e-9);
    }),
    30,
  );
});

test('where the idle class yields the floor, or YARN has no work, it is never raised', () => {
  for (const hasPsi of [true, false]) {
    for (const wants of [
      { pods: 3.8, yarn: 4 },
      { pods: 4, yarn: 0 },
    ]) {
      assert.deepEqual(new CpuNode({ hasPsi }).run(60_000, wants).filter(isRaised), []);
    }
  }
});

test('a pod’s bursts of under a second cost it nothing', () => {
  const node = new CpuNode();
  const cycle = () => [...node.run(600, { pods: 0, yarn: 4 }), ...node.run(900, { pods: 4 })];
  assert.deepEqual(Array.from({ length: 20 }, cycle).flat().filter(isRaised), []);
});

test('the floor’s quota is gone within a second of the pods resting, and 5 s after YARN’s work ends', () => {
  for (const [wants, withinMs] of [
    [{ pods: 0 }, 1000],
    [{ yarn: 0 }, 5050],
  ]) {
    const node = new CpuNode();
    assert.ok(isRaised(node.run(10_000, { pods: 4, yarn: 4 }).at(-1)));
    node.run(withinMs, wants);
    assert.deepEqual(node.run(10_000).filter(isRaised), []);
  }
});

test('JVMs raise the floor to what keeps them alive, up to a bound that no job can move', () => {
  const coresFor = (jvms, nodeCores, hasStartingMaster = false) =>
    keepAliveCores({ jvms, hasStartingMaster }, nodeCores);
  assert.deepEqual([coresFor(0, 2), coresFor(4, 2), coresFor(4, 2, true)], [0, 0.04, 0.2]);
  assert.deepEqual([coresFor(1e6, 2), coresFor(1e6, 100, true), keepAliveCores(undefined, 2)], [0.25, 10, 0]);
  const steps = new CpuNode().run(10_000, { pods: 4, yarn: 4, jvms: 20 });
  assertNear(meanOf(steps.slice(-100), 'yarn'), 0.2, 1e-9);
});

test('JVMs do not raise the floor over an operator’s hold', () => {
  const ceilings = [{ name: 'hold', resource: 'cpu', size: { amount: 0.15 }, reason: 'held' }];
  const node = new CpuNode({ controlLimits: { ceilings, training: new Set(), tolerances: {} } });
  assert.equal(node.run(5000, { pods: 4, yarn: 4, jvms: 40 }).at(-1).cpu.floor.cores, 0.15);
});

test('the floor’s period gives each CPU three slices, but is from 0.1 to 0.5 s', () => {
  assert.deepEqual(
    [0.02, 0.12, 1].map((cores) => floorPeriodUs(cores, 2)),
    [500_000, 250_000, 100_000],
  );
});

test('a host service that takes all that the pods leave has to share it after 5 s, until it ends', () => {
  const node = new CpuNode();
  assert.ok(node.run(4500, { pods: 1, host: 4, yarn: 4 }).every(({ cpu }) => cpu.lowPriority));
  node.run(2000);
  for (const { yarn } of node.run(120_000)) assertNear(yarn, 1.5, 1e-9);
  assert.equal(node.run(7000, { host: 0 }).at(-1).cpu.lowPriority, true);
});

test('a host’s short jobs, and small steady ones, leave the pods their standing protection', () => {
  const node = new CpuNode();
  const cycle = () => [...node.run(3000, { host: 4, yarn: 4 }), ...node.run(5000, { host: 0 })];
  const steps = [...Array.from({ length: 10 }, cycle).flat(), ...node.run(60_000, { pods: 3.5, host: 0.4 })];
  assert.ok(steps.every(({ cpu }) => cpu.lowPriority));
});

test('YARN’s own weight is taken back at once when pods want everything, and is not tried again for a minute', () => {
  const usage = { nodeCores: 4, podsCores: 1, yarnCores: 0 };
  let state = NO_HOST_CONTENTION;
  const isOnAt = (second) => {
    const sample = { atMs: second * 1e3, spanUs: 1e6, nodeCores: 4 };
    state = updateHostContention(state, sample, { usage, isWaiting: true, podsWantAll: second === 10 });
    return state.isOn;
  };
  const seconds = Array.from({ length: 76 }, (_, second) => second);
  assert.deepEqual(seconds.filter(isOnAt), [4, 5, 6, 7, 8, 9, 74, 75]);
});

test('host services lower the offer as pods do, but by no more than half of what the pods leave', () => {
  const offerBeside = (wants) => new CpuNode().run(60_000, { yarn: 4, ...wants }).at(-1).offerShare;
  assertNear(offerBeside({ host: 1 }), offerBeside({ pods: 1 }), 1e-9);
  assertNear(offerBeside({ host: 1 }), 0.75, 0.07);
  assertNear(offerBeside({ pods: 2, host: 4 }), 0.25, 0.07);
});

test('the NodeManager’s cgroup is not the host’s, and an unknown figure is not taken for zero', () => {
  const leftWith = (usage, isContended = false) => leftCoresOf({ usage, spanUs: 1, nodeCores: 8 }, isContended);
  const usage = { podsUs: 2, yarnUs: 1, nodeUs: 5 };
  assert.deepEqual(
    [0, 2, undefined].map((nodeManagerUs) => leftWith({ ...usage, nodeManagerUs })),
    [4, 6, 6],
  );
  assert.deepEqual([leftWith(usage, true), leftWith({ ...usage, podsUs: undefined })], [4, undefined]);
});

test('a backup does not keep YARN at the floor after a pod’s burst, nor outrank it on a large node', () => {
  for (const [pods, host] of [
    [20, 128],
    [112, 16],
  ]) {
    const node = new CpuNode({ nodeCores: 128 });
    node.run(30_000, { pods, host, yarn: 128 });
    assert.ok(node.run(3000, { pods: 128 }).some(isRaised));
    assertNear(meanOf(node.run(30_000, { pods }).slice(-200), 'yarn'), (128 - pods) / 2, 0.01);
  }
});

/** YARN's last limit where it, a backup and a pod that gains a thread each second all have the same weight. */
function limitBesideGrowingPod(nodeCores, mostThreads) {
  const spanUs = 50_000;
  let step = { state: INITIAL_CPU_STATE };
  for (let atMs = 50; atMs <= 20_000 + 1000 * mostThreads; atMs += 50) {
    const threads = Math.max(0, Math.min(mostThreads, Math.floor((atMs - 10_000) / 1000)));
    const { lowPriority, limitCores, raisedToCores } = step.plan?.settings ?? {};
    const fairCores = Math.max(nodeCores / 3, (nodeCores - threads) / 2);
    const yarn = raisedToCores ?? (lowPriority ? 0 : Math.min(limitCores ?? nodeCores, fairCores));
    const run = Math.min(threads, (nodeCores - yarn) / 2);
    const behindYarnUs = Math.min(threads - run, yarn) * spanUs;
    const usage = { podsUs: run * spanUs, yarnUs: yarn * spanUs, nodeUs: nodeCores * spanUs, nodeManagerUs: 0 };
    const pods = [{ pod: '/pod', spanUs, runUs: run * spanUs, waitUs: behindYarnUs, behindYarnUs, runnable: threads }];
    const sample = { atMs, spanUs, nodeCores, usage, yarnStall: 1, pods };
    step = stepCpu(step.state, sample, { ...DEFAULTS, prevent: true }, true);
  }
  return step.plan.settings.limitCores;
}

test('what a harmed pod loses to a backup counts as its demand, so that YARN does not take half of it', () => {
  for (const nodeCores of [8, 128]) {
    assert.equal(limitBesideGrowingPod(nodeCores, nodeCores), DEFAULTS.floor * nodeCores);
    const limitCores = limitBesideGrowingPod(nodeCores, 0.75 * nodeCores);
    assert.ok(limitCores > DEFAULTS.floor * nodeCores && limitCores <= nodeCores / 8, String(limitCores));
  }
});

test('idle CPUs that YARN may not use do not cost it the floor', () => {
  const node = Object.assign(new CpuNode({ nodeCores: 128 }), { barredCores: 4 });
  assert.ok(meanOf(node.run(120_000, { pods: 124, yarn: 128 }), 'yarn') >= 0.9 * 0.03 * 128);
});
