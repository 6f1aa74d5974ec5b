import assert from 'node:assert/strict';
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { StateStore } from '../../../dist/journal/state-store.js';
import { Checkpoint } from '../../../dist/ledger/store/checkpoint.js';
import { lineOf } from '../../../dist/ledger/store/format.js';
import { LedgerReader } from '../../../dist/ledger/store/reader.js';
import { LedgerWriter } from '../../../dist/ledger/store/writer.js';
import { PROJECT, scratch } from '../scratch.js';
import { ADHOC, ETL, fill, HOUR_MS, MINUTE_MS, minute, START_MS } from './entries.js';

const ALWAYS = { fromMs: 0, toMs: Infinity };
const CURSORS = { epochMs: START_MS, atMs: 1, containers: [] };
const filesIn = (stateDir) => readdirSync(join(stateDir, 'ledger')).sort();
const between = (from, to) => ({ fromMs: START_MS + from * MINUTE_MS, toMs: START_MS + to * MINUTE_MS });

/** Each of the usual minutes has sixty core-seconds. */
function minutesIn(stateDir, span = ALWAYS, expectedWarnings = 0) {
  const reader = new LedgerReader(stateDir);
  const count = (reader.totalsIn(span).applications.get(ETL)?.[4][1] ?? 0) / 60;
  assert.equal(reader.warnings.size, expectedWarnings, [...reader.warnings].join());
  return count;
}

const openWriter = (stateDir, directory) =>
  new LedgerWriter(new StateStore(stateDir, false, assert.fail).open('ledger', Checkpoint), directory);

test('past hours are packed, and any span of whole or cut hours adds up', async (t) => {
  const dir = scratch(t);
  await fill(
    dir,
    Array.from({ length: 27 }, (_, index) => minute(5 * index)),
  );
  const sealed = ['13', '14'].flatMap((hour) =>
    ['jsonl.gz', 'totals.json.gz'].map((end) => `2027-01-31T${hour}Z.${end}`),
  );
  assert.deepEqual(filesIn(dir), [...sealed, '2027-01-31T15Z.jsonl']);
  const spans = [ALWAYS, between(0, 60), between(55, 125), between(5, 6), between(6, 10), between(-90, 0)];
  assert.deepEqual(
    spans.map((span) => minutesIn(dir, span)),
    [27, 12, 14, 1, 0, 0],
  );
  for (const name of filesIn(dir)) assert.equal(statSync(join(dir, 'ledger', name)).mode & 0o077, 0);
});

test('a line that a crash cut short loses only itself', async (t) => {
  const dir = scratch(t);
  await fill(dir, [minute(0)]);
  appendFileSync(join(dir, 'ledger', filesIn(dir)[0]), lineOf(minute(1)).slice(0, 50));
  assert.equal(minutesIn(dir), 1);
  await fill(dir, [minute(2)]);
  assert.equal(minutesIn(dir, ALWAYS, 1), 2);
  await fill(dir, [minute(60)]);
  assert.equal(minutesIn(dir), 3);
});

test('a crash in the middle of packing, or a clock that is set back, counts no minute twice and loses none', async (t) => {
  const dir = scratch(t);
  await fill(dir, [minute(0), minute(1)]);
  const open = join(dir, 'ledger', filesIn(dir)[0]);
  const before = readFileSync(open);
  await fill(dir, [minute(60)]);
  writeFileSync(open, before);
  assert.equal(minutesIn(dir), 3);
  await fill(dir, [minute(1)]);
  assert.equal(minutesIn(dir), 4);
  await fill(dir, [minute(61)]);
  assert.deepEqual([minutesIn(dir), minutesIn(dir, between(1, 2))], [5, 2]);
});

test('damaged totals are summed again from the minutes, and damaged minutes are named', async (t) => {
  const dir = scratch(t);
  await fill(dir, [minute(0), minute(60)]);
  const [minutes, totals] = filesIn(dir).map((name) => join(dir, 'ledger', name));
  writeFileSync(totals, 'rubbish');
  assert.equal(minutesIn(dir), 2);
  writeFileSync(minutes, gzipSync(Buffer.alloc(65 * 2 ** 20)));
  assert.equal(minutesIn(dir, ALWAYS, 1), 1);
});

test('a newer release’s minutes are refused by a reader, and left as they are by the daemon', async (t) => {
  const dir = scratch(t, { 'ledger/2027-01-31T13Z.jsonl': '{"version":2}\n' });
  await fill(dir, [minute(60)]);
  assert.deepEqual(filesIn(dir), ['2027-01-31T13Z.jsonl', '2027-01-31T14Z.jsonl']);
  assert.throws(() => minutesIn(dir), /T13Z\.jsonl: a newer release wrote it/);
});

test('two weeks are kept, however far the clock leaps, and other files are left alone', async (t) => {
  const hours = Array.from({ length: 340 }, (_, hour) => minute(60 * hour));
  const nameOf = ({ minuteMs }) => `ledger/${new Date(minuteMs).toISOString().slice(0, 13)}Z.jsonl.gz`;
  const dir = scratch(t, {
    'ledger/notes': '',
    ...Object.fromEntries(hours.map((one) => [nameOf(one), gzipSync(lineOf(one))])),
  });
  await fill(dir, [minute(60 * 24 * 3650)]);
  const reader = new LedgerReader(dir);
  assert.deepEqual([minutesIn(dir), reader.sinceMs, filesIn(dir).at(-1)], [337, START_MS + 4 * HOUR_MS, 'notes']);
});

test('the oldest hours go to keep it under its cap, and an hour that is over it alone is refused', async (t) => {
  const dir = scratch(t);
  const sizeOf = () => filesIn(dir).reduce((sum, name) => sum + statSync(join(dir, 'ledger', name)).size, 0);
  const directory = await fill(dir, [], 3000);
  for (let number = 0; number < 600; number += 20) {
    await directory.append(minute(number));
    assert.ok(sizeOf() <= 3000, `${sizeOf()} bytes`);
  }
  assert.deepEqual([minutesIn(dir, between(0, 60)), minutesIn(dir, between(420, 600))], [0, 9]);
  const large = minute(599, { pods: { ['a'.repeat(3000)]: { lostCpuSeconds: 1 } } });
  await assert.rejects(directory.append(large), /over ledger\.maxSize/);
  assert.equal(minutesIn(dir, between(420, 600)), 9);
});

test('a name that comes after the span still names its application', async (t) => {
  const dir = scratch(t);
  const named = minute(70, { applications: {}, owners: { [ETL]: { queue: 'root.etl' }, [ADHOC]: { queue: 'other' } } });
  await fill(dir, [minute(50, { owners: { [ETL]: { user: 'spark' } } }), named, minute(200)]);
  const { applications } = new LedgerReader(dir).totalsIn(between(0, 60));
  assert.deepEqual([...applications.values()], [[ETL, 'spark', 'root.etl', null, [0, 60]]]);
});

test('the minute that has begun is read from the checkpoint, and filed once by the next run', async (t) => {
  const dir = scratch(t);
  const first = openWriter(dir, await fill(dir, []));
  for (const number of [0, 0, 1]) first.add(minute(number), CURSORS);
  await first.flush();
  assert.equal(minutesIn(dir), 3);
  const second = openWriter(dir, await fill(dir, []));
  second.add(minute(1), CURSORS);
  second.add(minute(2, { applications: {} }), CURSORS);
  await second.flush();
  rmSync(join(dir, 'ledger.json'));
  assert.equal(minutesIn(dir), 4);
});

test('while the directory cannot be written that is reported, and the minutes wait', async (t) => {
  const dir = scratch(t, { ledger: 'in the way' });
  const writer = openWriter(dir, await fill(dir, []));
  for (const number of [0, 1, 2]) writer.add(minute(number), CURSORS);
  await writer.flush();
  assert.equal(writer.error, 'EEXIST');
  rmSync(join(dir, 'ledger'));
  writer.add(minute(3), CURSORS);
  await writer.flush();
  assert.deepEqual([writer.error, minutesIn(dir)], [null, 4]);
});

test('an idle node writes nothing', async (t) => {
  const dir = scratch(t);
  const writer = openWriter(dir, await fill(dir, []));
  writer.add(minute(0, { applications: {} }), CURSORS);
  await writer.flush();
  assert.deepEqual(readdirSync(dir), []);
  assert.throws(() => new LedgerReader(dir), /has no ledger yet/);
});

test('format 1 reads as it was written', (t) => {
  const dir = scratch(t);
  mkdirSync(join(dir, 'ledger'));
  cpSync(join(PROJECT, 'test/unit/fixtures/ledger-1.jsonl'), join(dir, 'ledger/2027-01-31T13Z.jsonl'));
  const [entry] = new LedgerReader(dir).minutesWith(ETL, ALWAYS);
  assert.deepEqual(entry.applications.get(ETL), {
    ...{ allocatedCoreSeconds: 1, usedCoreSeconds: 2, allocatedGibSeconds: 3, usedGibSeconds: 4 },
    ...{ contendedSeconds: 5, throttledSeconds: 6, starvedSeconds: 7, cappedSeconds: 8, reclaimedSeconds: 9 },
    ...{ evictions: 10, lostCoreSeconds: 11, lostGibSeconds: 12, overLimitCoreSeconds: 13, withheldEvictions: 14 },
  });
  assert.deepEqual(
    [entry.node, [...entry.pods], [...entry.owners], entry.slowdowns[0].least, entry.endings[0].route],
    [
      { seconds: 60, observeSeconds: 1, overcommitGibSeconds: 2, possibleGibSeconds: 3 },
      [['shop/web-0', { lostCpuSeconds: 1, lostMemorySeconds: 2, lostDiskSeconds: 3 }]],
      [[ETL, { user: 'spark', queue: 'root.etl', name: 'nightly' }]],
      0.5,
      'rm',
    ],
  );
});
