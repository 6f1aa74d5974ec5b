// Starts containerd and kubelet. It takes over the machine, so it runs only in the guest.
import { execFileSync, spawn } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { kubePath } from '../../../scripts/setup/kube.js';
import { packImage } from '../packages/image.js';
import { until } from '../wait.js';

if (!existsSync('/run/rig/guest-run.sh')) throw new Error('this must run inside test/rigs/guest.js');

export const IMAGE = 'rig.invalid/busybox:1';
export const STATIC_PODS = '/run/static-pods';
const env = { PATH: kubePath() };
const run = (program, ...args) => execFileSync(program, args, { env, stdio: 'pipe' });

function writeJson(file, data) {
  mkdirSync(file.replace(/\/[^/]*$/, ''), { recursive: true });
  writeFileSync(file, JSON.stringify(data));
  return file;
}

function launch(logFile, [program, ...args]) {
  const log = openSync(logFile, 'a');
  spawn(program, args, { env, stdio: ['ignore', log, log] }).unref();
}

/** There is no registry to pull from. This one image serves as the pause container's too. */
function buildImage() {
  mkdirSync('/run/image/root', { recursive: true });
  copyFileSync('/run/busybox', '/run/image/root/busybox');
  return packImage('/run/image', IMAGE, { Entrypoint: ['/busybox', 'sleep', '86400'] });
}

async function startContainerd(driver, logDir) {
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  const config = [
    'version = 2',
    'root = "/mnt/containerd"',
    `[${cri}]`,
    `sandbox_image = "${IMAGE}"`,
    'disable_apparmor = true',
    `[${cri}.containerd.runtimes.runc]`,
    'runtime_type = "io.containerd.runc.v2"',
    `[${cri}.containerd.runtimes.runc.options]`,
    `SystemdCgroup = ${driver === 'systemd'}`,
  ];
  writeFileSync('/run/containerd.toml', config.join('\n'));
  // Enough for the node to be ready. Pods use the host's network.
  writeJson('/etc/cni/net.d/lo.conflist', { cniVersion: '0.3.1', name: 'lo', plugins: [{ type: 'loopback' }] });
  // As in containerd's own unit. Otherwise systemd may turn off the cpuset controller, which kubelet cannot start without.
  const unit = driver === 'systemd' ? ['systemd-run', '--scope', '--property=Delegate=yes'] : [];
  launch(`${logDir}/containerd.log`, [...unit, 'containerd', '--config', '/run/containerd.toml']);
  const image = buildImage();
  await until('containerd', () => existsSync('/run/containerd/containerd.sock'), 180_000);
  await until('the image', () => run('ctr', '--namespace', 'k8s.io', 'images', 'import', image), 180_000);
}

export const kubectl = (kubeconfig, args, object) =>
  execFileSync('kubectl', ['--kubeconfig', kubeconfig, ...args], {
    env: { ...env, HOME: '/run' },
    input: object && JSON.stringify(object),
  });

export const createPod = (kubeconfig, pod) =>
  kubectl(kubeconfig, ['create', '--validate=false', '--filename', '-'], pod);

/** `more` goes into kubelet's configuration. */
export async function startKubelet({ driver, nodeName, kubeconfig, logDir, more }) {
  // Neither can keep its files on the guest's overlay.
  run('mkfs.ext4', '-q', '/dev/vda');
  run('mount', '/dev/vda', '/mnt');
  run('mount', '--make-rshared', '/');
  mkdirSync(STATIC_PODS);
  await startContainerd(driver, logDir);
  const config = writeJson('/run/kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    cgroupDriver: driver,
    staticPodPath: STATIC_PODS,
    fileCheckFrequency: '2s',
    enableServer: false,
    healthzPort: 0,
    makeIPTablesUtilChains: false,
    resolvConf: '',
    ...more,
  });
  const flags = {
    config,
    kubeconfig,
    'hostname-override': nodeName,
    'root-dir': '/mnt/kubelet',
    'node-ip': '10.0.2.15',
  };
  launch(`${logDir}/kubelet.log`, ['kubelet', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)]);
}
