import { existsSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { delimiter, join } from 'node:path';
import type { DiskSettings } from '../model/disk.js';
import { messageOf } from '../model/errors.js';
import type { KubeAccess } from '../model/kube.js';
import type { EvictionSettings, MemorySettings } from '../model/memory.js';
import { NOTHING_STATED, type PolicySettings, type Resources, type SyncSettings } from '../model/plan.js';
import type { CgroupHints } from '../model/topology.js';
import { type Amount, MIB, parseAmount, parseBytes, parseDuration, parsePercent } from '../model/units.js';
import { readKubeletThresholds } from './kubelet.js';
import type { Config } from './schema.js';

// The configuration keeps values as they were written. These turn them into the model's units.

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

/** For a command that an operator runs: the daemon's kubeconfig, or else the one that kubectl would use. */
export function operatorsKubeconfig({ kubernetes }: Config, env = process.env): string | undefined {
  const usual = env.KUBERNETES_SERVICE_HOST ? [] : [join(homedir(), '.kube/config')];
  return kubernetes?.kubeconfig ?? (env.KUBECONFIG?.split(delimiter).find(Boolean) || usual.find(existsSync));
}

export function policySettings({ cpu }: Config): PolicySettings {
  return { prevent: cpu.prevent, floor: parsePercent(cpu.floor), tolerance: parsePercent(cpu.tolerance) };
}

function evictionSettings({ localKills, patience, grace, rate, starved }: Config['eviction']): EvictionSettings {
  const times = { patienceMs: parseDuration(patience), graceMs: parseDuration(grace) };
  return { localKills, ...times, ratePerMinute: parsePercent(rate), starved };
}

/** Reads kubelet's file too. One that is bad is another program's, so it is no reason to leave pods unprotected. */
export function memorySettings(
  { memory, eviction }: Config,
  readKubelet = readKubeletThresholds,
): { settings: MemorySettings; warning: string | null } {
  const amountOf = (text: string | number): Amount => parseAmount(text) ?? { bytes: 0 };
  const { kubeletThreshold, kubeletConfig, koordletThreshold } = memory;
  const thresholds: MemorySettings['thresholds'] = [];
  let warning: string | null = null;
  try {
    const amounts = kubeletThreshold === undefined ? readKubelet(kubeletConfig) : [amountOf(kubeletThreshold)];
    for (const available of amounts) thresholds.push({ owner: 'kubelet', available });
  } catch (error) {
    warning = `kubelet’s eviction threshold is unknown: ${messageOf(error)}`;
  }
  // koordlet's is of what is used.
  if (koordletThreshold)
    thresholds.push({ owner: 'koordlet', available: { fraction: 1 - parsePercent(koordletThreshold) } });
  return {
    settings: { headroom: amountOf(memory.headroom), thresholds, eviction: evictionSettings(eviction) },
    warning,
  };
}

export function diskSettings({ disk }: Config): DiskSettings {
  return { protect: disk.protect, floorBytesPerSecond: parseBytes(disk.floor) };
}

function givenResources({ vcores, memory }: Config['yarn']['capacity'] = {}): Partial<Resources> {
  return {
    ...(vcores === undefined ? {} : { vcores }),
    ...(memory === undefined ? {} : { memoryMb: Math.floor(parseBytes(memory) / MIB) }),
  };
}

export function syncSettings({ yarn, eviction }: Config, stated = NOTHING_STATED): SyncSettings {
  const { resourceManagers, nodeManager, user, adminAddresses, kerberos, tls } = yarn;
  const sizes = { capacity: givenResources(yarn.capacity), minimumOffer: givenResources(yarn.minimumOffer) };
  return {
    access: { resourceManagers, nodeManager, user, adminAddresses, kerberos, tls },
    ...sizes,
    stated,
    eviction: evictionSettings(eviction),
    callsPerSecond: yarn.callsPerSecond,
    nodes: yarn.nodes,
  };
}
