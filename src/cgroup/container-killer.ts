import { killIf, releaseMemory } from '../kernel/processes.js';
import { unlessGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';
import { MIB } from '../model/units.js';
import type { Counted } from './container-census.js';
import { isMember } from './is-member.js';
import { OpenCgroup } from './open-cgroup.js';
import { processesIn } from './tree.js';

// Each release takes a thread.
const RELEASE = { leastBytes: 4 * MIB, mostProcesses: 8 };
const MOST_PASSES = 50;

/** Checked once the process is pinned, so neither a reused pid nor one that has left is hit. */
function killMember(cpu: Hierarchy, path: string, pid: number): void {
  killIf(pid, () => isMember(pid, cpu, path));
}

/** Without `cgroup.kill`, it goes on while new processes appear. Returns those that it found. */
export function killAll(cpu: Hierarchy, path: string): number[] {
  const seen = new Set<number>();
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const fresh = processesIn(cpu, path).filter((pid) => !seen.has(pid));
    if (fresh.length === 0) break;
    // The newest is the likeliest to be forking.
    for (const pid of fresh.toReversed()) killMember(cpu, path, pid);
    for (const pid of fresh) seen.add(pid);
  }
  return [...seen];
}

/** Ends containers, and frees their memory for them: a throttled process may wait seconds for the CPU to exit. */
export class ContainerKiller {
  private released = new Set<number>();

  constructor(private readonly cpu: Hierarchy) {}

  /** To be repeated until the container is empty, since it may be forking. */
  kill(container: Counted): void {
    const { cpu } = this;
    const folder = OpenCgroup.open(cpu, container);
    if (!folder) return;
    try {
      // Each is released straight after its signal: once it has begun to exit, the kernel refuses.
      for (const pid of this.unreleased(container.processes)) {
        killMember(cpu, container.path, pid);
        this.release(pid);
      }
      if (folder.canWrite('cgroup.kill')) unlessGone(() => folder.write('cgroup.kill', 1));
      else killAll(cpu, container.path);
    } finally {
      folder.close();
    }
  }

  /** For those that the NodeManager has killed. */
  releaseDoomed(containers: readonly Counted[]): void {
    const processes = containers.flatMap((container) => container.processes);
    this.released = new Set(processes.map(({ pid }) => pid).filter((pid) => this.released.has(pid)));
    for (const pid of this.unreleased(processes.filter(({ isDoomed }) => isDoomed))) this.release(pid);
  }

  private unreleased(processes: Counted['processes']): number[] {
    return processes
      .filter(({ pid, anonBytes = 0 }) => anonBytes >= RELEASE.leastBytes && !this.released.has(pid))
      .sort((a, b) => (b.anonBytes ?? 0) - (a.anonBytes ?? 0))
      .slice(0, RELEASE.mostProcesses)
      .map(({ pid }) => pid);
  }

  private release(pid: number): void {
    this.released.add(pid);
    releaseMemory(pid);
  }
}
