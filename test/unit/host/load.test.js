import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hostLoadTask, parseCpuTicks } from '../../../dist/host/load.js';

test('idle and iowait are not busy, and a guest’s time counts once', () => {
  assert.deepEqual(parseCpuTicks('cpu  100 10 50 800 20 5 5 10 60 7\ncpu0 1 1 1 1 1 1 1 1 1 1\n'), {
    busy: 180,
    all: 1000,
  });
  assert.equal(parseCpuTicks('cpu0 1 1 1 1 1 1 1 1'), undefined);
});

test('this machine’s load is a share of it', async () => {
  const published = [];
  await hostLoadTask({ publish: ({ host }) => published.push(host) }).run();
  assert.ok(published[0].cpuBusy > 0 && published[0].cpuBusy <= 1);
});
