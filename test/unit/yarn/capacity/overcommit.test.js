import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import fc from 'fast-check';
import { isDrainSize } from '../../../../dist/yarn/capacity/policy/drain.js';
import { overcommitSampleOf } from '../../../../dist/yarn/capacity/policy/overcommit-sample.js';
import { sumUp, updatePeaks } from '../../../../dist/yarn/capacity/policy/peaks.js';
import { hasMark } from '../../../../dist/yarn/capacity/policy/size-marks.js';
import { check } from '../../properties.js';
import { histories, live, scenes } from './histories.js';
import { BackloggedNode } from './model-backlog.js';
import { CALM, FAR, size, withNeighbours } from './model-capacity.js';

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const MINUTE_MS = 60_000;
const NODES = {
  '16 GiB': { sizeMb: 16_384, containerMb: 1024 },
  '64 GiB': { sizeMb: 65_536, containerMb: 2048 },
  '1 TiB': { sizeMb: 2 ** 20, containerMb: 8192 },
};
const overcommitted = (options) => new BackloggedNode(options).run(10 * MINUTE_MS);
const reasonsIn = ({ events }) => [...new Set(events.map(({ reason }) => reason))];

describe('a container’s unused memory', () => {
  const unusedAfter = (usesMb, allocation = { memoryMb: 1000 }) => {
    const readings = usesMb.map((mb) => [{ id: 'c', allocation, unreclaimableBytes: mb * MIB }]);
    return readings.reduce((peaks, one, at) => updatePeaks(peaks, one, at * 30_000), new Map());
  };
  const unusedMb = (...args) => unusedAfter(...args).get('c').unusedMb;

  test('counts once it has not grown for a minute, and by its peak', () => {
    assert.deepEqual([unusedMb([400, 400]), unusedMb([400, 420, 440]), unusedMb([700, 100, 100])], [0, 560, 300]);
    assert.deepEqual([unusedMb([400, 400, 400, 550]), unusedMb([400, 400, 400, 550, 550, 550])], [0, 450]);
  });

  test('is none without an allocation or after its end, and less than none beyond the allocation', () => {
    assert.deepEqual([unusedMb([400, 400, 400], null), unusedMb([1200])], [0, -200]);
    assert.deepEqual(sumUp(unusedAfter([400, 400, 400]), []), { allocatedMb: 0, unusedMb: 0 });
  });
});

for (const [name, options] of Object.entries(NODES)) {
  describe(`a node of ${name}`, () => {
    test('holds a third more containers that use 40%, loses none, and comes to rest', () => {
      const node = overcommitted(options);
      const resizes = node.resizes.length;
      assert.ok(node.used.memoryMb >= 1.33 * options.sizeMb && node.status.offeredMb <= 0.5 * options.sizeMb);
      assert.deepEqual([node.run(60 * MINUTE_MS).preempted, node.resizes.length], [[], resizes]);
    });

    test('gains with containers that come and go, loses none, and seldom changes its offer', () => {
      const [off, on] = [1, 1.5].map((ceiling) => {
        const node = new BackloggedNode({ ...options, ceiling });
        node.lifeMs = () => (5 + 20 * node.random()) * MINUTE_MS;
        node.useOf = ({ draw }) => 0.1 + 0.6 * draw;
        return node.run(120 * MINUTE_MS);
      });
      const offers = on.steps.map(({ decision }) => decision.offer.memoryMb);
      const changes = offers.filter((mb, at) => at > 0 && mb !== offers[at - 1]).length;
      assert.ok(on.work >= 1.25 * off.work);
      // A fall and a rise in each five minutes.
      assert.ok(changes <= 48);
      assert.deepEqual(on.preempted, []);
    });

    for (const turnMs of [2000, 200_000]) {
      test(`stays within its room when all grow in a minute, with a turn of ${turnMs / 1000} s`, () => {
        const node = Object.assign(new BackloggedNode(options), { turnMs }).run(30 * MINUTE_MS);
        const extra = node.containers.length - options.sizeMb / options.containerMb;
        node.growOver(MINUTE_MS).run(2 * MINUTE_MS);
        assert.ok(extra > 0 && node.mostUsedMb <= node.roomMb, `${node.mostUsedMb} MB`);
        assert.deepEqual([node.preempted.length, reasonsIn(node)], [extra, ['overcommit']]);
      });
    }
  });
}

describe('the offer', () => {
  test('rises by a quarter at most, a minute apart, to the ceiling', () => {
    const node = Object.assign(new BackloggedNode({ ceiling: 1.7 }), { useOf: () => 0.05 }).run(10 * MINUTE_MS);
    const rises = node.steps.filter(({ decision }) => decision.calls.length > 0);
    for (const [at, { sample, decision }] of rises.entries()) {
      assert.ok(decision.offer.memoryMb - sample.node.total.memoryMb <= 16_384);
      assert.ok(at === 0 || sample.atMs - rises[at - 1].sample.atMs >= MINUTE_MS);
    }
    assert.deepEqual([node.status.bound, node.status.offeredMb], ['ceiling', 43_008]);
  });

  test('never counts on containers that end within a minute', () => {
    const node = Object.assign(new BackloggedNode(), { lifeMs: () => 55_000 }).run(10 * MINUTE_MS);
    assert.deepEqual([node.resizes, node.status.bound], [[], 'unused']);
  });

  test('does not rise on a node that has room, and promises it no gain', () => {
    for (const ceiling of [1, 1.5]) {
      const node = new BackloggedNode({ ceiling }).run(1000);
      node.hasBacklog = false;
      node.end('c1', 'c2').run(10 * MINUTE_MS);
      assert.deepEqual([node.resizes, node.status.bound, node.status.possibleMb], [[], 'not_full', 0]);
    }
  });

  test('comes on top of what the pods leave', () => {
    const node = new BackloggedNode().wish({ memory: { ...CALM, offerShare: 0.5 } });
    Object.assign(node, { roomMb: 32_768, useOf: () => 0.35 }).round(0);
    assert.equal(node.run(10 * MINUTE_MS).total.memoryMb, 32_768 + 12_288);
  });

  test('is only an estimate with the key off, or in a mode that cannot take it back', () => {
    const first = overcommitted().status.offeredMb;
    for (const options of [{ ceiling: 1 }, { mode: 'throttle' }, { mode: 'observe' }]) {
      const { resizes, status } = overcommitted(options);
      assert.deepEqual([resizes, status.offeredMb, status.possibleMb], [[], 0, 18_432]);
      assert.ok(status.possibleMb <= first);
    }
  });

  const OBSTACLES = {
    no_preemption: { canPreempt: false },
    elastic: { facts: { obstacle: 'elastic' } },
    // Pods have requested a third of the node.
    room: { roomMb: 45_000 },
    maximum_allocation: { facts: { limits: [{ name: 'maximum_allocation', memoryMb: 65_536 }] } },
    cpu: { traits: { vcores: 2 }, containerMb: 8192 },
  };
  for (const [bound, changes] of Object.entries(OBSTACLES)) {
    test(`stands back, and promises no gain: ${bound}`, () => {
      for (const ceiling of [1, 1.5]) {
        const node = Object.assign(new BackloggedNode({ ceiling }), changes).run(10 * MINUTE_MS);
        assert.deepEqual([node.resizes, node.status.bound, node.status.possibleMb], [[], bound, 0]);
      }
    });
  }

  test('falls at once when memory is short, but never under what is allocated', () => {
    const node = withNeighbours(new BackloggedNode(), 65_536, 65_536).run(10 * MINUTE_MS);
    assert.ok(hasMark(node.total.memoryMb, 'overcommitted'));
    const { offer, calls } = node.wish({ memory: { ...CALM, admission: 'closed' } }).round();
    assert.deepEqual([offer.memoryMb, calls], [65_536, [{ size: size(16, node.used.memoryMb - 1), timeoutMs: FAR }]]);
    assert.ok(hasMark(node.total.memoryMb, 'overcommitted'));
  });
});

describe('what was placed', () => {
  test('goes for a pod’s request, as far as that needs, and then nothing is offered for ten minutes', () => {
    const node = overcommitted();
    const before = node.containers.length;
    node.roomMb = 46_000;
    node.run(MINUTE_MS);
    assert.deepEqual(
      [before, node.preempted, reasonsIn(node)],
      [44, ['c44', 'c43', 'c42', 'c41', 'c40'], ['overcommit']],
    );
    node.roomMb = 65_536;
    assert.equal(node.run(8 * MINUTE_MS).status.bound, 'paused');
    assert.equal(node.run(10 * MINUTE_MS).containers.length, before);
  });

  test('is all that goes, however much pods request', () => {
    const node = Object.assign(overcommitted(), { roomMb: 0 }).run(10 * MINUTE_MS);
    assert.equal(node.used.memoryMb, 65_536);
  });

  test('stays if it is a master, and the RM is not asked again and again', () => {
    const node = overcommitted({ traits: { isMaster: true } });
    const rounds = node.steps.length;
    Object.assign(node, { roomMb: 0, turnMs: 200_000 }).run(2 * MINUTE_MS);
    assert.deepEqual(node.preempted, []);
    assert.ok(node.steps.length - rounds <= 4);
  });

  test('goes by a planned shrink if it outgrows only the NodeManager’s size', () => {
    const node = Object.assign(overcommitted(), { roomMb: 200_000 }).growOver(MINUTE_MS);
    assert.deepEqual(node.run(3 * MINUTE_MS).preempted, []);
    assert.deepEqual([node.run(10 * MINUTE_MS).used.memoryMb, reasonsIn(node)], [65_536, ['planned']]);
  });

  test('goes by a planned shrink for a hold, down to the hold', () => {
    const node = overcommitted();
    node.planned = { memoryMb: 32_768, awaitedMb: 0 };
    node.facts = { limits: [{ name: 'planned', memoryMb: 32_768 }] };
    assert.deepEqual([node.run(2 * MINUTE_MS).preempted, node.status.offeredMb], [[], 0]);
    assert.deepEqual([node.run(20 * MINUTE_MS).used.memoryMb, reasonsIn(node)], [32_768, ['planned']]);
  });

  test('is taken back by a daemon that did not place it', () => {
    const node = overcommitted();
    node.state = new BackloggedNode().state;
    node.growOver(MINUTE_MS).run(2 * MINUTE_MS);
    assert.ok(node.mostUsedMb <= node.roomMb);
  });
});

test('in any history it keeps to its ceiling and its mark, stays over what is allocated, and names its victims', () => {
  const plenty = { allocatedMb: 65_536, unusedMb: 60_000, usedMb: 0, roomMb: 65_536, limits: [], obstacle: null };
  const figures = fc.array(fc.constantFrom(plenty, plenty, { ...plenty, roomMb: 0 }, undefined), { minLength: 10 });
  const filling = {
    afterMs: 90_000,
    ends: 0,
    cpuShare: 1,
    offerShare: 1,
    admission: 'open',
    victims: 0,
    plannedShare: 1,
  };
  const seen = { beyond: 0, takenBack: 0 };
  check(
    fc.property(scenes, histories, figures, (scene, history, samples) => {
      const first = { ...filling, starts: { count: 99, memoryMb: 1024, vcores: 1 }, overcommit: plenty };
      const phases = [first, first, ...history.map((phase, at) => ({ ...phase, overcommit: samples[at] }))];
      const { steps, preempted, capacity } = live({ ...scene, overcommit: 1.5 }, phases);
      assert.deepEqual(
        preempted,
        steps.flatMap(({ decision }) => decision.preempt),
      );
      for (const { sample, checkpoint, decision } of steps.filter((one) => one.decision.calls.length > 0)) {
        const last = decision.calls.at(-1).size;
        const keptMb = Math.min(sample.node.used.memoryMb, checkpoint.eviction.sent?.memoryMb ?? Infinity);
        const isBeyond = last.memoryMb >= capacity.memoryMb + 32;
        assert.ok(last.memoryMb < 1.5 * capacity.memoryMb + 32 && !isDrainSize(last));
        assert.ok(decision.preempt.length > 0 || last.memoryMb >= keptMb - 1);
        assert.ok(!isBeyond || (scene.mode === 'enforce' && hasMark(last.memoryMb, 'overcommitted')));
        seen.beyond += Number(isBeyond);
        seen.takenBack += Number(decision.reason === 'overcommit');
      }
    }),
    300,
  );
  assert.ok(seen.beyond >= 50 && seen.takenBack >= 5, JSON.stringify(seen));
});

test('the room leaves out pods’ requests, and only what was granted holds the allocations', () => {
  const unused = { allocatedMb: 1, unusedMb: 1, promisedBytes: 2 * GIB, limitBytes: Infinity, obstacle: null };
  const ceilings = Object.entries({ headroom: 12, pressure: 10, hold: 1 }).map(([name, gib]) => ({
    name,
    bytes: gib * GIB,
  }));
  const memory = { node: { totalBytes: 16 * GIB }, ceilings, usage: { yarnUnreclaimableBytes: 0 } };
  const batch = [{ name: 'batch', resource: 'memory', size: { amount: 9 * GIB } }];
  const hold = [{ name: 'hold', resource: 'memory', size: { fraction: 0.25 } }];
  const sampleOf = (planned, source) => overcommitSampleOf(unused, memory, planned, { source });
  assert.equal(sampleOf([]).roomMb, 8192);
  assert.deepEqual(
    [sampleOf(batch, 'own'), sampleOf(batch, 'koordinator'), sampleOf(hold)].map(({ limits }) => limits),
    [[], [{ name: 'planned', memoryMb: 9216 }], [{ name: 'planned', memoryMb: 4096 }]],
  );
});
