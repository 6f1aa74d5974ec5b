import { basename } from 'node:path';
import { parseKeyed } from '../../../cgroup/formats.js';
import { childrenOf, isContainer, processesIn } from '../../../cgroup/tree.js';
import { system } from '../../../kernel/addon.js';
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

/** Counts bytes as they are written to the cache, which is long before a cgroup counts them, if one does. */
export class WriteCounter {
  private last = new Map<string, number>();

  /** Since the last call, for those that were there then. A child's count passes to the parent that waits for it. */
  async take(groups: readonly Processes[]): Promise<Map<string, number>> {
    const { last } = this;
    const processes = groups.flatMap(({ id, pids }) => pids.slice(0, MOST_PROCESSES).map((pid) => ({ id, pid })));
    // Not on this thread, since the file waits for a process that is held up in an exec.
    const texts = await system().readFiles(processes.map(({ pid }) => `/proc/${pid}/io`).join('\n'));
    this.last = new Map(groups.map(({ id }) => [id, 0]));
    for (const [at, { id }] of processes.entries())
      this.last.set(id, (this.last.get(id) ?? 0) + (parseKeyed(texts[at], 'write_bytes:') ?? 0));
    return new Map([...this.last].map(([id, total]) => [id, Math.max(0, total - (last.get(id) ?? total))]));
  }
}
