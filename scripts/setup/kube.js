// Kubernetes' own servers: from PATH, or else from conda-forge into the cache.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installPrograms, unpackPackages } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { hasProgram } from './command.js';
import { installFromConda } from './conda.js';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager', 'kubelet', 'kubectl'];
// Debian 12's containerd is too old for a later kubelet.
const VERSION = '1.34';
const kubeDir = join(cacheDir, `kubernetes-${VERSION}`);
const helmDir = join(cacheDir, 'helm-4');
const runtimeDir = join(cacheDir, 'containerd-1');

export async function setUpKube() {
  await installPrograms({ openssl: 'openssl' });
  if (PROGRAMS.every(hasProgram)) return;
  const packages = ['etcd', `kubernetes-server=${VERSION}`, `kubernetes-client=${VERSION}`];
  await installFromConda(kubeDir, packages, `${PROGRAMS.join(', ')} on PATH`);
}

export async function setUpHelm() {
  if (!hasProgram('helm')) await installFromConda(helmDir, ['kubernetes-helm=4'], 'helm on PATH');
}

/** Unpacked, since installed it would be started as a service of the machine. */
export async function setUpContainerRuntime() {
  await installPrograms({ nc: 'netcat-openbsd' });
  await cached(runtimeDir, (dir) => unpackPackages('containerd', async () => ['containerd', 'runc'], dir));
}

/** A PATH for the rigs, which have no network and install nothing. */
export function kubePath() {
  const folders = [
    join(kubeDir, 'env/bin'),
    join(helmDir, 'env/bin'),
    join(runtimeDir, 'usr/bin'),
    join(runtimeDir, 'usr/sbin'),
  ];
  if (!existsSync(kubeDir) && !PROGRAMS.every(hasProgram)) {
    throw new Error(`Kubernetes is not set up in ${cacheDir}. Run: npm test -- kube`);
  }
  return [process.env.PATH, ...folders].join(delimiter);
}
