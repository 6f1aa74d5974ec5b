import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withTrueVictims } from '../../../../dist/yarn/capacity/victim-check.js';

const idOf = (job, number) => `container_1700000000000_000${job}_01_00000${number}`;
const container = (id, startSeconds, memoryMb = 1024) => ({
  id,
  startTime: 100 * startSeconds,
  memoryMb,
  unreclaimableBytes: 1,
  isMaster: false,
  isOpportunistic: false,
});

/** The plan names the first of `containers`. `allocatedAtMs` is the RM's word, by id. */
async function check(containers, allocatedAtMs) {
  const [{ id, memoryMb }] = containers;
  const step = {
    decision: { preempt: [id], reason: 'headroom' },
    state: { eviction: { sent: { memoryMb: 8192 - memoryMb, victims: [id] } } },
    events: [{ type: 'container_evicted', container: id }],
  };
  const asked = [];
  const readAllocatedAtMs = async (one) => asked.push(one) && (allocatedAtMs[one] ?? assert.fail('404'));
  const { events, state } = await withTrueVictims(
    step,
    { containers, node: { used: { memoryMb: 8192 } } },
    { readAllocatedAtMs },
  );
  assert.deepEqual(state.eviction.sent.victims.toSorted(), events.map((event) => event.container).sort());
  return { named: state.eviction.sent.victims, calls: asked.length };
}

const [A, B, C] = [idOf(1, 2), idOf(2, 2), idOf(2, 3)];

test('the RM is not asked within one job, or about launches that were far apart', async () => {
  for (const containers of [
    [container(C, 100), container(B, 99)],
    [container(A, 100), container(B, 80)],
  ])
    assert.deepEqual(await check(containers, {}), { named: [containers[0].id], calls: 0 });
});

test('launches that crossed name those that the RM takes, however many that is', async () => {
  const containers = [container(A, 100, 2048), container(C, 99), container(B, 98)];
  assert.deepEqual(await check(containers, { [A]: 1, [B]: 2, [C]: 3 }), { named: [C, B], calls: 3 });
  assert.deepEqual(await check(containers, { [A]: 4, [B]: 2, [C]: 3 }), { named: [A], calls: 3 });
});

test('without the whole answer, the plan’s own names stand', async () => {
  assert.deepEqual((await check([container(A, 100), container(B, 99)], { [B]: 2 })).named, [A]);
});
