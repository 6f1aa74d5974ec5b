import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Owners, ownersTask } from '../../../../dist/yarn/containers/owners.js';

test('the RM is asked about one application in a turn, the largest first, and about each once', async () => {
  const owners = new Owners();
  const asked = [];
  const readApplication = async (id) => {
    asked.push(id);
    if (id === 'forgotten') throw new Error('404');
    return { queue: `root.${id}`, user: 'spark' };
  };
  const rests = [];
  const task = ownersTask({ wake: (ms) => rests.push(ms) }, owners, { manager: { readApplication }, turnMs: 200_000 });
  for (const [id, weight] of Object.entries({ small: 1, forgotten: 9, large: 5 })) owners.want(id, weight);
  for (let count = 0; count < 3; count++) task.notice({}, { metering: {} });
  for (let count = 0; count < 3; count++) rests.push(await task.run());
  await owners.ask('large', { readApplication });
  assert.deepEqual(
    [asked, owners.takeNews(), owners.get('small').queue],
    [['forgotten', 'large', 'small'], ['large', 'small'], 'root.small'],
  );
  assert.deepEqual(
    rests.map((ms) => (ms >= 100_000 && ms <= 300_000) || ms),
    [true, true, true, Infinity],
  );
});

test('the NodeManager’s user stands until the RM has answered', () => {
  const owners = new Owners();
  owners.notice('container_e03_1700000000000_0007_01_000002', 'hive');
  assert.deepEqual(owners.get('application_1700000000000_0007'), { user: 'hive', queue: undefined, name: undefined });
});
