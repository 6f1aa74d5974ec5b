// The chart's DaemonSets under a real kubelet in the guest, from install to uninstall.
import assert from 'node:assert/strict';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packImage } from '../../../scripts/package/image.js';
import { kubePath } from '../../../scripts/setup/kube.js';
import { startIn, withGuest } from '../../rigs/guest/guest-shell.js';
import { installChart, NAME, NAMESPACE, RELEASE } from '../../rigs/kubernetes/chart.js';
import { GUEST_ADDRESS, Kube, PORT } from '../../rigs/kubernetes/kube.js';
import { LOAD } from '../../rigs/loads.js';
import { until } from '../../rigs/wait.js';

const SLOW_MS = 300_000;
const NODE = '/api/v1/nodes/worker-1';
const SETTINGS = 'cd /sys/fs/cgroup/hadoop-yarn; echo $(cat cpu.idle cpu.max)';
const VALUES = {
  image: { repository: 'rig.invalid/cotenant', tag: '1', pullPolicy: 'Never' },
  // No proxy runs, so the service's address leads nowhere.
  extraEnv: [
    { name: 'KUBERNETES_SERVICE_HOST', value: GUEST_ADDRESS },
    { name: 'KUBERNETES_SERVICE_PORT', value: String(PORT) },
  ],
};

async function startNode(kube, guest) {
  const kubeconfig = kube.kubeconfig('kubelet', { token: kube.adminToken }, `https://${GUEST_ADDRESS}:${PORT}`);
  const options = { driver: 'systemd', nodeName: 'worker-1', kubeconfig, logDir: kube.dir };
  const rig = new URL('../../rigs/kubernetes/kubelet.js', import.meta.url);
  kube.write('start.mjs', `await (await import('${rig}')).startKubelet(${JSON.stringify(options)});`);
  copyFileSync(LOAD, join(kube.dir, 'load'));
  await guest.run(`node start.mjs
    PATH=${kubePath()} ctr --namespace k8s.io images import ${packImage(kube.dir, { name: 'rig.invalid/cotenant:1' })}
    ${startIn('/hadoop-yarn/container_1700000000000_0001_01_000002', './load duty 1 1000 100000')}`);
}

async function trial(kube, guest) {
  const untilMode = (mode) =>
    until(
      `the mode ${mode}`,
      async () => {
        const { status } = await kube.get('/apis/cotenant.dev/v1alpha1/colocationnodes/worker-1');
        return status.mode === mode && status.health === 'Healthy';
      },
      SLOW_MS,
    );
  const log = `cat /var/log/pods/${NAMESPACE}_${NAME}*/cotenant/*.log`;
  const label = async () => (await kube.get(NODE)).metadata.labels['cotenant.dev/pressure'];

  await startNode(kube, guest);
  await installChart(kube, VALUES);
  await untilMode('observe');
  await guest.until(log, /sensor is ebpf/);
  assert.match(await guest.run(SETTINGS), /^0 max/);
  console.log('ok: it observes');

  await installChart(kube, { ...VALUES, mode: 'throttle' });
  await guest.until(SETTINGS, /^1 /);
  await guest.run(
    `setsid sh -c 'exec tail -n0 -F $(ls /var/log/pods/${NAMESPACE}_*/cotenant/*.log)' >/run/logs 2>&1 &`,
  );
  const config = { cpu: { prevent: false }, batch: { enabled: false }, kubernetes: { pressureLabelAfter: '1s' } };
  await installChart(kube, { ...VALUES, mode: 'enforce', config });
  await guest.until('cat /run/logs', /all but the throttle stays for the next start/);
  await untilMode('enforce');
  console.log('ok: an upgrade hands over');

  const command = ['/busybox', 'sh', '-c', '(while :; do :; done) & while :; do :; done'];
  await guest.run(startIn('/hadoop-yarn/container_1700000000000_0001_01_000003', './load spin 4'));
  await kube.create('/api/v1/namespaces/default/pods', {
    metadata: { name: 'web' },
    spec: { hostNetwork: true, containers: [{ name: 'main', image: 'rig.invalid/busybox:1', command }] },
  });
  // Any verdict will do: under emulation the daemon's own pod may be the one that opens the episode.
  await guest.until(log, /"harm":[^}]*"podName":"default\/web"/);
  await guest.until(SETTINGS, /^0 \d+ /);
  await until('the label', label, SLOW_MS);
  console.log('ok: it protects a real pod');

  await kube.helm('uninstall', RELEASE, '--namespace', NAMESPACE);
  assert.equal(await label(), undefined);
  assert.match(await guest.run(`${SETTINGS}; ls /var/lib/cotenant/journal.json 2>/dev/null || true`), /^0 max \d+$/);
  await assert.rejects(kube.get(`/apis/rbac.authorization.k8s.io/v1/clusterroles/${NAME}`), /404/);
}

// Hadoop is too slow to emulate. This has one container until the file `finished` exists, and notes how it was stopped.
const NODE_MANAGER_STAND_IN = `
  const fs = require('node:fs');
  const running = () => (fs.existsSync('/trial/finished') ? [] : [{ id: 'c', state: 'RUNNING', totalMemoryNeededMB: 1 }]);
  const reply = () => JSON.stringify({ nodeInfo: { id: 'worker-1:8041' }, containers: { container: running() } });
  require('node:http').createServer((_, response) => response.end(reply())).listen(8042);
  process.on('SIGTERM', () => {
    fs.writeFileSync('/trial/stopped', running().length + ' containers, token ' + fs.existsSync('/var/run/secrets'));
    process.exit();
  });`;

async function drainTrial(kube, guest) {
  const pods = async () => (await kube.get(`/api/v1/namespaces/${NAMESPACE}/pods`)).items;
  const label = (value) => kube.patch(NODE, { metadata: { labels: { 'cotenant.dev/node-manager': value } } });
  await startNode(kube, guest);
  await guest.run(`mkdir -p /run/trial /run/hadoop; echo '<configuration/>' >/run/hadoop/yarn-site.xml`);
  await installChart(kube, {
    ...VALUES,
    nodeSelector: { daemon: 'nowhere' },
    hadoopConf: { hostPath: '/run/hadoop' },
    config: { yarn: { resourceManagers: ['http://127.0.0.1:8088'] } },
    nodeManager: {
      enabled: true,
      image: 'rig.invalid/cotenant:1',
      command: ['/usr/lib/cotenant/node', '-e', NODE_MANAGER_STAND_IN],
      volumes: [{ name: 'trial', hostPath: { path: '/run/trial' } }],
      volumeMounts: [{ name: 'trial', mountPath: '/trial' }],
    },
  });
  await until('the label', () => label('true'), SLOW_MS);
  const isReady = ({ metadata, status }) =>
    metadata.annotations['yarn.hadoop.apache.org/node-id'] === 'worker-1:8041' &&
    status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
  await until('a ready pod with the id', async () => (await pods()).some(isReady), SLOW_MS);

  await label(null);
  await guest.until('cat /var/log/pods/*/escort/*.log', /still running: 1/);
  await guest.run('touch /run/trial/finished');
  // Well within drainSeconds.
  await until('the pod to go', async () => (await pods()).length === 0, SLOW_MS);
  assert.equal(await guest.run('cat /run/trial/stopped'), '0 containers, token false');
}

for (const [name, run] of [
  ['it observes, upgrades, protects a pod, and restores the node before its rights go', trial],
  ['kubelet stops a NodeManager only once its escort has seen the last container finish', drainTrial],
]) {
  test(name, async (t) => {
    const kube = await new Kube({ forHelm: true }).start();
    t.after(() => kube.stop());
    await withGuest(kube.dir, ['--systemd', '--forward', String(PORT)], (guest) =>
      run(kube, guest).catch(async (cause) => {
        const logs = await guest.run('tail -n 15 kubelet.log /var/log/pods/*/*/*.log || true');
        throw new Error(`${cause.message}\n${logs}`, { cause });
      }),
    );
  });
}
