// Which containers the capacity plan moves, and how gently.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { rankOf } from '../../../../dist/yarn/capacity/policy/largest-request.js';
import { check } from '../../properties.js';
import { histories, live, scenes } from './histories.js';
import { CALM, FAR, size, withNeighbours, YarnNode } from './model-capacity.js';

const FULL_NODE = { totalMb: 65_540, usedMb: 65_536 };
const roomFor = (memoryMb) => ({ totalMb: 65_540, usedMb: 65_536 - memoryMb });
const EXECUTOR = { framework: 'spark', canDecommission: true };
const among = (others, options) => withNeighbours(new YarnNode(options), ...others);

/** Rounds of a second each, in an episode that begins now or goes on. `jvms` is how many the floor keeps alive. */
function starve(node, forMs, jvms = 100) {
  for (let spentMs = 0; spentMs < forMs; spentMs += 1000) {
    node.wish({ cpuShare: 0.01, starvation: { forMs: (node.wishes.starvation?.forMs ?? 0) + 1000, jvms } }).round(1000);
  }
  return node;
}

const eventsOf = ({ events }) => events.map(({ type, container, reason }) => `${type} ${container} ${reason}`);

test('starved work stays for as long as the cluster is full and the floor keeps it alive', () => {
  const node = starve(among([FULL_NODE, FULL_NODE]).start(4, 2048, EXECUTOR), 600_000);
  assert.deepEqual([node.events, node.total], [[], size(16, 8191)]);
});

test('as much moves as fits elsewhere, the newest first, between 15 and 20 s into the episode', () => {
  for (const draw of [0, 0.999]) {
    const node = Object.assign(among([roomFor(3072), roomFor(3072)]).start(4, 2048), { random: () => draw });
    assert.deepEqual(starve(node, draw ? 19_000 : 14_000).preempted, []);
    assert.deepEqual(eventsOf(starve(node, 1000)), ['container_evicted c4 starved', 'container_evicted c3 starved']);
  }
});

test('the place of a moved container is not offered again', () => {
  const node = starve(among([roomFor(2048), FULL_NODE]).start(4, 2048), 18_000);
  assert.deepEqual(node.steps.at(-1).decision.calls, [
    { size: size(16, 6144), timeoutMs: 0 },
    { size: size(16, 6145), timeoutMs: FAR },
  ]);
  assert.deepEqual([node.round().calls[0].size, node.preempted], [size(16, 6143), ['c4']]);
});

for (const [name, other] of [
  ['one that only keeps the largest request', 8211],
  ['one that is about to shrink', 8213],
  ['one at its floor', 1028],
]) {
  test(`the free memory of ${name} is no room to move to`, () => {
    assert.deepEqual(starve(among([other, FULL_NODE, FULL_NODE]).start(4, 1024), 60_000).preempted, []);
  });
}

test('a list that fails is no room either', () => {
  const node = among([65_540, 65_540], { minimumOffer: { memoryMb: 1024 } }).start(4, 2048);
  const { listPeers } = node;
  assert.deepEqual(starve(Object.assign(node, { listPeers: () => null }), 60_000).preempted, []);
  assert.equal(starve(Object.assign(node, { listPeers }), 5000).preempted.length, 4);
});

test('in a full cluster, only the JVMs that the floor cannot keep alive are moved', () => {
  const node = among([FULL_NODE, FULL_NODE]).start(6, 1024, { framework: 'mapreduce' });
  assert.deepEqual(starve(node, 120_000, 4).preempted, ['c6', 'c5']);
});

test('a large cluster’s room is its free memory, less what is pending and what no container can use', () => {
  const movedWith = (load) => {
    const node = Object.assign(new YarnNode(), { cluster: { nodes: 1000, meanMb: 65_536, listEveryMs: 1e6 }, load });
    node.listPeers = () => assert.fail('it listed the nodes');
    return starve(node.start(4, 2048), 18_000).preempted.length;
  };
  const unusableMb = 1000 * 1024 + 16 * 8192;
  const loads = [
    { availableMb: unusableMb + 4096, pendingMb: 0 },
    { availableMb: unusableMb + 4096, pendingMb: 2048 },
    { availableMb: unusableMb, pendingMb: 0 },
    null,
  ];
  assert.deepEqual(loads.map(movedWith), [2, 1, 0, 0]);
});

for (const [name, options] of [
  ['eviction.starved is false', { eviction: { starved: false } }],
  ['the mode is throttle', { mode: 'throttle' }],
]) {
  test(`nothing moves if ${name}`, () => {
    const node = among([65_540, 65_540], options).start(4, 2048, EXECUTOR);
    assert.deepEqual(starve(node, 300_000, 0).events, []);
  });
}

test('where the RM cannot preempt, executors that handle the signal are still asked to leave', () => {
  const node = among([65_540, 65_540]).start(1, 2048).start(1, 2048, EXECUTOR);
  starve(Object.assign(node, { canPreempt: false }), 300_000, 0);
  assert.deepEqual([eventsOf(node), node.preempted], [['executor_decommissioned c2 starved'], []]);
});

test('free memory is no room where the vcores are taken', () => {
  const movedWith = (freeVcores) => {
    const node = among([{ ...roomFor(32_768), freeVcores }, FULL_NODE]).start(4, 2048, { vcores: 2 });
    return starve(node, 18_000).preempted.length;
  };
  assert.deepEqual([0, 1, 2, 5].map(movedWith), [0, 0, 1, 2]);
});

test('a node with much memory for each vcore keeps only the work that it has the vcores for', () => {
  const node = among([2 ** 20, 2 ** 20], { capacity: size(128, 2 ** 20) }).start(128, 1024);
  assert.equal(starve(node, 60_000).containers.length, 1);
});

test('a move does not take the node under a stated floor', () => {
  const node = among([65_540, 65_540], { minimumOffer: { memoryMb: 8192 } }).start(1, 12_288);
  const sizes = starve(node, 20_000).steps.flatMap(({ decision }) => decision.calls.map((call) => call.size.memoryMb));
  assert.deepEqual([node.preempted, Math.min(...sizes)], [['c1'], 8192]);
});

test('among thousands, an elected node sheds its work while most nodes are large, and is large again when they are not', () => {
  const id = Array.from({ length: 9999 }, (_, at) => `n${at}:8041`).find((one) => rankOf(one) < 1 / 5000);
  const node = new YarnNode({ id }).start(2, 4096);
  node.cluster = { nodes: 5000, meanMb: 65_536, listEveryMs: 1e9 };
  node.load = { totalMb: 5000 * 60_000, availableMb: 5000 * 30_000, pendingMb: 0 };
  starve(node, 30_000);
  assert.deepEqual([node.containers, node.total.memoryMb < 8192], [[], true]);
  for (const load of [{ ...node.load, totalMb: 5000 * 30_000 }, null]) {
    assert.equal(Object.assign(node, { load }).settle().keepsLargestRequest, true);
    assert.ok(node.total.memoryMb >= 8192);
  }
});

test('a master never moves, nor does Flink or what the RM would only reach through it', () => {
  const node = among([65_540, 65_540]).start(1, 2048).start(1, 2048, { framework: 'flink' }).start(1, 2048);
  assert.deepEqual(starve(node.start(1, 2048, { isMaster: true }), 300_000, 0).preempted, ['c3']);
});

test('in no history is a master or a part of Flink moved for starvation, or a master for a shrink that can wait', () => {
  let count = 0;
  check(
    fc.property(scenes, histories, (scene, history) => {
      for (const { sample, decision } of live(scene, history).steps) {
        if (!['starved', 'planned'].includes(decision.reason)) continue;
        for (const id of [...decision.preempt, ...decision.decommission]) {
          const { isMaster, framework } = sample.containers.find((one) => one.id === id);
          assert.ok(!isMaster && !(decision.reason === 'starved' && framework === 'flink'));
          count++;
        }
      }
    }),
    400,
  );
  assert.ok(count > 100, String(count));
});

test('a starved executor is asked to leave first, and is preempted at the deadline, all within Flink’s 50 s', () => {
  const node = Object.assign(among([65_540, 65_540]).start(2, 2048, EXECUTOR), { random: () => 0.999 });
  const asked = ['executor_decommissioned c2 starved', 'executor_decommissioned c1 starved'];
  assert.deepEqual(eventsOf(starve(node, 20_000)), asked);
  assert.deepEqual(starve(node, 14_000).preempted, []);
  assert.deepEqual(eventsOf(starve(node.end('c1'), 1000)), [...asked, 'container_evicted c2 starved']);
});

test('an executor that was asked to leave is not preempted once the starvation is over', () => {
  const node = starve(among([65_540, 65_540]).start(2, 2048, EXECUTOR), 20_000);
  node.wish({ cpuShare: 1, starvation: null }).round(60_000);
  assert.deepEqual([node.events.length, node.preempted], [2, []]);
});

test('a planned shrink gives an executor a minute, after the grace', () => {
  const node = Object.assign(new YarnNode().start(4, 4096, EXECUTOR), { random: () => 0 });
  node.planned = { memoryMb: 12_288, awaitedMb: 0 };
  const after = (ms) => {
    const { decommission, preempt } = node.round(ms);
    return `${decommission}/${preempt}`;
  };
  assert.deepEqual([0, 179_999, 1, 59_999, 1].map(after), ['/', '/', 'c4/', '/', '/c4']);
});

test('no executor is waited for while a pod is', () => {
  const awaited = new YarnNode({ eviction: { graceMs: 0 } }).start(4, 4096, EXECUTOR);
  awaited.planned = { memoryMb: 12_288, awaitedMb: 4096 };
  const pressed = starve(among([65_540, 65_540]).start(4, 4096, EXECUTOR), 20_000);
  pressed.wish({ memory: { ...CALM, pressure: 'headroom', admission: 'closed', preempt: ['c4'] } });
  for (const { preempt, decommission } of [awaited.round(), pressed.round()]) {
    assert.deepEqual([preempt, decommission], [['c4'], []]);
  }
});

test('while victims exit, no second preemption is sent', () => {
  const node = new YarnNode().start(4, 4096).wish({ memory: { ...CALM, preempt: ['c4'] } });
  const { containers } = node;
  const preemptsAfter = (ms) => Object.assign(node, { containers }).round(ms).preempt.length;
  assert.deepEqual([0, 250, 9000, 1000].map(preemptsAfter), [1, 0, 0, 1]);
  assert.deepEqual(eventsOf(node), ['container_evicted c4 headroom']);
});

test('of two that are preempted, only the one that made the shortage is told so', () => {
  const memory = { ...CALM, preempt: ['c4', 'c3'], causes: ['c3'] };
  const node = new YarnNode().start(4, 4096).wish({ memory });
  node.round();
  assert.deepEqual(
    node.events.map(({ container, isCause }) => `${container} ${isCause}`),
    ['c4 undefined', 'c3 true'],
  );
});
