// Each load runs first with no daemon, which shows what the kernel alone makes of it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { clearNode, isEmulated } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import * as cases from '../rigs/loads/memory-cases.js';
import { cleanUpAfterEach } from '../rigs/scene.js';

cleanUpAfterEach();

async function compare(t, run) {
  const control = await run(() => undefined);
  await clearNode();
  const managed = await run(() => startDaemon({ 'disk.protect': false }));
  t.diagnostic(JSON.stringify({ control, managed }));
  return { control, managed };
}

for (const [name, run] of [
  ['a pod’s MADV_FREE', cases.lazyFree],
  ['a host service’s MADV_FREE', cases.lazyFreeInService],
  ['the holes in huge pages', cases.splitHugePages],
  ['a flood of dentries', cases.dentries],
]) {
  test(`what the kernel can drop costs no container: ${name}`, async (t) => {
    const unharmed = { podLives: true, lost: 0 };
    assert.deepEqual(await compare(t, run), { control: unharmed, managed: unharmed });
  });
}

test('memory that is in use again after MADV_FREE is not counted on', async (t) => {
  const { control, managed } = await compare(t, cases.reusedLazyFree);
  assert.equal(control.podLives, false);
  assert.deepEqual(managed, { podLives: true, lost: 1 });
});

for (const [name, run] of [
  ['leaks', cases.leak],
  ['keeps writing to what it has freed', cases.leakAfterFree],
  // Emulation makes every scan slow, so there the case above is this one.
  ...(isEmulated ? [] : [['is slow to scan and keeps writing to what it has freed', cases.largeLeakAfterFree]]),
  ['fills tmpfs', cases.fillsTmpfs],
]) {
  test(`a container that ${name} goes, and not the newer ones`, async (t) => {
    const { control, managed } = await compare(t, run);
    assert.equal(control.podLives, false);
    assert.deepEqual([managed.podLives, managed.culpritGoes], [true, true]);
    assert.ok(managed.lost <= 1);
  });
}

for (const [name, shards, history] of [
  ['shards', 4, false],
  ['one file that was in the cache before', 1, true],
]) {
  test(`four pods that stream ${name} cost one container in all`, async (t) => {
    const files = await cases.streamData(shards, { history });
    const { lost, podLives } = await cases.streams(() => startDaemon({ 'disk.protect': false }), files);
    t.diagnostic(`${lost} lost`);
    assert.ok(podLives && lost <= 1);
  });
}

test('a BestEffort pod’s surge costs at most one container more than must go', async (t) => {
  const { control, managed } = await compare(t, cases.surge);
  assert.deepEqual([control.podLives, managed.podLives], [false, true]);
  assert.ok(managed.lost <= managed.least + 1);
});

test('a Burstable pod’s surge that leaves the margin costs no more containers than the kernel takes', async (t) => {
  // At a higher rate, whether its last moments look like a fall to nothing is a matter of timing, for the benchmark.
  const how = { claimMib: 1179, isBurstable: true, perSecond: 200 };
  const { control, managed } = await compare(t, (start) => cases.surge(start, how));
  assert.deepEqual(managed, control);
  assert.equal(managed.podLives, true);
});
