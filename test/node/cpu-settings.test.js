import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { isV2, makeContainer } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { busyNode, cleanUpAfterEach, FLOOR_CORES, untilFloor, untilUnlimited, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const REACT = { 'cpu.prevent': false };

for (const [original, throttled] of [
  [
    [1_000_000, 625_000],
    [62_500, 625_000],
  ],
  [
    [Infinity, 31_250],
    [3125, 31_250],
  ],
  // The floor would be 0.4 ms here, and the least quota is 1 ms.
  [
    [7000, 4000],
    [10_000, 100_000],
  ],
]) {
  test(`a quota and period of ${original} go to ${throttled} and back`, async () => {
    const { pod, yarn } = busyNode();
    yarn.bandwidth = original;
    await startDaemon(REACT);
    const load = spin(pod.container, 2);
    await until('the floor', () => String(yarn.bandwidth) === String(throttled));
    await load.stop();
    await until('the original', () => String(yarn.bandwidth) === String(original));
  });
}

test('containers with quotas of their own do not keep YARN above the floor, and get them back', async () => {
  const { pod, yarn, container } = busyNode();
  container.bandwidth = [150_000, 100_000];
  const daemon = await startDaemon(REACT);
  const late = makeContainer();
  late.bandwidth = [1_000_000, 833_333];
  const load = spin(pod.container, 2);
  await untilFloor(yarn);
  // v2 needs no such care, and gets none.
  assert.equal(container.quotaCores, isV2 ? 1.5 : FLOOR_CORES);

  const expected = [
    [Infinity, 100_000],
    [150_000, 100_000],
    [1_000_000, 833_333],
  ];
  const bandwidths = () => [yarn, container, late].map((cgroup) => cgroup.bandwidth);
  await load.stop();
  await until('every original', () => String(bandwidths()) === String(expected));
  spin(pod.container, 2);
  await untilFloor(yarn);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual(bandwidths(), expected);
});

test('the floor can be configured', async () => {
  const { pod, yarn } = busyNode();
  await startDaemon({ ...REACT, 'cpu.floor': '20%' });
  spin(pod.container, 2);
  await until('the floor', () => yarn.quotaCores === 0.4);
  await whileItRuns(pod, 1000, () => assert.ok(yarn.quotaCores >= 0.4));
});

test('a quota that is overwritten under pressure is repaired', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon(REACT);
  spin(pod.container, 2);
  await untilFloor(yarn);
  yarn.bandwidth = [Infinity, 100_000];
  await untilFloor(yarn);
  await until('the report', async () => (await daemon.metric('cotenant_overwrites_total{setting="quota"}')) === 1);
});

test('a setting that keeps being overwritten is reported, and left alone for longer each time', async () => {
  const { yarn } = busyNode();
  const daemon = await startDaemon();
  for (let round = 1; round <= 5; round++) {
    await until('a repair', () => yarn.isIdle);
    yarn.write('cpu.idle', 0);
    await until('the report', () => daemon.events('setting_overwritten').length === round);
  }
  assert.deepEqual(
    daemon.events('setting_overwritten').map(({ backOffMs }) => backOffMs),
    [0, 0, 0, 2000, 4000],
  );
  assert.equal(await daemon.metric('cotenant_cpu_contested'), 1);
});

test('a quota that the NodeManager sets at rest becomes the capacity, and outlives the daemon', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon(REACT);
  yarn.bandwidth = [160_000, 100_000];
  await until('the new capacity', async () => (await daemon.status()).cpu.target.cores === 1.6);
  spin(pod.container, 2);
  await untilFloor(yarn);
  await daemon.stop();
  assert.equal(yarn.quotaCores, 1.6);
});

test('the mode changes live, and observe puts everything back', async () => {
  const { pod, yarn } = busyNode();
  await startDaemon({ ...REACT, mode: 'observe' });
  spin(pod.container, 2);
  assert.deepEqual(await cotenant(['mode', 'throttle']), { status: 0, stdout: 'throttle\n', stderr: '' });
  await untilFloor(yarn);
  await cotenant(['mode', 'observe']);
  await untilUnlimited(yarn);
  await whileItRuns(pod, 500, () => assert.equal(yarn.quotaCores, Infinity));
});

test('observe lifts the idle class, and a stop keeps what the owner has set since', async () => {
  const { yarn } = busyNode();
  const daemon = await startDaemon();
  await until('the idle class', () => yarn.isIdle);
  await cotenant(['mode', 'observe']);
  await until('the original priority', () => !yarn.isIdle);
  yarn.bandwidth = [120_000, 100_000];
  await until('the journal', () => readFileSync(`${STATE_DIR}/journal.json`, 'utf8').includes('120000'));
  await daemon.stop();
  assert.equal(yarn.quotaCores, 1.2);
});
