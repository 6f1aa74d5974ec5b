import type { Descent } from '../../kernel/descent.js';
import { readStrings } from '../../kernel/process-memory.js';
import { isAlive, type ProcessStat, readStat } from '../../kernel/processes.js';
import { containerOf, executorsContainer, linuxExecutorsContainer } from './launchers.js';

const MAX_GENERATIONS = 1024;

/** Some of a container's processes. */
export interface Launched {
  launcher: ProcessStat | undefined;
  /** Parents come first. */
  processes: [ProcessStat, ...ProcessStat[]];
}

interface Traced {
  startTime: number;
  id: string;
  launcher: ProcessStat;
}

export const oldestFirst = (a: ProcessStat, b: ProcessStat): number => a.startTime - b.startTime || a.pid - b.pid;

/**
 * Sorts processes into the NodeManager's containers by the kernel's own record of descent. It reads no pid file,
 * so it is the same for a NodeManager in another pid namespace.
 */
export class ContainerProcesses {
  /** Not from the NodeManager, or not to be adopted. They are examined once. */
  private ignored = new Set<number>();
  private recovered: ProcessStat[] = [];

  /** A process never changes its container, so each is traced once, however long it stays unplaced. */
  private traced = new Map<number, Traced>();

  /** Without `descent`, a process that has left both its parent and its session cannot be traced. */
  constructor(
    readonly nodeManager: ProcessStat,
    private readonly descent: Descent | undefined,
  ) {
    descent?.follow(nodeManager.pid, { isCounted: false });
  }

  /** The launchers of the containers that have outlived a restart of the NodeManager. */
  get recoveredLaunchers(): ProcessStat[] {
    this.recovered = this.recovered.filter(isAlive);
    return this.recovered;
  }

  set recoveredLaunchers(launchers: ProcessStat[]) {
    this.recovered = launchers;
    this.ignored.clear();
  }

  /** `pids` are those that still share a cgroup with the NodeManager or a launcher. */
  async sort(pids: number[]): Promise<Map<string, Launched>> {
    this.ignored = new Set(pids.filter((pid) => this.ignored.has(pid) || pid === this.nodeManager.pid));
    const containers = new Map<string, Launched>();
    const traced = new Map<number, Traced>();
    for (const pid of pids) {
      const stat = this.ignored.has(pid) ? undefined : readStat(pid);
      const found = stat && (this.recalled(stat) ?? (await this.trace(stat)));
      if (!stat || !found) continue;
      traced.set(pid, found);
      const container = containers.get(found.id);
      if (container) container.processes.push(stat);
      else containers.set(found.id, { launcher: found.launcher, processes: [stat] });
    }
    this.traced = traced;
    for (const { processes } of containers.values()) processes.sort(oldestFirst);
    return containers;
  }

  /** An orphan has lost its parent but not its session, and nobody can join a session from outside. */
  launcherOf(stat: ProcessStat): ProcessStat | undefined {
    return this.recordedLauncher(stat) ?? this.launcherAbove(stat) ?? this.launcherAbove(readStat(stat.session));
  }

  private recalled({ pid, startTime }: ProcessStat): Traced | undefined {
    const traced = this.traced.get(pid);
    return traced?.startTime === startTime ? traced : undefined;
  }

  /** Undefined for what is not a container's, or is not to be moved yet. */
  private async trace(stat: ProcessStat): Promise<Traced | undefined> {
    const { pid, startTime } = stat;
    const launcher = this.launcherOf(stat);
    if (!launcher) this.ignored.add(pid);
    const id = launcher && ((await containerOf(launcher.pid)) ?? (await this.sessionsContainer(stat)));
    const args = id && (await readStrings(pid, 'cmdline'));
    if (!id || !args) return undefined;
    this.descent?.enter(pid, launcher.pid);
    // A launcher stays behind. It then notes the exit status of an evicted container, and ends with the NodeManager's unit.
    if (pid === launcher.pid && executorsContainer(args)) {
      this.ignored.add(pid);
      return undefined;
    }
    // A fork of `container-executor` may yet join the cgroups that the NodeManager made.
    if (linuxExecutorsContainer(args) && stat.session !== pid && stat.parent === launcher.pid) return undefined;
    return { startTime, id, launcher };
  }

  private recordedLauncher({ pid, startTime }: ProcessStat): ProcessStat | undefined {
    const launcherPid = this.descent?.launcherOf(pid);
    const launcher = launcherPid === undefined ? undefined : this.launcherAbove(readStat(launcherPid));
    // A younger one has the pid of a launcher that has ended.
    return launcher && launcher.startTime <= startTime ? launcher : undefined;
  }

  /** For an orphan that fell to a NodeManager which is the first process of its pid namespace. */
  private async sessionsContainer({ session }: ProcessStat): Promise<string | undefined> {
    const launcher = this.launcherAbove(readStat(session));
    return launcher && containerOf(launcher.pid);
  }

  private launcherAbove(start: ProcessStat | undefined): ProcessStat | undefined {
    let stat = start;
    for (let generation = 0; stat && generation < MAX_GENERATIONS; generation++) {
      const { pid, startTime } = stat;
      const isRecovered = this.recovered.some((one) => one.pid === pid && one.startTime === startTime);
      if (isRecovered || stat.parent === this.nodeManager.pid) return stat;
      const known = this.recalled(stat);
      if (known) return known.launcher;
      const parent = readStat(stat.parent);
      // A younger parent is a reused pid.
      stat = parent && parent.startTime <= startTime ? parent : undefined;
    }
    return undefined;
  }
}
