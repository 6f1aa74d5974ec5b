import { readlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import {
  isUsualKubeletFile,
  type KubeletFlags,
  parseKubeletFlags,
  readKubeletThresholds,
  thresholdsUnder,
} from '../config/kubelet.js';
import type { Config } from '../config/schema.js';
import { isAlive, listPids, type ProcessStat, readProc, readRealUid, readStat } from '../kernel/processes.js';
import { messageOf } from '../model/errors.js';
import type { Task, TaskNode } from '../model/interfaces/task.js';
import type { KubeletStorage, SpaceThresholds } from '../model/kube.js';
import { doubledMs } from '../model/timing/backoff.js';
import type { Hierarchies } from '../model/topology.js';
import type { Amount } from '../model/units.js';
import { isOnHost } from '../yarn/node-manager/trust.js';

// A search reads every process's name, so it is made seldom on a node that has no kubelet.
const LOOK = { firstMs: 5000, mostMs: 120_000 };
const ROOT_DIR = '/var/lib/kubelet';

export interface Kubelet {
  process: ProcessStat | undefined;
  amounts: Amount[];
  storage?: KubeletStorage;
  warning: string | null;
}

/** A threshold takes memory from YARN, so it is not taken from a user, a pod or a job. */
function isKubelet(pid: number, hierarchies: Hierarchies, config: Config): boolean {
  try {
    if (readProc(pid, 'comm') !== 'kubelet\n' || readRealUid(pid) !== 0) return false;
    return /\/kubelet( \(deleted\))?$/.test(readlinkSync(`/proc/${pid}/exe`)) && isOnHost(pid, hierarchies, config);
  } catch {
    // It has ended, or may not be looked at.
    return false;
  }
}

async function flagsOf(pid: number, { memory }: Config): Promise<KubeletFlags & { rootDir: string }> {
  // With no deadline, since the daemon's own start can outlast one, and kubelet is never starved as a container is.
  const argv = (await readFile(`/proc/${pid}/cmdline`, 'utf8')).split('\0');
  const flags = parseKubeletFlags(argv.slice(1));
  // It may have other mounts than the daemon.
  const reach = (path: string): string => `/proc/${pid}/root${resolve(readlinkSync(`/proc/${pid}/cwd`), path)}`;
  const isStated = !isUsualKubeletFile(memory.kubeletConfig);
  return {
    ...flags,
    config: isStated ? memory.kubeletConfig : flags.config && reach(flags.config),
    configDir: flags.configDir && reach(flags.configDir),
    rootDir: reach(flags.rootDir ?? ROOT_DIR),
  };
}

/** A bad file of kubelet's is another program's, so it is no reason to leave pods unprotected. */
export async function findKubelet(hierarchies: Hierarchies, config: Config): Promise<Kubelet> {
  const pid = listPids().find((one) => isKubelet(one, hierarchies, config));
  const process = pid === undefined ? undefined : readStat(pid);
  const isStated = config.memory.kubeletThreshold !== undefined;
  try {
    if (!process)
      return { process, amounts: isStated ? [] : readKubeletThresholds(config.memory.kubeletConfig), warning: null };
    const flags = await flagsOf(process.pid, config);
    const on = (name: 'nodefs' | 'imagefs'): SpaceThresholds => ({
      bytes: thresholdsUnder(flags, `${name}.available`),
      inodes: thresholdsUnder(flags, `${name}.inodesFree`),
    });
    const storage = { pid: process.pid, rootDir: flags.rootDir, nodefs: on('nodefs'), imagefs: on('imagefs') };
    return { process, amounts: isStated ? [] : thresholdsUnder(flags), storage, warning: null };
  } catch (error) {
    return { process, amounts: [], warning: `kubelet’s eviction threshold is unknown: ${messageOf(error)}` };
  }
}

/** kubelet reads its settings only as it starts, so they are read again when it has been restarted. */
export function kubeletTask(
  node: TaskNode<object, { kubeletThresholds: Amount[]; kubeletStorage: KubeletStorage | undefined }>,
  { hierarchies, config }: { hierarchies: Hierarchies; config: Config },
  warn: (warning: string | null) => void,
): Task<object> {
  let known: ProcessStat | undefined;
  let waitMs: number | undefined;
  return {
    part: 'memory',
    async run() {
      if (known && isAlive(known)) return LOOK.firstMs;
      const { process, amounts, storage, warning } = await findKubelet(hierarchies, config);
      warn(warning);
      // One that is away will most likely come back as it was.
      if (!warning && (process || !known)) node.publish({ kubeletThresholds: amounts, kubeletStorage: storage });
      if (process && !warning) known = process;
      waitMs = process && !warning ? undefined : doubledMs(waitMs, LOOK);
      return waitMs ?? LOOK.firstMs;
    },
  };
}
