import { readFile } from 'node:fs/promises';
import type { ClusterView } from '../../config/cluster-view.js';
import { isAlive, listPids, type ProcessStat, readProc, readStat } from '../../kernel/processes.js';
import type { Task, TaskNode } from '../../model/interfaces/task.js';
import { doubledMs } from '../../model/timing/backoff.js';
import { evictsForMemory } from './policy/koordlet.js';

// A search reads every process's name, so it is made ever less often where there is no koordlet.
const LOOK = { firstMs: 2000, mostMs: 120_000 };

const mayEvict = (view: ClusterView | undefined): boolean => typeof view?.koordinator.memoryEvictThreshold === 'number';

/** The ConfigMap does not show the feature gates. Any koordlet that evicts counts, and so does one that cannot be seen. */
export async function findKoordlet(view: ClusterView | undefined): Promise<{ all: ProcessStat[]; evicts: boolean }> {
  const pids = mayEvict(view) ? listPids().filter((pid) => readProc(pid, 'comm') === 'koordlet\n') : [];
  const lines = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '')));
  const evicts = lines.length === 0 || lines.some((line) => !line || evictsForMemory(line.split('\0')));
  return { all: pids.flatMap((pid) => readStat(pid) ?? []), evicts };
}

interface Inputs {
  cluster: ClusterView | undefined;
}

export function koordletTask(node: TaskNode<Inputs, { koordletEvicts: boolean }>): Task<Inputs> {
  let known: ProcessStat[] = [];
  let waitMs: number | undefined;
  return {
    part: 'memory',
    notice(before, now) {
      if (mayEvict(now.cluster) && !mayEvict(before.cluster)) node.wake();
    },
    async run() {
      if (!mayEvict(node.state.cluster)) return Number.POSITIVE_INFINITY;
      if (known.length > 0 && known.every(isAlive)) return LOOK.firstMs;
      const { all, evicts } = await findKoordlet(node.state.cluster);
      known = all;
      // One that is away will most likely come back as it was.
      if (all.length > 0) node.publish({ koordletEvicts: evicts });
      waitMs = doubledMs(all.length > 0 ? undefined : waitMs, LOOK);
      return waitMs;
    },
  };
}
