// Runs in a guest with 32 CPUs, two to a core, of which the node has half.
import '../rigs/guest/whole-guest.js';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseIds } from '../../dist/model/id-list.js';
import { until } from '../rigs/wait.js';

const { Cgroup, makeContainer, makePod } = await import('../rigs/cgroups.js');
const { startDaemon } = await import('../rigs/daemon.js');
const { spin } = await import('../rigs/loads.js');
const { cleanUpAfterEach } = await import('../rigs/scene.js');

cleanUpAfterEach();
const SLOW_MS = 400_000;
const soon = (what, probe) => until(what, probe, SLOW_MS, 1000);
const cpusOf = (cgroup) => parseIds(cgroup.read('cpuset.cpus.effective'));

/** The pod is pinned, so under any quota YARN goes on taking turns on its CPUs. */
async function harmPod(yarnCpus) {
  const node = Cgroup.make('/node');
  node.write('cpuset.cpus', '16-31');
  node.write('cgroup.subtree_control', '+cpuset');
  const [pod, container] = [makePod('/node'), makeContainer('/node/hadoop-yarn')];
  // Or the balancer would leave the pod's CPUs to it.
  new Cgroup('/node/kubepods').weight = 1;
  const daemon = await startDaemon({ 'cpu.prevent': false });
  spin(container, 16, yarnCpus);
  const load = spin(pod.container, 2, '16-17');
  return { daemon, load, yarn: new Cgroup('/node/hadoop-yarn') };
}

test('by default, a pod that the quota does not relieve gets whole cores, until it stops', async (t) => {
  const { daemon, load, yarn } = await harmPod();
  const cpus = await soon('YARN to leave the pod’s core', () => !cpusOf(yarn).includes(16) && cpusOf(yarn));
  t.diagnostic(`YARN has ${cpus}`);
  for (const cpu of cpus) assert.ok(cpus.includes(cpu ^ 1), `${cpus} splits a core`);
  assert.ok((await daemon.metric('cotenant_cpu_sibling_seconds_total')) > 0);
  assert.equal((await daemon.status()).sensor.name, 'ebpf');
  await load.stop();
  await soon('YARN to have every CPU', () => cpusOf(yarn).length === 16);
  assert.equal(await daemon.stop(), 0);
  // The kernel refuses to empty the list, and one of every CPU follows the parent's just as well.
  assert.ok(['', '0-31'].includes(yarn.read('cpuset.cpus')), yarn.read('cpuset.cpus'));
});

test('a job that has chosen its own CPUs keeps them, and the daemon says why', async () => {
  const { daemon, yarn } = await harmPod('16-23');
  await soon('the reason', () => daemon.said(/a job has chosen its own CPUs.*cpuset\.throttle/).length > 0);
  assert.equal(yarn.read('cpuset.cpus'), '');
});
