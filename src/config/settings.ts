import { existsSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeAccess } from '../model/kube.js';
import type { CgroupHints } from '../model/topology.js';
import type { Config } from './schema.js';

// The configuration keeps values as text, in their plain form. These turn them into the model's units.

export function cgroupHints({ cgroups, yarn }: Config): CgroupHints {
  return { ...cgroups, isStrict: yarn.strictResourceUsage };
}

/** Undefined where there is no API server to ask. */
export function kubeAccess({ kubernetes = {} }: Config, env = process.env): KubeAccess | undefined {
  const { enabled, kubeconfig, nodeName = env.NODE_NAME || hostname() } = kubernetes;
  if (!(enabled ?? Boolean(kubeconfig || env.KUBERNETES_SERVICE_HOST))) return undefined;
  // As kubelet does with the host's name.
  return { nodeName: nodeName.trim().toLowerCase(), ...(kubeconfig ? { kubeconfig } : {}) };
}

/** For a command that an operator runs: the daemon's kubeconfig, or else those that kubectl would use. */
export function operatorsKubeconfig({ kubernetes }: Config, env = process.env): string | string[] | undefined {
  const usual = env.KUBERNETES_SERVICE_HOST ? [] : [join(homedir(), '.kube/config')];
  const listed = [...new Set(env.KUBECONFIG?.split(delimiter).filter(Boolean))];
  return kubernetes?.kubeconfig ?? (listed.length > 0 ? listed : usual.find(existsSync));
}
