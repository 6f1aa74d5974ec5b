import assert from 'node:assert/strict';
import { test } from 'node:test';
import { generateNode, LOSSES, runNode } from '../../../rigs/models/many-cpus.js';
import { simulate } from '../../../rigs/models/simulation.js';

const NODES = [128, 256].flatMap((cpus) =>
  [2, 64].flatMap((podCores) => [1, 2, 3].map((seed) => () => generateNode(cpus, podCores, seed))),
);
const SHORT = { forMs: 20_000 };

test('where its loss answers to the limit, a pod of any size is relieved in a second, and YARN keeps what is idle', () => {
  for (const node of NODES) {
    const run = runNode(node(), LOSSES['by the idle CPUs'], SHORT);
    assert.ok(
      run.backMs <= 1000 && run.meanLoss <= 0.05 && run.yarnKeeps >= 0.85,
      JSON.stringify({ ...node(), ...run }),
    );
  }
});

test('where YARN takes turns on every CPU, the quota goes as deep as it must, and whole cores cost YARN far less', () => {
  for (const node of NODES) {
    const [quota, cores] = [false, true].map((clearsCores) =>
      runNode(node(), LOSSES['by YARN’s turns'], { ...SHORT, clearsCores }),
    );
    const seen = JSON.stringify({ ...node(), quota, cores });
    assert.ok(quota.backMs <= 1000 && cores.backMs <= 1000, seen);
    assert.ok(quota.overShare < 0.1 && cores.meanLoss <= 0.05, seen);
    assert.ok(quota.yarnKeeps < 0.5 && cores.yarnKeeps > 0.8, seen);
  }
});

test('a limit that is only planned cannot have failed, so it is not deepened', () => {
  const node = generateNode(128, 2, 1);
  const { leastLimit } = runNode(node, LOSSES['by YARN’s turns'], { ...SHORT, isInForce: false });
  assert.ok(leastLimit > 128 - node.othersCores - 4, String(leastLimit));
});

test('the cut is given back once the harm has gone, although the pod runs on', () => {
  let steps = 0;
  const lossOf = (around) => (steps++ < 50 ? LOSSES['by YARN’s turns'](around) : 0);
  const { yarnKeeps, leastLimit } = runNode(generateNode(128, 2, 1), lossOf, { forMs: 120_000 });
  assert.ok(leastLimit < 64 && yarnKeeps > 0.9, JSON.stringify({ leastLimit, yarnKeeps }));
});

test('a light pod’s lasting harm asks for whole cores, and for no deeper quota', () => {
  const last = [...simulate({ pods: [() => 0.3], nodeCores: 128, collisions: () => 1, forMs: 3000, stepMs: 50 })].at(
    -1,
  );
  assert.equal(last.plan.cpu.needsWholeCores, true);
  assert.ok((last.limit ?? 128) > 126, String(last.limit));
});

test('a deep cut is not applied for another pod once its own has stopped', () => {
  const pods = [(atMs) => (atMs < 2000 ? 1.5 : 0), (atMs) => (atMs < 2500 ? 0 : 0.3)];
  const steps = [...simulate({ pods, nodeCores: 128, collisions: () => 1, forMs: 4000 })];
  const leastIn = (fromMs, toMs) =>
    Math.min(...steps.filter(({ atMs }) => atMs > fromMs && atMs <= toMs).map(({ limit }) => limit ?? 128));
  assert.ok(leastIn(0, 2000) < 64 && leastIn(2800, 4000) > 120, `${leastIn(0, 2000)}, ${leastIn(2800, 4000)}`);
  assert.equal(steps.at(-1).plan.cpu.verdicts.length, 1);
});
