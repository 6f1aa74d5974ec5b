import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LedgerTask } from '../../../dist/ledger/task.js';

test('a last reading that fails does not fail the stop, and the earlier ones are still written', async (t) => {
  const ledger = { containers: { isListed: true }, read: t.mock.fn(() => assert.fail('EMFILE')), flush: t.mock.fn() };
  await new LedgerTask({ state: { topology: {}, planned: {} } }, ledger).finish();
  assert.deepEqual([ledger.read.mock.callCount(), ledger.flush.mock.callCount()], [1, 1]);
});
