import { basename, join } from 'node:path';
import { cgroupOf } from '../cgroup/membership.js';
import { Placement } from '../cgroup/placement.js';
import { enclosingPod } from '../cgroup/pod-paths.js';
import { inodeOf, membersOf } from '../cgroup/tree.js';
import type { Config } from '../config/schema.js';
import { isAlive, type ProcessStat } from '../kernel/processes.js';
import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { AdoptedContainer, Journal } from '../model/journal.js';
import type { AdoptionStatus } from '../model/status.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { ContainerProcesses } from '../yarn/container-processes.js';
import { findNodeManager, isListening } from '../yarn/node-manager-process.js';

const PERIOD_MS = 200;
const SEARCH_MS = 500;
const SWEEP_MS = 1000;
const FRUITLESS_SEARCH_MS = 5000;

/** Gives a cgroup to each container that the NodeManager launched without one. */
export class Adoption {
  /** The NodeManager's pod, while its containers have to stay in it. */
  crowdedPod: string | undefined;
  nodeManagerUrl: string;
  private readonly placement: Placement;
  private processes: ContainerProcesses | undefined;
  private idleReason: string | null = null;
  private searchAtMs = 0;
  private sweepAtMs = 0;

  constructor(
    private readonly config: Config,
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal,
    private readonly emit: Emit,
  ) {
    this.placement = new Placement(hierarchies);
    this.nodeManagerUrl = config.yarn.nodeManager;
  }

  get status(): AdoptionStatus {
    const nodeManagerPid = this.processes?.nodeManager.pid ?? null;
    return { nodeManagerPid, containers: this.journal.contents.adopted.length, idleReason: this.idleReason };
  }

  /** One round. Returns the time until the next. */
  async reconcile(topology: Topology, acts: boolean): Promise<number> {
    try {
      if (acts) await this.sweep();
      this.idleReason = (await this.findObstacle(topology)) ?? (acts ? null : 'the mode is observe');
      if (this.idleReason === null) await this.adoptNewcomers(topology.yarnPath);
    } catch (error) {
      this.idleReason = `it failed: ${messageOf(error)}`;
    }
    return this.processes ? PERIOD_MS : SEARCH_MS;
  }

  /** Finds the NodeManager's process. Returns why its containers cannot be adopted, if they cannot. */
  async findObstacle({ refusal }: Topology): Promise<string | null> {
    const [{ adopt, adoptFromPod }, nodeManager] = [this.config.yarn, this.nodeManagerUrl];
    this.crowdedPod = undefined;
    if (!adopt) return 'yarn.adopt is false';
    if (refusal) return 'YARN’s cgroup is refused';
    if (!this.processes || !isAlive(this.processes.nodeManager)) {
      this.processes = undefined;
      if (!(await isListening(nodeManager))) return `no NodeManager answers at ${nodeManager}`;
      const found = monotonicMs() >= this.searchAtMs ? await findNodeManager(nodeManager) : undefined;
      if (!found) {
        if (monotonicMs() >= this.searchAtMs) this.searchAtMs = monotonicMs() + FRUITLESS_SEARCH_MS;
        return `no visible NodeManager process holds the port of ${nodeManager}; the daemon needs the host’s pid namespace`;
      }
      this.processes = new ContainerProcesses(found);
    }
    const home = cgroupOf(this.processes.nodeManager.pid, this.hierarchies.cpu);
    if (home === undefined) return 'the NodeManager is outside the mounted cgroups';
    if (!adoptFromPod) this.crowdedPod = enclosingPod(home, this.config.cgroups.pods);
    if (this.crowdedPod) {
      return 'the NodeManager is in a pod; set yarn.adoptFromPod to take its containers out of that pod’s limits';
    }
    return null;
  }

  private async adoptNewcomers(yarnPath: string): Promise<void> {
    const { processes, hierarchies } = this;
    const home = processes && cgroupOf(processes.nodeManager.pid, hierarchies.cpu);
    if (!processes || home === undefined) return;
    const failures: unknown[] = [];
    for (const [id, members] of processes.sort(membersOf(hierarchies.cpu, home, 'processes'))) {
      const path = join(yarnPath, id);
      const known = this.journal.contents.adopted.find((container) => container.path === path);
      if (!known && inodeOf(hierarchies.cpu, path) !== undefined) {
        // The NodeManager made that one, and looks after it.
        processes.ignore(members);
        continue;
      }
      try {
        await this.placement.adopt(known ?? (await this.record(path, yarnPath, processes.nodeManager, home)), members);
        if (!known) this.emit({ type: 'container_adopted', container: id, pids: members.map(({ pid }) => pid) });
      } catch (error) {
        // One container that cannot be moved must not shield the others.
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  private async record(
    path: string,
    yarnPath: string,
    nodeManager: ProcessStat,
    home: string,
  ): Promise<AdoptedContainer> {
    const inode = enclosingPod(home, this.config.cgroups.pods) ? inodeOf(this.hierarchies.cpu, home) : undefined;
    const origins = this.placement.originsOf(nodeManager.pid, yarnPath);
    if (origins.cpu === undefined) throw new Error(`the parent of ${yarnPath} does not exist`);
    const container = { path, origins, podCgroup: inode === undefined ? null : { path: home, inode } };
    const toCreate = this.placement.lacking(container, yarnPath).map((hierarchy) => ({ hierarchy, path: yarnPath }));
    await this.journal.update(({ adopted, created }) => ({
      adopted: [...adopted, container],
      created: [
        ...created.filter((old) => !toCreate.some((one) => one.hierarchy === old.hierarchy && one.path === old.path)),
        ...toCreate,
      ],
    }));
    return container;
  }

  private async sweep(): Promise<void> {
    if (monotonicMs() < this.sweepAtMs) return;
    this.sweepAtMs = monotonicMs() + SWEEP_MS;
    const finished: AdoptedContainer[] = [];
    for (const container of this.journal.contents.adopted) {
      const pids = this.placement.hasLostItsPod(container) ? this.placement.kill(container) : [];
      if (pids.length > 0) this.emit({ type: 'leftovers_ended', container: basename(container.path), pids });
      if (await this.placement.removeIfFinished(container)) finished.push(container);
    }
    await this.journal.update(({ adopted }) => ({ adopted: adopted.filter((one) => !finished.includes(one)) }));
  }
}
