import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reserveOf } from '../../../../dist/resources/memory/policy/headroom.js';
import { NO_WATCH, watchLazyFree } from '../../../../dist/resources/memory/policy/lazy-free.js';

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
