// The guest's half of the test with a real kubelet. Arguments: the cgroup driver, and the folder of kubeconfigs.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { until } from '../wait.js';
import { createPod, IMAGE, kubectl, STATIC_PODS, startKubelet } from './kubelet.js';

// The whole guest is disposable, which the import above has made sure of.
writeFileSync('/run/cotenant-disposable-node', '');
const { Cgroup, makeContainer } = await import('../cgroups.js');
const { startDaemon } = await import('../daemon.js');
const { spin } = await import('../loads.js');

const [driver, dir] = process.argv.slice(2);
const NODE_NAME = 'worker-1';
const SLOW_MS = 240_000;
const SPIN = [
  '/busybox',
  'sh',
  '-c',
  'until [ -e /signals/go ]; do /busybox sleep 1; done; (while :; do :; done) & while :; do :; done',
];
const podOf = (name, command, more) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'default' },
  spec: {
    hostNetwork: true,
    volumes: [{ name: 'signals', hostPath: { path: '/run/signals', type: 'DirectoryOrCreate' } }],
    containers: [
      {
        name: 'main',
        image: IMAGE,
        command,
        resources: { requests: { cpu: '100m' } },
        volumeMounts: [{ name: 'signals', mountPath: '/signals' }],
      },
    ],
    ...more,
  },
});

const kubeconfig = `${dir}/kubelet.kubeconfig`;
await startKubelet({
  driver,
  nodeName: NODE_NAME,
  kubeconfig,
  logDir: dir,
  more: { evictionHard: { 'memory.available': '123Mi' } },
});
writeFileSync(`${STATIC_PODS}/agent.json`, JSON.stringify(podOf('agent')));
createPod(kubeconfig, podOf('web', SPIN, { nodeName: NODE_NAME }));

const kubernetes = { kubeconfig: `${dir}/guest.kubeconfig`, nodeName: NODE_NAME };
const daemon = await startDaemon({ kubernetes, 'cpu.prevent': false, 'batch.enabled': false });
const findCgroup = (name) =>
  until(
    `the cgroup of ${name}`,
    async () => {
      await new Promise((resolve) => setTimeout(resolve, 500));
      const [path] = (await daemon.status()).kubernetes.pods.find((pod) => pod.name === `default/${name}`).cgroups;
      // The pause container and its own.
      return new Cgroup(path).children.filter(({ pids }) => pids.length > 0).length === 2 && path;
    },
    SLOW_MS,
  );
const [web, agent] = [await findCgroup('web'), await findCgroup(`agent-${NODE_NAME}`)];
const [tier, end] =
  driver === 'systemd' ? ['kubepods-burstable.slice/kubepods-burstable-', '.slice'] : ['burstable/', ''];
assert.match(web, RegExp(`/${tier}pod[\\da-f_-]{36}${end}$`));
assert.match(agent, RegExp(`/${tier}pod[\\da-f]{32}${end}$`));
// Only kubelet's own process says where its file is.
await until('kubelet’s threshold', async () => {
  const said = daemon.said(/kubelet/).map(({ msg }) => msg);
  assert.equal((await daemon.status()).memory.reserveBytes, (256 + 123) * 2 ** 20, `the daemon said: ${said}`);
  return true;
});

spin(makeContainer(), 4);
writeFileSync('/run/signals/go', '');
const yarn = new Cgroup('/hadoop-yarn');
await until('the pod to be named', () => daemon.said(/YARN is taking CPU from .*default\/web/).length > 0, SLOW_MS);
await until('YARN to be at the floor', () => yarn.quotaCores === 0.06, SLOW_MS);
await until(
  'the Event',
  () => kubectl(kubeconfig, ['get', '--raw', '/api/v1/namespaces/default/events']).includes('"YarnCpuPressure"'),
  SLOW_MS,
);
assert.equal(await daemon.stop(), 0);
assert.equal(yarn.quotaCores, Infinity);
process.exit(0);
