// What the ledger gives the metrics, and keeps for them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StateStore } from '../../../dist/journal/state-store.js';
import { Ledger } from '../../../dist/ledger/ledger.js';
import { LedgerDirectory } from '../../../dist/ledger/store/directory.js';
import { ledgerIn } from '../../../dist/ledger/store/files.js';
import { NO_OVERCOMMIT } from '../../../dist/model/metering.js';
import { scratch } from '../scratch.js';
import { containerOf, ETL } from './entries.js';

const CIRCUMSTANCES = { yarnPath: '/hadoop-yarn', mode: 'enforce', overcommit: NO_OVERCOMMIT };
const noCounters = () => ({ usageUs() {}, unreclaimableBytes() {}, stallUs() {}, close() {} });

test('the metrics’ totals outlive a restart, but not a long gap, and rise only when they are written', async (t) => {
  const dir = scratch(t);
  const readings = [];
  const open = () =>
    new Ledger(noCounters, new StateStore(dir, false, () => {}), new LedgerDirectory(ledgerIn(dir)), (reading) => ({
      count: readings.push(reading),
    }));
  const ledger = open();
  ledger.read(CIRCUMSTANCES);
  ledger.end({ container: containerOf(ETL, 2), route: 'rm', reason: 'headroom', isCause: false });
  ledger.read(CIRCUMSTANCES);
  await ledger.flush();
  assert.deepEqual(
    readings.map(({ node }) => node.seconds > 0),
    [false, true],
  );
  assert.deepEqual(open().keptMetrics, { count: 2 });
  const laterMs = Date.now() + 3_600_000;
  t.mock.method(Date, 'now', () => laterMs);
  assert.equal(open().keptMetrics, undefined);
});
