import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { reserveOf } from '../../../../dist/resources/memory/policy/headroom.js';
import { comingBytes, killOf, updateKills } from '../../../../dist/resources/memory/policy/kills.js';
import { INITIAL_MEMORY_STATE, stepMemory } from '../../../../dist/resources/memory/policy/step.js';
import { isRefaulting } from '../../../../dist/resources/memory/policy/thrashing.js';
import { check } from '../../properties.js';
import { GIB, leastInTime, simulate, surges } from './large-node.js';
import { container, EVICTION, MIB } from './model-node.js';

const DEFAULTS = { headroom: null, thresholds: [], eviction: EVICTION };

test('the default headroom grows with the square root above 64 GiB, and leaves out huge page pools', () => {
  const headroomGib = (totalGib, hugeGib = 0) =>
    (reserveOf(DEFAULTS, { totalBytes: totalGib * GIB, hugePageBytes: hugeGib * GIB }).bytes / GIB).toFixed(2);
  assert.deepEqual(
    [2, 64, 256, 1024, 2048].map((gib) => headroomGib(gib)),
    ['0.25', '3.20', '6.40', '12.80', '18.10'],
  );
  assert.equal(headroomGib(1024, 768), '6.40');
});

test('nothing is killed or preempted at once on a steady node with 2 GiB or more', () => {
  const nodes = fc.record({
    nodeGib: fc.constantFrom(256, 1024, 2048),
    availableGib: fc.integer({ min: 2, max: 60 }),
    canPreempt: fc.boolean(),
  });
  check(
    fc.property(nodes, (node) => simulate(node).evicted === 0),
    30,
  );
});

test('the pod lives through any surge that all of YARN could outrun', () => {
  check(
    fc.property(surges(), (load) => simulate(load).lowestGib > 0),
    60,
  );
});

test('a surge of up to twice a victim’s rate costs at most one more than the least, were its size known', () => {
  check(
    fc.property(surges(2), (load) => simulate(load).evicted <= leastInTime(load, 0) + 1),
    60,
  );
});

test('a victim that is slow to free is counted on, so a surge that would fit starts no cascade', () => {
  const load = { nodeGib: 1024, availableGib: 60, claimGib: 55, takesGibPerSecond: 20, canPreempt: false };
  for (const freesGibPerSecond of [2, 5, 10]) assert.ok(simulate({ ...load, freesGibPerSecond }).evicted <= 1);
});

test('YARN’s cache is reclaimed for kubelet’s sake only near its threshold', () => {
  const reclaimedGib = (activeGib) => {
    const [availableBytes, activeCacheBytes] = [400 * GIB, activeGib * GIB];
    const sample = {
      atMs: 0,
      node: { atMs: 0, totalBytes: 1024 * GIB, availableBytes, freeBytes: 0, activeCacheBytes },
      yarn: { unreclaimableBytes: GIB, cacheBytes: 200 * GIB, activeCacheBytes: 190 * GIB, dirtyBytes: 0 },
      yarnUnreclaimableBytes: GIB,
      podsUnreclaimableBytes: 600 * GIB,
      pods: [],
      capabilities: { limit: 'soft', canReclaim: true },
    };
    const settings = { ...DEFAULTS, thresholds: [{ owner: 'kubelet', available: { bytes: GIB } }] };
    return stepMemory(INITIAL_MEMORY_STATE, sample, settings, { mode: 'enforce' }).plan.reclaimBytes / GIB;
  };
  assert.deepEqual([390, 399].map(reclaimedGib), [0, 2]);
});

test('without PSI, a hard disk’s worth of rereading counts however large the cache is', () => {
  const refaults = (mebibytes) => isRefaulting({ refaultBytesPerSecond: mebibytes * MIB, cacheBytes: 200 * GIB });
  assert.deepEqual([10, 150].map(refaults), [false, true]);
});

test('a victim that hardly frees is not counted on for long, and does not lower the rate that is expected of others', () => {
  const victim = container(1, 32 * 1024);
  let kills = { killed: [killOf(victim, 0, false)], freeBytesPerSecond: 5 * GIB };
  for (let atMs = 1000; atMs <= 40_000; atMs += 1000)
    kills = updateKills(kills, [container(1, 32 * 1024 - 50 * Math.min(2, atMs / 1000))], atMs, true);
  assert.deepEqual([comingBytes(kills, 40_000, false), kills.freeBytesPerSecond], [0, GIB]);
  assert.equal(updateKills(kills, [], 50_000, false).freeBytesPerSecond, 5 * GIB);
});
