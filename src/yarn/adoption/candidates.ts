import { basename } from 'node:path';
import { enclosingPod } from '../../cgroup/discovery/pod-paths.js';
import { cgroupOf } from '../../cgroup/membership.js';
import { childrenOf, isContainer, isLeaf, membersOf } from '../../cgroup/tree.js';
import type { Descent } from '../../kernel/descent.js';
import { type ProcessStat, readStat } from '../../kernel/processes.js';
import { type Hierarchy, isWithin } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { findOrphanedLaunchers } from './launchers.js';
import type { Placement } from './placement.js';
import { ContainerProcesses, type Launched, oldestFirst } from './processes.js';

// A NodeManager that has only just started may not answer yet.
const ASK_AGAIN_MS = 5000;

export interface CandidateSources {
  cpu: Hierarchy;
  placement: Placement;
  descent: Descent | undefined;
  /** The key `cgroups.pods`. */
  podRoot: string | undefined;
  /** The ids of the containers that the NodeManager has. */
  listIds(): Promise<string[]>;
}

/** Finds the processes of one NodeManager's containers that are not in their container's cgroup in every hierarchy. */
export class Candidates {
  private readonly processes: ContainerProcesses;
  /** Undefined until they have been searched for, and empty once the NodeManager has said which are its own. */
  private orphans: Map<string, ProcessStat> | undefined;
  private askAtMs = 0;
  /** What their processes fork from now on is in the right cgroups too. */
  private whollyPlaced = new Set<string>();

  constructor(
    readonly nodeManager: ProcessStat,
    private readonly sources: CandidateSources,
  ) {
    this.processes = new ContainerProcesses(nodeManager, sources.descent);
  }

  /** Whether a later round may find more, even if no process comes or goes. */
  get isUnsettled(): boolean {
    return this.orphans?.size !== 0;
  }

  /** `pids` are those in the NodeManager's cgroup. */
  async find(pids: number[], yarnPath: string): Promise<Map<string, Launched>> {
    const { cpu } = this.sources;
    await this.recover();
    const homes = new Set(this.processes.recoveredLaunchers.flatMap(({ pid }) => cgroupOf(pid, cpu) ?? []));
    const others = [...homes].flatMap((home) => (isWithin(home, yarnPath) ? [] : membersOf(cpu, home, 'processes')));
    const unplaced = await this.processes.sort([...new Set([...pids, ...others])]);
    return new Map([...this.findPartlyPlaced(yarnPath), ...unplaced]);
  }

  /** With recovery on, a restarted NodeManager takes over containers that are not its descendants. */
  private async recover(): Promise<void> {
    const { cpu, podRoot, listIds } = this.sources;
    this.orphans ??= await findOrphanedLaunchers(this.nodeManager);
    if (this.orphans.size === 0 || monotonicMs() < this.askAtMs) return;
    const ids = await listIds().catch(() => undefined);
    this.askAtMs = monotonicMs() + ASK_AGAIN_MS;
    if (!ids) return;
    const listed = ids.flatMap((id) => this.orphans?.get(id) ?? []);
    // Or a pod's process could leave its pod's limits by passing for one.
    this.processes.recoveredLaunchers = listed.filter(({ pid }) => !enclosingPod(cgroupOf(pid, cpu) ?? '/', podRoot));
    this.orphans.clear();
  }

  /** On v1 the NodeManager makes cgroups only for the controllers that it is told to use. */
  private findPartlyPlaced(yarnPath: string): [string, Launched][] {
    const { cpu, placement } = this.sources;
    const paths = cpu.version === 1 ? childrenOf(cpu, yarnPath).filter(isContainer) : [];
    this.whollyPlaced = new Set(paths.filter((path) => this.whollyPlaced.has(path)));
    return paths.flatMap((path): [string, Launched][] => {
      if (this.whollyPlaced.has(path)) return [];
      const pids = membersOf(cpu, path, 'processes');
      // Docker nests a cgroup of its own there, in every hierarchy.
      const partly = isLeaf(cpu, path) ? placement.partlyPlacedIn(path, pids) : [];
      if (pids.length > 0 && partly.length === 0) this.whollyPlaced.add(path);
      const [first, ...rest] = partly.flatMap((pid) => readStat(pid) ?? []).sort(oldestFirst);
      if (!first) return [];
      return [[basename(path), { launcher: this.processes.launcherOf(first), processes: [first, ...rest] }]];
    });
  }
}
