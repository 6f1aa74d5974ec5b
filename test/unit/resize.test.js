import assert from 'node:assert/strict';
import { test } from 'node:test';
import { floorOf } from '../../dist/policy/floor.js';
import { afterPreemption, NO_RESIZE_MEMORY, planResize } from '../../dist/policy/resize.js';

const size = (vcores, memoryMb) => ({ vcores, memoryMb });
const FULL = size(16, 65_536);
const FAR = 2_147_483_647;
const plan = ({ share, total = FULL, used = size(0, 0), memory = NO_RESIZE_MEMORY, atMs = 0, room }) =>
  planResize(memory, {
    atMs,
    share,
    room: { share: 1, admission: 'open', keptMb: used.memoryMb, ...room },
    capacity: FULL,
    minimum: size(2, 4096),
    node: { total, used },
  });

test('the offer is the share of both resources, and never under the minimum', () => {
  assert.deepEqual(plan({ share: 0.5 }).call, { size: size(8, 32_768), timeoutMs: -1 });
  assert.deepEqual(plan({ share: 0.01 }).offer, size(2, 4096));
  assert.equal(plan({ share: 1 }).call, null);
});

test('a shrink of a node with containers carries a deadline that is too far off to kill', () => {
  assert.equal(plan({ share: 0.5, used: size(4, 40_000) }).call.timeoutMs, FAR);
  assert.equal(plan({ share: 0.5, used: size(1, 1024) }).call.timeoutMs, FAR);
  assert.equal(plan({ share: 1, total: size(8, 32_768), used: size(1, 1024) }).call.timeoutMs, -1);
});

test('a node that is overcommitted without such a deadline gets one, and again each day', () => {
  const state = { share: 0.5, total: size(8, 32_768), used: size(4, 40_000) };
  const { call, memory } = plan(state);
  assert.deepEqual(call, { size: size(8, 32_769), timeoutMs: FAR });
  assert.equal(plan({ ...state, memory, atMs: 3_600_000 }).call, null);
  assert.equal(plan({ ...state, memory, atMs: 86_400_000 }).call.timeoutMs, FAR);
});

test('when the offered vcores are taken, the memory is too, and stays so as containers finish', () => {
  const { offer, memory } = plan({ share: 0.5, used: size(12, 12_288) });
  assert.deepEqual(offer, size(8, 8192));
  assert.deepEqual(plan({ share: 0.5, used: size(7, 7168), memory }).offer, offer);
  assert.deepEqual(plan({ share: 1, used: size(7, 7168), memory }).offer, FULL);
});

test('containers that outnumber the vcores, as the default calculator allows, cause no deeper cut than the share', () => {
  assert.deepEqual(plan({ share: 0.75, used: size(64, 65_536) }).offer, size(12, 49_152));
});

test('while memory is short nothing is placed, and afterwards the node stays as small as it became', () => {
  const closed = plan({ share: 1, used: size(4, 20_000), room: { admission: 'closed', keptMb: 15_000 } });
  assert.deepEqual(closed.call, { size: size(16, 14_999), timeoutMs: FAR });
  const later = { share: 1, used: size(1, 5000), memory: closed.memory };
  assert.deepEqual(plan({ ...later, room: { admission: 'held' } }).offer, size(16, 15_000));
  assert.deepEqual(plan({ ...later, room: { share: 0.5 } }).offer, size(16, 32_768));
});

test('the deadline that a preemption leaves is replaced, even if the size is right', () => {
  const { call, memory } = plan({ share: 1, memory: afterPreemption(NO_RESIZE_MEMORY) });
  assert.deepEqual(call, { size: size(16, 65_537), timeoutMs: FAR });
  assert.equal(plan({ share: 1, memory }).call, null);
});

const BOUNDS = { minimum: { vcores: 2, memoryMb: 512 }, maximum: { vcores: 4, memoryMb: 4096 } };
for (const [name, allocation, wanted, expected, stated = { minimum: {}, maximum: {} }] of [
  ['bounds that only the folder shows', {}, { memoryMb: 256 }, '2/512 4/4096', BOUNDS],
  ['an RM that hides its bounds', {}, {}, '1/1024 8/8192'],
  ['the scheduler’s bounds', BOUNDS, {}, '2/512 4/4096'],
  ['a floor at the largest request', BOUNDS, { vcores: 4, memoryMb: 4096 }, '4/4096 4/4096'],
  ['a floor under the minimum', BOUNDS, { vcores: 1, memoryMb: 1 }, '2/512 4/4096'],
  ['a floor over the node’s size', BOUNDS, { memoryMb: 9000 }, '2/8192 4/9000'],
  ['a maximum over the node’s size', { maximum: { vcores: 64, memoryMb: 65_536 } }, {}, '1/1024 8/8192'],
]) {
  test(`the floor and the largest request with ${name}`, () => {
    const { size, largestRequest } = floorOf(
      allocation,
      { vcores: 8, memoryMb: 8192 },
      { stated, minimumOffer: wanted },
    );
    assert.equal([size, largestRequest].map(({ vcores, memoryMb }) => `${vcores}/${memoryMb}`).join(' '), expected);
  });
}
