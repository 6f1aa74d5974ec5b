import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allowed, makeContainer, makeCpuset } from '../rigs/cgroups.js';
import { KubeScene } from '../rigs/kubernetes/kube-scene.js';
import { startIn } from '../rigs/loads.js';
import { until } from '../rigs/wait.js';

const scene = KubeScene.forTests();

test('beneath the BestEffort pods, the cpuset is given up once Koordinator is on the node', async () => {
  const container = makeContainer('/kubepods/besteffort/hadoop-yarn');
  const { pid } = startIn(container, ['sleep', 600]);
  for (const path of ['/kubepods', '/kubepods/besteffort', '/kubepods/besteffort/hadoop-yarn']) makeCpuset(path);
  const daemon = await scene.start({ 'cpuset.throttle': true });
  await until('a narrow cpuset', () => allowed(pid) !== allowed('self'));
  await scene.setPool('2000', '8Gi');
  await until('the reason', async () => /koordlet writes/.test((await daemon.status()).cpuset.idleReason));
  assert.equal(allowed(pid), allowed('self'));
});
