import { setImmediate as yieldToNode } from 'node:timers/promises';
import { cgroupOf } from '../../../cgroup/membership.js';
import { childrenOf, homeOf } from '../../../cgroup/tree.js';
import { isAlive, listThreads } from '../../../kernel/processes.js';
import type { Service } from '../../../model/hadoop.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { Hierarchy } from '../../../model/topology.js';
import { type IdleClassJournal, lowerThreads, restoreThreads, threadsIn } from './idle-class.js';

// A job can leave the idle class by itself, so those that are in it are looked at again, this many at a time.
const AUDITS_A_ROUND = 2;

interface Group {
  scope: Parameters<typeof lowerThreads>[1];
  list(): number[];
}

/** Keeps the threads of YARN's containers, and of the services that are governed, in the idle class. */
export class IdleClassKeeper {
  /** The groups in which a pass found nothing to do. The one that was looked at longest ago comes first. */
  private readonly settled = new Set<string>();
  /** An earlier run may have left threads there. */
  private mayBeLow = true;
  private isFirst = true;

  constructor(
    private readonly cpu: Hierarchy,
    private readonly journal: Journal<IdleClassJournal>,
  ) {}

  /** Returns whether another round should follow soon, for threads that began during this one. */
  async lower(yarnPath: string | undefined, services: readonly Service[]): Promise<boolean> {
    const { cpu, settled, journal } = this;
    // A service that the last configuration governed may not be governed now.
    const { idleClass } = journal.contents;
    if (idleClass && this.isFirst) await restoreThreads(cpu, { ...idleClass, yarn: [] });
    this.isFirst = false;
    const groups = new Map<string, Group>();
    for (const service of services) {
      const home = cgroupOf(service.pid, cpu);
      const list = (): number[] => (isAlive(service) ? listThreads(service.pid) : []);
      if (home) groups.set(`${service.pid}`, { scope: ['services', homeOf(home)], list });
    }
    for (const path of yarnPath ? [yarnPath, ...childrenOf(cpu, yarnPath)] : []) {
      groups.set(path, {
        scope: ['yarn', yarnPath ?? path],
        list: () => threadsIn(cpu, path, path === yarnPath ? 0 : undefined),
      });
    }
    for (const key of settled) if (!groups.has(key)) settled.delete(key);
    for (const key of [...settled].slice(0, AUDITS_A_ROUND)) settled.delete(key);
    let hasMoved = false;
    for (const [key, { scope, list }] of groups) {
      if (settled.has(key)) continue;
      this.mayBeLow = true;
      await yieldToNode();
      if (await lowerThreads(journal, scope, list)) hasMoved = true;
      // A container's cgroup is made before its first process.
      else if (key === yarnPath || list().length > 0) settled.add(key);
    }
    return hasMoved;
  }

  /** For a time: the originals stay in the journal. */
  async raise(): Promise<void> {
    const { idleClass } = this.journal.contents;
    this.settled.clear();
    if (idleClass && this.mayBeLow) await restoreThreads(this.cpu, idleClass);
    this.mayBeLow = false;
  }
}
