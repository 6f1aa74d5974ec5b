import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reserveOf } from '../../../../dist/resources/memory/policy/headroom.js';
import {
  NO_TURNS,
  NO_WATCH,
  turnsAfterScan,
  watchLazyFree,
} from '../../../../dist/resources/memory/policy/lazy-free.js';

const GIB = 2 ** 30;
const RESERVE = reserveOf({ headroom: null, thresholds: [] }, { totalBytes: 1024 * GIB });

/** The steps at which a scan is made out of turn, on a node with 100 GiB that is lazily freed, of which 10 are reused. */
function urgentAt(certainGibs) {
  let watch = NO_WATCH;
  return certainGibs.filter((gib) => {
    const node = { availableBytes: (gib + 90) * GIB, lazyFreeBytes: 100 * GIB, reusedBytes: 10 * GIB };
    watch = watchLazyFree(watch, node, RESERVE);
    return watch.isNear && watch.isUrgent;
  });
}

test('scans for reused memory come closer together as the rest runs out', () => {
  const fall = Array.from({ length: 41 }, (_, step) => 40 - step);
  assert.deepEqual(urgentAt(fall), [22, 16, 12, 9, 6, 4, 3, 2, 1, 0]);
});

test('a fall counts from the peak since the last such scan', () => {
  assert.deepEqual(urgentAt([8, 4, 20, 16, 15]), [4, 15]);
});

test('churn and the counters’ noise cause no scan out of turn', () => {
  assert.deepEqual(urgentAt([20, 16, 20, 16, 20, 16]), []);
  assert.deepEqual(urgentAt([0.4, 0, 0.4, 0, 0.4, 0]), []);
});

test('the scans of one fall run back to back, and endless urgent ones take a quarter of the time', () => {
  const starts = [];
  for (let turns = NO_TURNS, atMs = 0; starts.length < 100; atMs = Math.max(atMs + 1000, turns.urgentMs)) {
    starts.push(atMs);
    turns = turnsAfterScan(turns, atMs, atMs + 1000);
  }
  assert.deepEqual([starts[10] - starts[0], starts[99] - starts[98]], [10_000, 4000]);
});

test('a scan’s turn comes after twenty times its cost, and within a minute of its end', () => {
  assert.equal(turnsAfterScan(NO_TURNS, 0, 1000).usualMs, 20_000);
  assert.deepEqual(turnsAfterScan({ usualMs: 0, urgentMs: 0 }, 0, 30_000), { usualMs: 90_000, urgentMs: 90_000 });
});
