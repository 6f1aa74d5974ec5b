import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Owners } from '../../../../dist/yarn/containers/owners.js';
import { ownersTask } from '../../../../dist/yarn/containers/owners-task.js';

const TURN_MS = 200_000;

/** Runs the task for as many turns, beside a sync that makes `syncCalls` in each. */
async function ask(t, weights, turns, syncCalls) {
  let nowMs = 0;
  t.mock.method(process, 'hrtime', () => [nowMs / 1e3, 0]);
  const [owners, asked] = [new Owners(), []];
  const readApplication = async (id) => {
    link.calls++;
    asked.push(id);
    if (id === 'forgotten') throw new Error('404');
    return { queue: `root.${id}`, user: 'spark' };
  };
  const link = { manager: { readApplication }, turnMs: TURN_MS, calls: 0 };
  const wakes = [];
  const task = ownersTask({ wake: (ms) => wakes.push(ms) }, owners, link);
  for (let turn = 0; turn < turns; turn++) {
    for (const [id, weight] of Object.entries(weights)) owners.want(id, turn === 0 ? weight : 0);
    task.notice({}, { metering: {} });
    nowMs += TURN_MS;
    link.calls += syncCalls(turn);
    await task.run();
  }
  assert.ok(wakes[0] >= TURN_MS / 2);
  return { owners, asked, calls: link.calls };
}

test('the RM is asked about the largest application first, and one that it does not know goes last', async (t) => {
  const { owners, asked } = await ask(t, { small: 1, forgotten: 9, large: 5 }, 4, () => 1);
  assert.deepEqual(
    [asked, owners.takeNews(), owners.get('small').queue],
    [['forgotten', 'large', 'small', 'forgotten'], ['large', 'small'], 'root.small'],
  );
});

test('names take only the routine calls that the sync leaves', async (t) => {
  const weights = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`job-${index}`, 1]));
  const { asked, calls } = await ask(t, weights, 40, (turn) => 1 + (turn % 2));
  assert.deepEqual([asked.length, calls], [20, 80]);
});

test('the NodeManager’s user stands until the RM has answered', () => {
  const owners = new Owners();
  owners.notice('container_e03_1700000000000_0007_01_000002', 'hive');
  assert.deepEqual(owners.get('application_1700000000000_0007'), { user: 'hive', queue: undefined, name: undefined });
});
