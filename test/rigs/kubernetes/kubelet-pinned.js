// The guest's half of the test of kubelet's static CPU policy. Its arguments are those of kubelet-node.js.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../wait.js';
import { createPod, IMAGE, kubectl, startKubelet } from './kubelet.js';

// The whole guest is disposable, which the import above has made sure of.
writeFileSync('/run/cotenant-disposable-node', '');
const { allowed, Cgroup, makeContainer } = await import('../cgroups.js');
const { startDaemon } = await import('../daemon.js');
const { HARD_LIMIT_FILE, hold, MIB } = await import('../memory.js');

const [driver, dir] = process.argv.slice(2);
const [nodeName, kubeconfig] = ['worker-1', `${dir}/kubelet.kubeconfig`];
const slowly = (what, probe) => until(what, () => sleep(500).then(probe), 240_000);
const placeOf = ({ pid }) => `${allowed(pid)} ${allowed(pid, 'Mems')}`;
const create = (name, container) =>
  createPod(kubeconfig, {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'default', labels: { role: name } },
    spec: {
      nodeName,
      hostNetwork: true,
      terminationGracePeriodSeconds: 0,
      containers: [{ name, image: IMAGE, ...container }],
    },
  });

await startKubelet({
  driver,
  nodeName,
  kubeconfig,
  logDir: dir,
  more: { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' },
});
const trainer = '/busybox dd if=/dev/zero bs=48M count=1 | /busybox sleep 86400';
create('trainer', { command: ['/busybox', 'taskset', '-c', '1', '/busybox', 'sh', '-c', trainer] });
// Until YARN has a cgroup, the daemon does not look at the nodes.
Cgroup.make('/hadoop-yarn');
const daemon = await startDaemon({
  kubernetes: { kubeconfig: `${dir}/guest.kubeconfig`, nodeName },
  cpuset: { avoidPinned: true, kubeletState: '/mnt/kubelet/cpu_manager_state', numa: true },
  'classes.training.selectors': ['role=trainer'],
  'batch.enabled': false,
});
const podNamed = async (name) =>
  new Cgroup((await daemon.status()).kubernetes.pods.find((pod) => pod.name === `default/${name}`).cgroups[0]);
const processesOf = async (name) => (await podNamed(name)).children.flatMap(({ pids }) => pids);
const residentBytes = (pid) => readFileSync(`/proc/${pid}/statm`, 'utf8').split(' ')[1] * 4096;
await slowly('the trainer’s data', async () =>
  (await processesOf('trainer')).some((pid) => residentBytes(pid) > 48 * MIB),
);

// So that the trainer's node has the more room, and would be chosen but for the trainer.
const roomOn = async (id) => (await daemon.status()).cpuset.numa.nodes[id].roomBytes;
const ballast = Cgroup.make('/ballast');
await slowly('the nodes', async () => (await roomOn(1)) > 0);
while ((await roomOn(0)) > (await roomOn(1)) - 64 * MIB) await hold(ballast, 64, { prefix: ['taskset', '-c', 0] }).held;
const sized = makeContainer();
sized.write(HARD_LIMIT_FILE, 64 * MIB);
const [bound, free] = [hold(sized, 8), hold(makeContainer(), 8)];
assert.equal(await slowly('a binding', () => /^(\d) \1$/.exec(placeOf(bound))?.[0]), '0 0');
assert.equal(placeOf(free), '0-1 0-1');

const size = { cpu: '1', memory: '64Mi' };
create('pinned', { resources: { requests: size, limits: size } });
await slowly('the pod to have its CPU', async () => (await processesOf('pinned')).some((pid) => allowed(pid) === '1'));
await slowly('YARN to leave that CPU', () => placeOf(free) === '0 0-1');
assert.equal((await daemon.status()).cpuset.pinnedCpus, '1');

kubectl(kubeconfig, ['delete', '--raw', '/api/v1/namespaces/default/pods/pinned']);
await slowly('YARN to have it back', () => placeOf(free) === '0-1 0-1');
assert.equal(await daemon.stop(), 0);
assert.equal(placeOf(bound), '0-1 0-1');
process.exit(0);
