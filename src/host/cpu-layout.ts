import { readFileSync } from 'node:fs';
import type { Core } from '../model/cpuset.js';
import { unlessGone } from '../model/errors.js';
import { common, parseIds } from '../model/id-list.js';

const SYSTEM = '/sys/devices/system';

const read = (file: string): string | undefined => unlessGone(() => readFileSync(`${SYSTEM}/${file}`, 'utf8'));

export const readOnlineCpus = (): number[] => parseIds(read('cpu/online')) ?? [];

/** A kernel without NUMA has one node, and no folder for it. */
export function readCores(): Core[] {
  const online = readOnlineCpus();
  const nodes = parseIds(read('node/online')) ?? [];
  const nodeOf = new Map(
    nodes.flatMap((id) => (parseIds(read(`node/node${id}/cpulist`)) ?? []).map((cpu) => [cpu, id])),
  );
  return online.flatMap((cpu) => {
    const cpus = common(parseIds(read(`cpu/cpu${cpu}/topology/thread_siblings_list`)) ?? [cpu], online);
    return cpus[0] === cpu ? { cpus, node: nodeOf.get(cpu) ?? 0 } : [];
  });
}

export function parseNodeMemory(text = ''): { totalBytes: number; roomBytes: number } | undefined {
  const fields = new Map(
    [...text.matchAll(/^Node \d+ (\S+): +(\d{1,15}) kB$/gm)].map(([, key, kibibytes]) => [
      key,
      Number(kibibytes) * 1024,
    ]),
  );
  const bytes = (key: string): number => fields.get(key) ?? 0;
  if (!bytes('MemTotal') || !fields.has('MemFree')) return undefined;
  // Active cache may be a pod's data set.
  const cacheBytes = bytes('Inactive(file)') + bytes('Active(file)') / 2 - bytes('Dirty') - bytes('Writeback');
  return { totalBytes: bytes('MemTotal'), roomBytes: bytes('MemFree') + Math.max(0, cacheBytes) };
}

export const readNodeMemory = (id: number) => parseNodeMemory(read(`node/node${id}/meminfo`));
