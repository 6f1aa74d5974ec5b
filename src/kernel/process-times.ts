import { type ProcessStat, readStat, TICK_MS } from './processes.js';

const UNUSED = { cpuTicks: 0, reapedTicks: 0 };

/** The CPU time of a changing set of processes, and of the children that they wait for, however short-lived. */
export class ProcessTimes {
  private last = new Map<number, ProcessStat>();

  constructor(private readonly read = (pid: number): ProcessStat | undefined => readStat(pid, 'process')) {}

  /** Since the last call. A process that is seen for the first time counts whole only if it started at `newFrom` or later. */
  takeUs(pids: number[], newFrom = Number.POSITIVE_INFINITY): number {
    const { last } = this;
    const now = new Map<number, ProcessStat>();
    const listed = new Set(pids);
    for (const pid of new Set([...listed, ...last.keys()])) {
      const stat = this.read(pid);
      // A zombie is in no cgroup's list, and its time is yet to pass to its parent.
      if (stat && (listed.has(pid) || stat.startTime === last.get(pid)?.startTime)) now.set(pid, stat);
    }
    this.last = now;

    const before = ({ pid, startTime }: ProcessStat): ProcessStat | undefined =>
      last.get(pid)?.startTime === startTime ? last.get(pid) : undefined;
    const inherited = inheritedTicks(last, now);
    let ticks = 0;
    for (const stat of now.values()) {
      const { cpuTicks, reapedTicks } = before(stat) ?? (stat.startTime >= newFrom ? UNUSED : stat);
      // A parent that ignores SIGCHLD inherits nothing.
      const unseenTicks = Math.max(0, stat.reapedTicks - reapedTicks - (inherited.get(stat.pid) ?? 0));
      ticks += Math.max(0, stat.cpuTicks - cpuTicks) + unseenTicks;
    }
    return ticks * TICK_MS * 1e3;
  }
}

/** By the nearest living ancestor, the time of the processes that have ended, which was counted while they ran. */
function inheritedTicks(last: Map<number, ProcessStat>, now: Map<number, ProcessStat>): Map<number, number> {
  const lives = ({ pid, startTime }: ProcessStat): boolean => now.get(pid)?.startTime === startTime;
  const inherited = new Map<number, number>();
  for (const ended of [...last.values()].filter((stat) => !lives(stat))) {
    let heir = last.get(ended.parent);
    // Reused pids could form a loop.
    for (let steps = 0; heir && !lives(heir) && steps < last.size; steps++) heir = last.get(heir.parent);
    if (heir) inherited.set(heir.pid, (inherited.get(heir.pid) ?? 0) + ended.cpuTicks + ended.reapedTicks);
  }
  return inherited;
}
