import { join } from 'node:path';
import { isPopulated } from '../../cgroup/tree.js';
import { readPrivateBytes } from '../../kernel/process-memory.js';
import { ProcessTimes } from '../../kernel/process-times.js';
import { type ProcessStat, readAnonBytes, startTimeAgo } from '../../kernel/processes.js';
import type { ObservedContainer } from '../../model/containers.js';
import type { Hierarchies } from '../../model/topology.js';
import { MIB, monotonicMs } from '../../model/units.js';
import type { Launched } from './processes.js';

// A tick of /proc's times is 2% of the least period. A process costs three reads, of about 15 µs each, so the rest keeps
// the rounds to a hundredth of a core.
const PERIOD_MS = { least: 500, perProcess: 5 };
// A smaller fork is a shell's, and may as well count whole.
const LARGE_FORK_BYTES = 8 * MIB;
// Each is a walk through a process's page tables.
const WALKS = { perRound: 4, everyMs: 5000 };

/** How much of a fork's anonymous memory it shared with others, and when. */
interface Shared {
  bytes: number;
  atMs: number;
}

/** Measures by /proc the containers that adoption would move, and changes nothing. */
export class Observer {
  private times = new Map<string, ProcessTimes>();
  private shared = new Map<number, Shared>();
  private lastAtMs: number | undefined;
  private processCount = 0;

  constructor(private readonly hierarchies: Hierarchies) {}

  get periodMs(): number {
    return Math.max(PERIOD_MS.least, PERIOD_MS.perProcess * this.processCount);
  }

  async measure(found: Map<string, Launched>, yarnPath: string): Promise<ObservedContainer[]> {
    const { cpu, blkio } = this.hierarchies;
    const all = [...found.values()].flatMap(({ processes }) => processes);
    const sizes = await this.readSizes(all);
    const atMs = monotonicMs();
    const spanMs = atMs - (this.lastAtMs ?? atMs);
    // A process may be traced a round after its start. One that is found later still did not do all of its work in this one.
    const newFrom = startTimeAgo(2 * spanMs);
    const times = new Map<string, ProcessTimes>();
    const containers = [...found].map(([id, { launcher, processes }]): ObservedContainer => {
      const path = join(yarnPath, id);
      const pids = processes.map(({ pid }) => pid);
      const measureUse = (): ObservedContainer['use'] => {
        const meter = this.times.get(id) ?? new ProcessTimes();
        times.set(id, meter);
        const usedMs = meter.takeUs(pids, newFrom) / 1e3;
        const unreclaimableBytes = pids.reduce((sum, pid) => sum + (sizes.get(pid) ?? 0), 0);
        return { cores: spanMs > 0 ? usedMs / spanMs : 0, unreclaimableBytes };
      };
      return {
        id,
        path,
        processes: pids.map((pid) => ({ pid, launcherPid: launcher?.pid })),
        use: isPopulated(cpu, path) ? undefined : measureUse(),
        lacksDiskCgroup: !blkio || !isPopulated(blkio, path),
      };
    });
    this.times = times;
    this.lastAtMs = atMs;
    this.processCount = all.length;
    return containers;
  }

  /** A sum of resident sizes would count what forked workers share, as PySpark's do, once for each. */
  private async readSizes(processes: ProcessStat[]): Promise<Map<number, number>> {
    const sizes = new Map(processes.map(({ pid }) => [pid, readAnonBytes(pid) ?? 0]));
    const forks = processes.filter(({ pid, isFork }) => isFork && (sizes.get(pid) ?? 0) >= LARGE_FORK_BYTES);
    const sizeOf = (pid: number): number => sizes.get(pid) ?? 0;
    // Until its first walk, a fork is taken to share all that its parent has.
    const guess = ({ parent }: ProcessStat): Shared => ({ bytes: sizeOf(parent), atMs: -WALKS.everyMs });
    this.shared = new Map(forks.map((fork) => [fork.pid, this.shared.get(fork.pid) ?? guess(fork)]));
    const due = [...this.shared].filter(([, { atMs }]) => monotonicMs() - atMs >= WALKS.everyMs);
    for (const [pid, shared] of due.sort(([, a], [, b]) => a.atMs - b.atMs).slice(0, WALKS.perRound)) {
      // Before Linux 4.14 there is no such figure, and the guess stands.
      const privateBytes = await readPrivateBytes(pid);
      if (privateBytes !== undefined) shared.bytes = Math.max(0, sizeOf(pid) - privateBytes);
      shared.atMs = monotonicMs();
    }
    for (const [pid, { bytes }] of this.shared) sizes.set(pid, Math.max(0, sizeOf(pid) - bytes));
    return sizes;
  }
}
