import { type ProcessStat, readStat, TICK_MS } from './processes.js';

/** The CPU time of a changing set of processes, and of the children that they wait for, however short-lived. */
export class ProcessTimes {
  private last: Map<number, ProcessStat> | undefined;

  /** `read` is for tests. With `areNew`, the processes' time before the first call counts too. */
  constructor(
    { areNew = false } = {},
    private readonly read = (pid: number): ProcessStat | undefined => readStat(pid, 'process'),
  ) {
    if (areNew) this.last = new Map();
  }

  /** Since the last call. */
  takeUs(pids: number[]): number {
    const { last } = this;
    const now = new Map<number, ProcessStat>();
    const listed = new Set(pids);
    for (const pid of new Set([...listed, ...(last?.keys() ?? [])])) {
      const stat = this.read(pid);
      // A zombie is in no cgroup's list, and its time is yet to pass to its parent.
      if (stat && (listed.has(pid) || stat.startTime === last?.get(pid)?.startTime)) now.set(pid, stat);
    }
    this.last = now;
    if (!last) return 0;

    const before = ({ pid, startTime }: ProcessStat): ProcessStat | undefined =>
      last.get(pid)?.startTime === startTime ? last.get(pid) : undefined;
    const inherited = inheritedTicks(last, now);
    let ticks = 0;
    for (const stat of now.values()) {
      const { cpuTicks = 0, reapedTicks = 0 } = before(stat) ?? {};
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
