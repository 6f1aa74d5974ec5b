import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { reserveOf } from '../../../../dist/resources/memory/policy/headroom.js';
import { updateLimit } from '../../../../dist/resources/memory/policy/limit.js';
import { victimsForKilling, victimsForPreemption } from '../../../../dist/yarn/containers/policy/victims.js';
import { check } from '../../properties.js';
import { container, EVICTION, MIB, Node, SETTINGS } from './model-node.js';

const ids = (containers) => containers.map(({ id }) => id);
const grow = (perSecond, toMib) => (node) => {
  node.podMib = Math.min(toMib, node.podMib + perSecond / 50);
};
const FULL = [750, 750, 750, 750, 750];

test('the reserve is the headroom, 256 MiB at least, above the highest threshold', () => {
  const mebibytes = (settings, totalMib) =>
    reserveOf({ ...SETTINGS, ...settings }, { totalBytes: totalMib * MIB }).bytes / MIB;
  assert.deepEqual([mebibytes({}, 1000), mebibytes({}, 100_000)], [256, 5000]);
  const thresholds = [{ available: { bytes: 100 * MIB } }, { available: { fraction: 0.3 } }];
  assert.equal(mebibytes({ thresholds, headroom: { bytes: 128 * MIB } }, 1000), 428);
});

test('masters go last, and opportunistic and newest containers first', () => {
  const all = [
    container(1, 10, { isOpportunistic: true }),
    container(2, 10),
    container(3, 10),
    container(4, 10, { isMaster: true }),
  ];
  assert.deepEqual(ids(victimsForKilling(all, Infinity)), ['1', '3', '2', '4']);
  const unequal = [container(1, 500), container(2, 50), container(3, 1)];
  assert.deepEqual(ids(victimsForKilling(unequal, 400 * MIB)), ['1']);
  assert.deepEqual(ids(victimsForPreemption(unequal, 400 * MIB)), ['3', '2', '1']);
});

test('the victims cover the need where anything can, and none could be spared', () => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  check(
    fc.property(fc.array(fc.integer({ min: 4, max: 999 })), fc.integer({ min: 1, max: 5000 }), (sizes, need) => {
      const all = sizes.map((size, index) => container(index, size));
      const [killed, asked] = [victimsForKilling, victimsForPreemption].map((choose) =>
        choose(all, need * MIB).map((one) => one.unreclaimableBytes / MIB),
      );
      assert.ok(Math.min(sum(killed), sum(asked)) >= Math.min(need, sum(sizes)));
      assert.ok(killed.every((size) => sum(killed) - size < need));
      // The RM takes them in order, so only the last could be left out.
      assert.ok(sum(asked.slice(0, -1)) < need);
    }),
  );
});

test('a slow loss of headroom goes to the RM, and is killed for only once the RM is late', () => {
  const node = new Node(FULL, { canPreempt: true }).run(3000, grow(100, 200));
  assert.deepEqual([node.plan.preempt, node.plan.admission, node.evicted], [['5'], 'closed', []]);
  assert.deepEqual(node.run(2000).evicted, ['5 headroom']);
  assert.deepEqual([node.plan.preempt, node.plan.admission], [[], 'held']);
});

test('a dip into the headroom that passes costs nothing', () => {
  const node = new Node(FULL).run(1500, grow(100, 150));
  node.podMib = 0;
  assert.deepEqual(node.run(5000).evicted, []);
});

test('a fast fall is not waited out, and memory never runs out', () => {
  const node = new Node(FULL, { canPreempt: true });
  node.run(3000, () => assert.ok(!(node.availableBytes <= 0)) ?? grow(2048, 2200)(node));
  assert.deepEqual(node.evicted, ['5 oom', '4 oom', '3 oom']);
});

for (const [name, options] of [
  ['throttle', { mode: 'throttle', canPreempt: true }],
  ['no local kills and no RM', { settings: { eviction: { ...EVICTION, localKills: false } } }],
]) {
  test(`with ${name} nothing is evicted, and that is said once`, () => {
    const node = new Node(FULL, options).run(10_000, grow(1000, 330));
    assert.deepEqual([node.evicted, node.plan.preempt, node.plan.admission], [[], [], 'closed']);
    assert.equal(node.events.filter(({ type }) => type === 'eviction_withheld').length, 1);
  });
}

test('a reserve that the node never had is left to a planned shrink', () => {
  const node = new Node(FULL, { settings: { headroom: { fraction: 0.5 } } }).run(10_000, grow(5, 46));
  assert.deepEqual([node.evicted, node.plan.excessBytes / MIB, node.plan.admission], [[], 2048 - 300, 'closed']);
});

test('a container that the smallest offer keeps letting in is killed ever less often', () => {
  const node = new Node([], { canPreempt: true }).run(100);
  node.run(5000, grow(1000, 3850));
  node.run(300_000, () => {
    if (node.containers.length === 0) node.containers = [container(node.atMs, 5)];
  });
  assert.equal(node.evicted.length, 4);
});

test('a hard limit that would confine no cache is not set while the node has room', () => {
  const options = { mode: 'throttle', settings: { headroom: { fraction: 0.5 } } };
  const limits = ['soft', 'hard'].map(
    (limit) => new Node([1000], { ...options, limit }).run(5000, grow(1000, 1500)).plan.limitBytes,
  );
  assert.deepEqual(limits.map(Boolean), [true, false]);
});

test('a hard limit on cache follows a falling target closely', () => {
  const sampleAt = (atMs) => ({
    atMs,
    node: { totalBytes: 4096 * MIB, availableBytes: 1000 * MIB },
    yarn: { unreclaimableBytes: 64 * MIB, cacheBytes: 436 * MIB, dirtyBytes: 0, metLimitAtMs: atMs },
    capabilities: { limit: 'hard', canReclaim: true },
  });
  const before = { limitBytes: 500 * MIB, changedAtMs: 0, neededAtMs: 0, reclaimedAtMs: 0 };
  const limitFor = (targetMib) =>
    updateLimit(before, sampleAt(1000), { bytes: targetMib * MIB, unwantedCacheBytes: 0, isPressed: false }).limitState
      .limitBytes / MIB;
  assert.deepEqual([490, 440].map(limitFor), [500, 440]);
});

for (const [limit, mode] of [
  ['soft', 'throttle'],
  ['hard', 'enforce'],
]) {
  test(`a ${limit} limit stays above the heap, whatever the pods and YARN do`, () => {
    let limited = 0;
    const moves = fc.array(fc.tuple(fc.integer({ min: -60, max: 60 }), fc.integer({ min: -60, max: 60 })), {
      minLength: 200,
      maxLength: 400,
    });
    fc.assert(
      fc.property(moves, (steps) => {
        const node = new Node([2000], { mode, limit, settings: { eviction: { ...EVICTION, localKills: false } } });
        node.podMib = 1850;
        for (const [pod, yarn] of steps) {
          node.podMib = Math.max(0, node.podMib + pod);
          node.containers = [container(1, Math.max(10, node.unreclaimableBytes / MIB + yarn))];
          assert.ok((node.plan?.limitBytes ?? Infinity) > node.unreclaimableBytes);
          if (node.run(20).plan.limitBytes !== null) limited++;
        }
      }),
      { numRuns: 30, seed: 1 },
    );
    assert.ok(limited > 0);
  });
}

test('the mode throttle sets no hard limit, since the kernel kills what outgrows one', () => {
  const limitsIn = (mode) => {
    const node = new Node([2000], { mode, limit: 'hard', settings: { eviction: { ...EVICTION, localKills: false } } });
    const limits = [];
    Object.assign(node, { podMib: 1850 }).run(2000, ({ plan }) => limits.push(plan?.limitBytes ?? []));
    return limits.flat();
  };
  assert.deepEqual(limitsIn('throttle'), []);
  assert.notDeepEqual(limitsIn('enforce'), []);
});

test('the offer falls with what the pods take, and comes back', () => {
  const node = new Node([100]).run(10_000, grow(1000, 1920));
  assert.equal(node.plan.offerShare, 0.5);
  node.podMib = 0;
  assert.equal(node.run(30_000).plan.offerShare, 1);
});

for (const shows of [['counters', 'files'], ['counters'], ['files']]) {
  test(`a trainer’s data is sized from its ${shows.join(' and ')}, and gets what it needs`, () => {
    const node = new Node(FULL).reads(1500, { shows }).run(8000);
    assert.deepEqual(node.evicted, ['5 thrashing', '4 thrashing']);
    assert.equal(node.run(60_000).evicted.length, 2);
  });
}

test('a trainer is helped again when a surviving container grows into its cache, and that one goes', () => {
  const node = new Node(FULL).reads(1500).run(4000);
  node.containers[0] = container(1, 1500);
  assert.deepEqual(node.run(4000).evicted, ['5 thrashing', '4 thrashing', '1 thrashing']);
  node.containers[0] = container(2, 2200);
  assert.deepEqual(node.run(4000).evicted.slice(3), ['2 thrashing']);
});

test('where YARN’s cache is enough for the trainer, no container dies', () => {
  const node = new Node([750, 750]);
  node.yarnCacheMib = 2000;
  node.reads(1500).run(10_000);
  assert.deepEqual(node.evicted, []);
  assert.ok(node.yarnCacheMib <= 4096 - 1500 - 1500);
});

test('a stream costs no container where its size shows, and one, once, where it does not', () => {
  assert.deepEqual(new Node(FULL).reads(9000).run(60_000).evicted, []);
  const node = new Node(FULL).reads(9000, { shows: [] }).run(1_500_000);
  assert.deepEqual(node.evicted, ['5 thrashing']);
  assert.equal(node.events.filter(({ type }) => type === 'pod_excused').length, 1);
});

test('a pod at its own limit, or whose data would not fit under it, costs nothing', () => {
  for (const ownRoomBytes of [0, 200 * MIB]) {
    assert.deepEqual(new Node(FULL).reads(1500, { ownRoomBytes }).run(20_000).evicted, []);
  }
});

const steeredBy = (ceilings, forMs = 0) => ({
  controlLimits: { ceilings, training: new Set(), tolerances: { online: { forMs } } },
});

test('a pod thrashes for its tolerance time before anything is evicted', () => {
  const node = new Node(FULL, { settings: steeredBy([], 10_000) }).reads(1000).run(9000);
  assert.deepEqual(node.evicted, []);
  assert.deepEqual(node.run(3000).evicted, ['5 thrashing']);
});

test('a planned ceiling takes cache where the limit is soft, and leaves heaps to a planned shrink', () => {
  const settings = steeredBy([{ name: 'hold', resource: 'memory', size: { fraction: 0.25 } }]);
  const [soft, hard] = ['soft', 'hard'].map((limit) =>
    Object.assign(new Node([1500], { settings, limit }), { yarnCacheMib: 1000 }).run(5000),
  );
  assert.deepEqual([soft.yarnCacheMib, hard.yarnCacheMib, hard.plan.limitBytes], [16, 1000, null]);
  assert.deepEqual([soft.plan.excessBytes / MIB, soft.plan.target.name, soft.evicted], [476, 'hold', []]);
});
