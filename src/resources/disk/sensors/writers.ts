import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { parseKeyed } from '../../../cgroup/formats.js';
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

// A job may fork without end.
const MOST_PROCESSES = 256;

/** Not on this thread, since the file waits for a process that is held up in an exec. */
async function writtenBy(pids: number[]): Promise<number> {
  let total = 0;
  for (const pid of pids.slice(0, MOST_PROCESSES)) {
    total += parseKeyed(await readFile(`/proc/${pid}/io`, 'utf8').catch(() => ''), 'write_bytes:') ?? 0;
  }
  return total;
}

/** Counts bytes as they are written to the cache, which is long before a cgroup counts them, if one does. */
export class WriteCounter {
  private last = new Map<string, number>();

  /** Since the last call, for those that were there then. A child's count passes to the parent that waits for it. */
  async take(groups: readonly Processes[]): Promise<Map<string, number>> {
    const { last } = this;
    this.last = new Map();
    for (const { id, pids } of groups) this.last.set(id, await writtenBy(pids));
    return new Map([...this.last].map(([id, total]) => [id, Math.max(0, total - (last.get(id) ?? total))]));
  }
}
