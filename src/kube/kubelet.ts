import { readlinkSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { parseKubeletFlags, readKubeletThresholds, thresholdsUnder } from '../config/kubelet.js';
import { type Config, KUBELET_CONFIG } from '../config/schema.js';
import { isAlive, listPids, type ProcessStat, readProc, readRealUid, readStat } from '../kernel/processes.js';
import { messageOf } from '../model/errors.js';
import type { Task, TaskNode } from '../model/interfaces/task.js';
import { doubledMs } from '../model/timing/backoff.js';
import type { Hierarchies } from '../model/topology.js';
import type { Amount } from '../model/units.js';
import { isOnHost } from '../yarn/node-manager/trust.js';

// A search reads every process's name, so it is made seldom on a node that has no kubelet.
const LOOK = { firstMs: 5000, mostMs: 120_000 };

export interface Kubelet {
  process: ProcessStat | undefined;
  amounts: Amount[];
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

async function thresholdsOf(pid: number, { memory }: Config): Promise<Amount[]> {
  // With no deadline, since the daemon's own start can outlast one, and kubelet is never starved as a container is.
  const argv = (await readFile(`/proc/${pid}/cmdline`, 'utf8')).split('\0');
  const flags = parseKubeletFlags(argv.slice(1));
  // It may have other mounts than the daemon.
  const reach = (path: string | undefined): string | undefined =>
    path && `/proc/${pid}/root${resolve(readlinkSync(`/proc/${pid}/cwd`), path)}`;
  // The chart gives the usual file by way of the host's root.
  const isStated = !memory.kubeletConfig.endsWith(KUBELET_CONFIG);
  const file = isStated ? memory.kubeletConfig : reach(flags.config);
  return thresholdsUnder({ ...flags, config: file, configDir: reach(flags.configDir) });
}

/** A bad file of kubelet's is another program's, so it is no reason to leave pods unprotected. */
export async function findKubelet(hierarchies: Hierarchies, config: Config): Promise<Kubelet> {
  if (config.memory.kubeletThreshold !== undefined) return { process: undefined, amounts: [], warning: null };
  const pid = listPids().find((one) => isKubelet(one, hierarchies, config));
  const process = pid === undefined ? undefined : readStat(pid);
  try {
    const amounts = process
      ? await thresholdsOf(process.pid, config)
      : readKubeletThresholds(config.memory.kubeletConfig);
    return { process, amounts, warning: null };
  } catch (error) {
    return { process, amounts: [], warning: `kubelet’s eviction threshold is unknown: ${messageOf(error)}` };
  }
}

/** kubelet reads its settings only as it starts, so they are read again when it has been restarted. */
export function kubeletTask(
  node: TaskNode<object, { kubeletThresholds: Amount[] }>,
  { hierarchies, config }: { hierarchies: Hierarchies; config: Config },
  warn: (warning: string | null) => void,
): Task<object> {
  let known: ProcessStat | undefined;
  let waitMs: number | undefined;
  return {
    part: 'memory',
    async run() {
      if (known && isAlive(known)) return LOOK.firstMs;
      const { process, amounts, warning } = await findKubelet(hierarchies, config);
      warn(warning);
      // One that is away will most likely come back as it was.
      if (!warning && (process || !known)) node.publish({ kubeletThresholds: amounts });
      if (process && !warning) known = process;
      waitMs = process && !warning ? undefined : doubledMs(waitMs, LOOK);
      return waitMs ?? LOOK.firstMs;
    },
  };
}
