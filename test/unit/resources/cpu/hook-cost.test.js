import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDropped, NO_HOOK_COST, updateHookCost } from '../../../../dist/resources/cpu/policy/hook-cost.js';

/** Ten seconds in which the hooks take `seconds` on each CPU. */
const after = (before, atMs, seconds, nodeCores) =>
  updateHookCost(
    updateHookCost(
      before,
      atMs,
      seconds.map(() => 0),
      nodeCores,
    ),
    atMs + 10_000,
    seconds,
    nodeCores,
  );

test('the hooks’ time is judged against the size of the node', () => {
  assert.equal(isDropped(after(NO_HOOK_COST, 0, [0.5, 0.5], 2), 10_000), true);
  assert.equal(isDropped(after(NO_HOOK_COST, 0, [0.5, 0.5], 128), 10_000), false);
  assert.equal(isDropped(after(NO_HOOK_COST, 0, Array(128).fill(0.1), 2), 10_000), false);
});

test('they are tried again after ten minutes, and then after twenty', () => {
  const once = after(NO_HOOK_COST, 0, [1], 2);
  assert.deepEqual([isDropped(once, 609_000), isDropped(once, 610_000)], [true, false]);
  assert.equal(after(once, 610_000, [1], 2).dropped.forMs, 1_200_000);
});
