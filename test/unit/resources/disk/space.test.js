import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GIB, MIB } from '../../../../dist/model/units.js';
import { INITIAL_SPACE_STATE, planSpace } from '../../../../dist/resources/disk/policy/space.js';

const STEP_MS = 100;
const GAUGE = { path: '/k', unit: 'bytes', threshold: 75 * GIB, reserve: 10 * GIB, isShared: true };

/** `writers` are in the RM's order, as `[id, MiB a second, where]`. The RM takes `rmMs`, and takes all up to its victim. */
function fill(
  writers,
  { room = 100 * GIB, podRate = 0, rmMs = 2000, forMs = 600_000, gauge, permissions, localKills = true } = {},
) {
  let containers = writers.map(([id, rate, path = '/k']) => ({
    id,
    isMaster: id === 'master',
    bytesPerSecond: { [path]: rate * MIB },
  }));
  const seen = { killed: [], preempted: [], withheld: new Set(), closedAt: null, room };
  let [state, asked] = [INITIAL_SPACE_STATE, null];
  for (let atMs = 1; atMs < forMs; atMs += STEP_MS) {
    const rate = containers.reduce((sum, { bytesPerSecond }) => sum + (bytesPerSecond['/k'] ?? 0), podRate);
    seen.room -= (rate * STEP_MS) / 1e3;
    const gauges = [{ ...GAUGE, available: GAUGE.threshold + seen.room, ...gauge }];
    const plan = planSpace(
      state,
      { atMs, gauges, containers },
      { mode: 'enforce', canPreempt: true, ...permissions },
      { localKills, patienceMs: 3000 },
    );
    state = plan.state;
    seen.isClosed = plan.isClosed;
    if (plan.isClosed) seen.closedAt ??= seen.room;
    for (const id of plan.withheld) seen.withheld.add(id);
    seen.killed.push(...plan.kill);
    containers = containers.filter(({ id }) => !plan.kill.includes(id));
    asked = plan.preempt.length > 0 ? (asked ?? atMs) : null;
    if (asked === null || atMs - asked < rmMs) continue;
    const count = containers.findLastIndex(({ id }) => plan.preempt.includes(id)) + 1;
    seen.preempted.push(...containers.splice(0, count).map(({ id }) => id));
  }
  return seen;
}

const evicted = ({ preempted, killed }) => ({ preempted, killed });

for (const rate of [200, 2000, 8000]) {
  test(`a writer of ${rate} MiB/s is preempted before kubelet’s threshold, on a node that was closed first`, () => {
    const seen = fill([
      ['writer', rate],
      ['calm', 0],
      ['master', 0],
    ]);
    assert.deepEqual(evicted(seen), { preempted: ['writer'], killed: [] });
    assert.ok(seen.room > 0 && seen.closedAt > GAUGE.reserve, JSON.stringify(seen));
  });
}

test('a writer that the RM would reach only through others is killed, and they stay', () => {
  const seen = fill([
    ['a', 0],
    ['b', 1],
    ['writer', 500],
    ['master', 0],
  ]);
  assert.deepEqual([evicted(seen), seen.room > 0], [{ preempted: [], killed: ['writer'] }, true]);
});

test('one that the RM does not take in time is killed in time', () => {
  const seen = fill([['writer', 2000]], { rmMs: Infinity });
  assert.deepEqual([seen.killed, seen.room > 0], [['writer'], true]);
});

test('many equal writers all go before the threshold', () => {
  const seen = fill(Array.from({ length: 40 }, (_, index) => [`w${index}`, 50]));
  assert.deepEqual([seen.preempted.length, seen.killed, seen.room > 0], [40, [], true]);
});

for (const [name, writers, options] of [
  ['a job that stops short of the margin', [['writer', 100]], { room: 12 * GIB, forMs: 50_000 }],
  ['a pod that fills it', [['writer', 10]], { podRate: 300 * MIB }],
  ['a pod that fills it, while YARN writes to another disk', [['writer', 900, '/data']], { podRate: 300 * MIB }],
  ['inodes, whoever takes them', [['writer', 10]], { podRate: 300 * MIB, gauge: { unit: 'inodes' } }],
  ['a file system that was full already, and a job that writes little', [['writer', 1]], { room: -GIB }],
]) {
  test(`nothing is evicted for ${name}, but the node is closed`, () => {
    const seen = fill(writers, options);
    assert.deepEqual([evicted(seen), seen.isClosed], [{ preempted: [], killed: [] }, true]);
  });
}

test('a file system that YARN does not use never closes the node', () => {
  assert.equal(fill([['writer', 900, '/data']], { podRate: 300 * MIB, gauge: { isShared: false } }).closedAt, null);
});

test('a full file system that holds only YARN’s logs does not close the node', () => {
  assert.equal(fill([['logger', 0.1]], { room: GIB, gauge: { isShared: false } }).closedAt, null);
});

test('the node opens again where a burst has left room', () => {
  const seen = fill([['writer', 8000]]);
  assert.deepEqual([seen.room > GAUGE.reserve, seen.closedAt !== null, seen.isClosed], [true, true, false]);
});

test('without the mode or a way to evict, the writer is only named', () => {
  for (const options of [
    { permissions: { mode: 'throttle' } },
    { permissions: { canPreempt: false }, localKills: false },
  ]) {
    const seen = fill([['writer', 500]], options);
    assert.deepEqual([evicted(seen), [...seen.withheld]], [{ preempted: [], killed: [] }, ['writer']]);
  }
});
