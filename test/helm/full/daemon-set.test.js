// The chart's DaemonSet under a real kubelet in the guest, from install to uninstall.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packDeb } from '../../../scripts/package/deb.js';
import { kubePath } from '../../../scripts/setup/kube.js';
import { installChart, NAME, NAMESPACE, RELEASE } from '../../rigs/chart.js';
import { startIn, withGuest } from '../../rigs/guest-shell.js';
import { packImage } from '../../rigs/image.js';
import { GUEST_ADDRESS, Kube, PORT } from '../../rigs/kube.js';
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

/** As the Dockerfile's, but with a shell and the libraries in place of all of Debian, which is slow to emulate. */
function buildImage(dir) {
  const root = join(dir, 'root');
  mkdirSync(root, { recursive: true });
  execFileSync('dpkg', ['--extract', packDeb(dir, { compression: 'none' }), root]);
  const programs = ['/bin/sh', process.execPath, 'build/Release/bpf.node'];
  const libraries = execFileSync('ldd', programs, { encoding: 'utf8' }).match(/\/\S+(?= \()/g);
  execFileSync('cp', ['--parents', '--dereference', '/bin/sh', ...new Set(libraries), root]);
  return packImage(dir, 'rig.invalid/cotenant:1', { Entrypoint: ['/usr/bin/cotenant'], Cmd: ['run'] });
}

async function startNode(kube, guest) {
  const kubeconfig = kube.kubeconfig('kubelet', { token: kube.adminToken }, `https://${GUEST_ADDRESS}:${PORT}`);
  const options = { driver: 'systemd', nodeName: 'worker-1', kubeconfig, logDir: kube.dir };
  const rig = new URL('../../rigs/kubelet.js', import.meta.url);
  kube.write('start.mjs', `await (await import('${rig}')).startKubelet(${JSON.stringify(options)});`);
  copyFileSync(LOAD, join(kube.dir, 'load'));
  await guest.run(`node start.mjs
    PATH=${kubePath()} ctr --namespace k8s.io images import ${buildImage(join(kube.dir, 'image'))}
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
  await guest.until(log, /YARN is taking CPU from .*default\/web/);
  await guest.until(SETTINGS, /^0 \d+ /);
  await until('the label', label, SLOW_MS);
  console.log('ok: it protects a real pod');

  await kube.helm('uninstall', RELEASE, '--namespace', NAMESPACE);
  assert.equal(await label(), undefined);
  assert.match(await guest.run(`${SETTINGS}; ls /var/lib/cotenant/journal.json 2>/dev/null || true`), /^0 max \d+$/);
  await assert.rejects(kube.get(`/apis/rbac.authorization.k8s.io/v1/clusterroles/${NAME}`), /404/);
}

test('it observes, upgrades, protects a pod, and restores the node before its rights go', async (t) => {
  const kube = await new Kube({ forHelm: true }).start();
  t.after(() => kube.stop());
  await withGuest(kube.dir, ['--systemd', '--forward', String(PORT)], (guest) =>
    trial(kube, guest).catch(async (cause) => {
      const logs = await guest.run('tail -n 15 kubelet.log /var/log/pods/*/*/*.log || true');
      throw new Error(`${cause.message}\n${logs}`, { cause });
    }),
  );
});
