import { readFileSync } from 'node:fs';
import { unlessGone } from '../model/errors.js';
import { common, parseIds } from '../model/id-list.js';
import type { Core } from '../model/topology.js';

export const SYSTEM = '/sys/devices/system';

/** A list of CPUs or nodes, such as `cpu/online`. */
export const readIds = (file: string, system = SYSTEM): number[] | undefined =>
  parseIds(unlessGone(() => readFileSync(`${system}/${file}`, 'utf8')));

export const readOnlineCpus = (): number[] => readIds('cpu/online') ?? [];

/** A kernel without NUMA has one node, and no directory for it. */
export function readCores(system = SYSTEM): Core[] {
  const ids = (file: string): number[] | undefined => readIds(file, system);
  const online = ids('cpu/online') ?? [];
  const nodeOf = new Map(
    (ids('node/online') ?? []).flatMap((id) => (ids(`node/node${id}/cpulist`) ?? []).map((cpu) => [cpu, id])),
  );
  return online.flatMap((cpu) => {
    const cpus = common(ids(`cpu/cpu${cpu}/topology/thread_siblings_list`) ?? [cpu], online);
    return cpus[0] === cpu ? { cpus, node: nodeOf.get(cpu) ?? 0 } : [];
  });
}
