// YARN's part of the batch pool, with and without Koordinator.
import assert from 'node:assert/strict';
import { copyFileSync } from 'node:fs';
import { test } from 'node:test';
import { Cgroup, isV2, makeContainer } from '../rigs/cgroups.js';
import { batch, KubeScene, NODE, NODE_MANAGER_LABEL, ORIGIN, PODS, ratioOf } from '../rigs/kubernetes/kube-scene.js';
import { spin, startIn } from '../rigs/loads.js';
import { FLOOR_CORES, untilQuota } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const GIB = 2 ** 30;
const scene = KubeScene.forTests();
const { kube } = scene;
const yarnAt = (path) => makeContainer(path) && new Cgroup(path);
const batchBytes = async (daemon) => (await daemon.status()).memory.ceilings.find(({ name }) => name === 'batch').bytes;
const untilProblem = (daemon, pattern) =>
  until(`the problem ${pattern}`, async () => pattern.test((await daemon.status()).kubernetes.problems.join('\n')));

test('the ceiling is the lesser of the ratio’s part and what bound pods leave', async () => {
  const yarn = yarnAt('/hadoop-yarn');
  await scene.setPool('1600', '4Gi');
  await scene.bind('node-manager', { labels: NODE_MANAGER_LABEL, requests: batch('1k', '1Gi') });
  const daemon = await scene.start();
  await untilQuota(yarn, 1.6);
  await scene.setConfig({ 'colocation-config': { enable: true, ...ratioOf(75, 50) } });
  await untilQuota(yarn, 1.2);

  await scene.bind('small', { requests: batch('200', '1Gi') });
  await scene.bind('prod', { labels: { 'cotenant.dev/class': 'training' }, requests: { cpu: '1' } });
  await scene.bind('large', { labels: { 'cotenant.dev/class': 'online' }, requests: batch('600', '2Gi') });
  await untilQuota(yarn, 0.8);
  await until('the memory ceiling', async () => (await batchBytes(daemon)) === GIB);
  const { target } = (await daemon.status()).cpu;
  assert.deepEqual(
    [target.name, target.reason],
    ['batch', 'training pods request 0.8 cores of Koordinator’s batch pool of 1.6 cores'],
  );

  await scene.bind('huge', { requests: batch('4k', '1Gi') });
  await untilQuota(yarn, FLOOR_CORES);
  await kube.remove(`${PODS}/huge`);
  await kube.patch(`${PODS}/large/status`, { status: { phase: 'Failed' } });
  await untilQuota(yarn, 1.2);
  await until('the memory ceiling', async () => (await batchBytes(daemon)) === 2 * GIB);
});

test('the ratio follows the other key, the node’s overrides and its labels, and outlasts bad input', async () => {
  const yarn = yarnAt('/hadoop-yarn');
  await scene.setPool('2k', '4Gi');
  const nodeConfigs = [
    { nodeSelector: { matchLabels: { pool: 'gpu' } }, ...ratioOf(25) },
    { nodeSelector: { matchExpressions: [{ key: 'pool', operator: 'Exists' }] }, ...ratioOf(50) },
  ];
  await scene.setConfig({
    'colocation-config': { enable: true },
    'slo-colocation-config': { ...ratioOf(80, 75), nodeConfigs },
  });
  const daemon = await scene.start({ 'batch.ratio.cpu': '10%' });
  await untilQuota(yarn, 1);
  await kube.patch(NODE, { metadata: { labels: { pool: 'gpu' } } });
  await untilQuota(yarn, 0.5);
  assert.equal(await batchBytes(daemon), 3 * GIB);

  await scene.setConfig({ 'colocation-config': '{"thirdPartyResourceConfig": [' });
  await untilProblem(daemon, /colocation-config: it: expected JSON; the last good/);
  await scene.setConfig({ 'colocation-config': ratioOf(800) });
  await scene.annotate({ [ORIGIN]: { resources: batch('plenty', '1Gi') } });
  await untilProblem(daemon, /originExtendedAllocatable cannot be read.*\n.*batchCpu: expected a number from 0 to 100/);
  assert.deepEqual([yarn.quotaCores, await daemon.metric('cotenant_kubernetes_bad_inputs')], [0.5, 2]);
  await scene.setConfig({});
  await untilQuota(yarn, 0.2);
});

test('without Koordinator the pool is what online pods leave, and what training pods use is not counted twice', async () => {
  const yarn = yarnAt('/hadoop-yarn');
  const web = await scene.run('web');
  const daemon = await scene.start();
  assert.deepEqual([(await daemon.status()).kubernetes.pool.source, yarn.quotaCores], ['own', Infinity]);
  const trainer = await scene.run('trainer', {
    labels: { 'cotenant.dev/class': 'training' },
    requests: { cpu: '500m' },
  });
  await untilQuota(yarn, 1.5);

  for (const pod of [web, trainer]) {
    pod.container.bandwidth = [50_000, 100_000];
    spin(pod.container, 1);
  }
  await until('a pool of a core and a half', async () => {
    const { forecast, kubernetes } = await daemon.status();
    return forecast.podsCores.value > 0.9 && forecast.onlineCores.value < 0.6 && kubernetes.pool.size.cpu < 1.8;
  });
  const { size } = (await daemon.status()).kubernetes.pool;
  await until('the quota', () => Math.abs(yarn.quotaCores - (size.cpu - 0.5)) < 0.001);
  assert.deepEqual(await scene.allocations(), []);
});

test('it warns until koordlet would count YARN as batch work', async () => {
  await scene.setPool('2k', '4Gi');
  const atRoot = await scene.start();
  await until('the warning', () => atRoot.said(/koordlet counts \/hadoop-yarn as online load; move it/).length > 0);
  await atRoot.stop();

  yarnAt('/kubepods/besteffort/hadoop-yarn');
  const daemon = await scene.start();
  assert.match((await daemon.status()).kubernetes.koordletWarning, /declare it in host-application-config/);
  const cgroupPath = { base: 'KubepodsBesteffort', relativePath: 'hadoop-yarn/' };
  await scene.setConfig({ 'host-application-config': { applications: [{ name: 'yarn', qos: 'BE', cgroupPath }] } });
  await until('no warning', async () => (await daemon.metric('cotenant_koordlet_miscounts_yarn')) === 0);
});

test('koordlet’s memory threshold comes from the ConfigMap, while its strategy is enabled', async () => {
  await scene.setPool('500', '4Gi');
  const daemon = await scene.start();
  const { node, reserveBytes: headroomBytes } = (await daemon.status()).memory;
  for (const [clusterStrategy, part] of [
    [{ enable: true }, 0.3],
    [{ enable: true, memoryEvictThresholdPercent: 90 }, 0.1],
    [{ enable: false, memoryEvictThresholdPercent: 90 }, 0],
  ]) {
    await scene.setConfig({ 'resource-threshold-config': { clusterStrategy } });
    const expectedBytes = headroomBytes + Math.round(part * node.totalBytes);
    await until('the reserve', async () => (await daemon.status()).memory.reserveBytes === expectedBytes);
  }

  await scene.setConfig({ 'resource-threshold-config': { clusterStrategy: { enable: true } } });
  await until('the threshold', async () => (await daemon.status()).memory.reserveBytes > headroomBytes);
  // A shell stands in for a koordlet whose gate is off.
  copyFileSync('/bin/sh', '/run/koordlet');
  startIn(Cgroup.make('/koordlet'), [
    '/run/koordlet',
    '-c',
    'while :; do sleep 1; done',
    '-feature-gates=CPUBurst=true',
  ]);
  await until('the gate to be read', async () => (await daemon.status()).memory.reserveBytes === headroomBytes);
});

test('under besteffort, koordlet can always lower the tier’s quota, and YARN keeps to its limit all the same', async () => {
  const [tier, yarn] = [new Cgroup('/kubepods/besteffort'), yarnAt('/kubepods/besteffort/hadoop-yarn')];
  await scene.setPool('500', '4Gi');
  await scene.setConfig({
    'resource-threshold-config': { clusterStrategy: { enable: true, cpuSuppressPolicy: 'cfsQuota' } },
  });
  const daemon = await scene.start();
  spin(yarn.children[0], 2);
  await until('the limit', async () => (await daemon.status()).cpu.quotaCores === 0.5);
  const [startMs, usedMs] = [performance.now(), yarn.usageMs];
  await until('YARN to get on', () => yarn.usageMs - usedMs >= 2000);
  assert.ok((yarn.usageMs - usedMs) / (performance.now() - startMs) < 0.6);

  const seen = new Set();
  await until(
    'both of its turns',
    () => {
      seen.add(yarn.quotaCores);
      // The least that koordlet sets. It throws if the kernel refuses.
      tier.bandwidth = [2000, 100_000];
      tier.bandwidth = [Infinity, 100_000];
      return isV2 || seen.size === 2;
    },
    60_000,
  );
  for (let write = 0; write < 200; write++) {
    tier.bandwidth = [2000, 100_000];
    tier.bandwidth = [Infinity, 100_000];
    await daemon.status();
  }
  assert.deepEqual([...seen].sort(), isV2 ? [0.5] : [0.01, Infinity]);
});
