import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Forecaster } from '../../../dist/ceilings/forecaster.js';
import { StateStore } from '../../../dist/journal/state-store.js';
import { PROJECT, scratch } from '../scratch.js';

test('a file with points alone opens whole, and is saved with sums that give the same forecasts', async (t) => {
  const release = JSON.parse(readFileSync(join(PROJECT, 'test/golden/release/state/forecast.json'), 'utf8'));
  const podsCores = Array.from({ length: 240 }, (_, index) => (index % 18 < 6 ? 2 : 0));
  const data = { ...release.data, atMs: Date.now(), podsCores };
  const dir = scratch(t, { 'forecast.json': JSON.stringify({ ...release, data }) });
  const open = () => new Forecaster({}, new StateStore(dir, false, (_, warning) => assert.equal(warning, null)));

  const first = open();
  assert.equal(first.forecasts.podsCores.method, 'the same as 90 s ago');
  assert.equal(typeof first.forecasts.onlineBytes.error, 'number');
  await first.save();
  const saved = JSON.parse(readFileSync(join(dir, 'forecast.json'), 'utf8'));
  const { sums, ...points } = saved.data;
  assert.deepEqual([saved.version, points], [1, data]);
  assert.deepEqual(Object.keys(sums), ['podsCores', 'onlineCores', 'onlineBytes']);
  assert.deepEqual(open().forecasts, first.forecasts);
});
