import { basename } from 'node:path';
import { processBytes } from '../../../cgroup/controllers/disk-processes.js';
import { childrenOf, isContainer, processesIn } from '../../../cgroup/tree.js';
import type { Hierarchy } from '../../../model/topology.js';

export interface Processes {
  id: string;
  pids: number[];
}

export function containerProcesses(cpu: Hierarchy, yarnPath: string | undefined): (Processes & { path: string })[] {
  const paths = yarnPath === undefined ? [] : childrenOf(cpu, yarnPath).filter(isContainer);
  return paths
    .map((path) => ({ id: basename(path), path, pids: processesIn(cpu, path) }))
    .filter(({ pids }) => pids.length > 0);
}

/** Counts bytes as they are written to the cache, which is long before a cgroup counts them, if one does. */
export class WriteCounter {
  private last = new Map<string, number>();

  /** Since the last call, for those that were there then. A child's count passes to the parent that waits for it. */
  take(groups: readonly Processes[]): Map<string, number> {
    const { last } = this;
    this.last = new Map(groups.map(({ id, pids }) => [id, processBytes(pids, 'write_bytes')]));
    return new Map([...this.last].map(([id, total]) => [id, Math.max(0, total - (last.get(id) ?? total))]));
  }
}
