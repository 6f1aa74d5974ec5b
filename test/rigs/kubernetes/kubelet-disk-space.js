// The guest's half of the test of disk space with a real kubelet. Arguments: the cgroup driver, and the folder of kubeconfigs.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../wait.js';
import { createPod, IMAGE, kubectl, startKubelet } from './kubelet.js';

// The whole guest is disposable, which the import above has made sure of.
writeFileSync('/run/cotenant-disposable-node', '');
const { makeContainer } = await import('../cgroups.js');
const { startDaemon } = await import('../daemon.js');
const { endlessWriter, freeBytesIn } = await import('./kubelet-stand-in.js');
const { startIn } = await import('../loads.js');

const [driver, dir] = process.argv.slice(2);
const NODE_NAME = 'worker-1';
const SLOW_MS = 240_000;
const LOCAL_DIR = '/mnt/yarn';
const kubeconfig = `${dir}/kubelet.kubeconfig`;
const get = (path) => JSON.parse(kubectl(kubeconfig, ['get', '--raw', `/api/v1/${path}`]));
const hasDiskPressure = () =>
  get(`nodes/${NODE_NAME}`).status.conditions.find(({ type }) => type === 'DiskPressure').status === 'True';
const web = () => get('namespaces/default/pods/web').status;

// Its thresholds are its defaults, of which that for images is the highest.
await startKubelet({ driver, nodeName: NODE_NAME, kubeconfig, logDir: dir });
createPod(kubeconfig, {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace: 'default' },
  spec: { nodeName: NODE_NAME, hostNetwork: true, containers: [{ name: 'main', image: IMAGE }] },
});
mkdirSync(LOCAL_DIR);
const daemon = await startDaemon({ 'cpu.sensor': 'schedstat' });
await until('the pod', () => web().phase === 'Running', SLOW_MS, 2000);
const { threshold } = await until('the threshold', async () => (await daemon.status()).diskSpace.volumes[0], SLOW_MS);
// Emulated writes are slow, so most of the way is gone at once.
await startIn(makeContainer(), [
  'fallocate',
  '--length',
  freeBytesIn(LOCAL_DIR) - threshold - 500 * 2 ** 20,
  '/mnt/images',
]).exited;

const write = () => startIn(makeContainer(), ['sh', '-c', endlessWriter(LOCAL_DIR, 8)]);
await write().exited;
const [{ reason }] = await daemon.untilEvents('container_evicted');
console.log(
  `the writer was stopped ${Math.round((freeBytesIn(LOCAL_DIR) - threshold) / 2 ** 20)} MiB above the threshold`,
);
assert.deepEqual([reason, freeBytesIn(LOCAL_DIR) > threshold, readdirSync(LOCAL_DIR).length], ['disk_space', true, 1]);
// kubelet looks every 10 s, and reports as often. An absence can only be waited out.
await sleep(30_000);
assert.deepEqual([hasDiskPressure(), web().phase], [false, 'Running']);

assert.equal(await daemon.stop(), 0);
const control = write();
await until('the threshold to be passed', () => freeBytesIn(LOCAL_DIR) < threshold - 16 * 2 ** 20, SLOW_MS);
await control.stop();
await until('DiskPressure without the daemon', hasDiskPressure, SLOW_MS, 2000);
process.exit(0);
