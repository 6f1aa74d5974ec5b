import { isDeepStrictEqual } from 'node:util';
import type { ContainerFacts } from '../cgroup/memory-sampler.js';
import { flattenNesting } from '../cgroup/nesting.js';
import type { TopologyWatcher } from '../cgroup/topology-watcher.js';
import { networkSettings } from '../config/network.js';
import { readHostLoad } from '../host/load.js';
import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { Action } from '../model/plan.js';
import type { ControlStatus, HostLoad, Status } from '../model/status.js';
import { Egress } from '../network/egress.js';
import { listContainers } from '../yarn/node-manager.js';
import type { HadoopRest } from '../yarn/rest.js';
import { Adoption } from './adoption.js';
import { ContainerWatch } from './container-watch.js';
import { CpusetControl } from './cpuset-control.js';
import type { PilotParts } from './pilot.js';
import { Repeater } from './repeater.js';
import { Restore } from './restore.js';
import type { Course } from './steerer.js';

const HOST_LOAD_MS = 15_000;
const CONTAINERS_MS = 2000;
const NESTING_MS = 5000;

/** The rest of the daemon. */
export interface ChoreHooks {
  emit: Emit;
  action(): Action;
  control(): ControlStatus | undefined;
  course(): Course;
  onContainers(facts: ContainerFacts): void;
  onClaimChange(): void;
}

/** The work on the node that is too slow for the control thread, each part at its own pace. */
export class Chores {
  readonly adoption: Adoption;
  readonly containers: ContainerWatch;
  readonly cpuset: CpusetControl;
  private readonly egress: Egress;
  private hostLoad: HostLoad | null = null;
  private readonly rounds = {
    adoption: new Repeater(() => this.adoptionRound()),
    containers: new Repeater(() => this.containersRound()),
    cpuset: new Repeater(() => this.cpusetRound()),
    egress: new Repeater(() => this.egress.reconcile(this.watcher.topology, this.hooks.action())),
    nesting: new Repeater(() => this.nestingRound()),
    host: new Repeater(() => this.hostRound()),
  };

  constructor(
    private readonly parts: PilotParts,
    private readonly watcher: TopologyWatcher,
    nodeManager: HadoopRest,
    private readonly hooks: ChoreHooks,
  ) {
    const { config, hierarchies, journal } = parts;
    this.adoption = new Adoption(config, hierarchies, journal, hooks.emit);
    this.containers = new ContainerWatch(hierarchies, journal, nodeManager);
    this.cpuset = new CpusetControl(parts, () => listContainers(nodeManager), hooks.emit);
    this.egress = new Egress(networkSettings(config.network), hierarchies, journal);
  }

  get status(): Pick<Status, 'adoption' | 'cpuset' | 'network' | 'host'> {
    return {
      adoption: this.adoption.status,
      cpuset: this.cpuset.status,
      network: this.egress.status,
      host: this.hostLoad,
    };
  }

  poke(): void {
    for (const round of Object.values(this.rounds)) round.poke();
  }

  /** The pods, YARN's cgroup or its limit have changed. */
  follow(change: 'topology' | 'limit'): void {
    if (change === 'topology' || this.parts.config.cpuset.throttle) this.rounds.cpuset.poke();
  }

  /** For before a throttle is lifted: this round writes one, and never waits for a server. */
  async stopCpuset(): Promise<void> {
    await this.rounds.cpuset.stop();
    this.cpuset.close();
  }

  async stop(): Promise<void> {
    await Promise.all(Object.values(this.rounds).map((round) => round.stop()));
  }

  private async containersRound(): Promise<number> {
    const { config, hierarchies, journal, log } = this.parts;
    const [action, yarnPath] = [this.hooks.action(), this.watcher.topology.yarn?.path];
    try {
      const raises = action === 'keep' && config.memory.prevent;
      if (action !== 'watch' && !raises) await new Restore(hierarchies, journal).oomScores();
      if (config.eviction.starved) this.containers.watchStarving(yarnPath, this.hooks.control());
      await this.containers.round(yarnPath, raises, this.hooks.onContainers);
      log.notify('containers', 'warn', null);
    } catch (error) {
      log.notify(
        'containers',
        'warn',
        `containers cannot be put first in line for the OOM killer: ${messageOf(error)}`,
      );
    }
    return CONTAINERS_MS;
  }

  private async adoptionRound(): Promise<number> {
    const { config, hierarchies, journal, log } = this.parts;
    const [action, { adopted, created }] = [this.hooks.action(), journal.contents];
    const releases = action === 'release' || (action === 'keep' && !config.yarn.adopt);
    if (releases && adopted.length + created.length > 0) {
      const restore = new Restore(hierarchies, journal);
      if (adopted.length > 0) await restore.oomScores();
      await restore.containers();
      log.notify('release', 'error', restore.failed.length > 0 ? `could not restore ${restore.failed[0]}` : null);
    }
    const delayMs = await this.adoption.reconcile(this.watcher.topology, action === 'keep');
    this.watcher.hint('yarnPod', this.adoption.crowdedPod);
    return delayMs;
  }

  private async cpusetRound(): Promise<number> {
    const { hooks, cpuset } = this;
    const [{ roster, hasKoordinator }, { claim }] = [hooks.course(), cpuset];
    const scene = {
      topology: this.watcher.topology,
      cpu: hooks.control()?.cpu,
      training: roster.training,
      hasKoordinator,
    };
    const delayMs = await cpuset.reconcile(scene, hooks.action());
    if (!isDeepStrictEqual(claim, cpuset.claim)) hooks.onClaimChange();
    return delayMs;
  }

  private async nestingRound(): Promise<number> {
    const { hierarchies, log } = this.parts;
    const { yarn } = this.watcher.topology;
    if (!yarn || this.hooks.action() !== 'keep') return NESTING_MS;
    // Every other limit is inherited.
    const trees = [hierarchies.cpu, ...(hierarchies.blkio?.version === 1 ? [hierarchies.blkio] : [])];
    try {
      for (const tree of trees) {
        for (const cgroup of await flattenNesting(tree, yarn.path))
          this.hooks.emit({ type: 'nesting_flattened', cgroup });
      }
      log.notify('nesting', 'error', null);
    } catch (error) {
      log.notify('nesting', 'error', `cgroups that a job has nested cannot be removed: ${messageOf(error)}`);
    }
    return NESTING_MS;
  }

  private async hostRound(): Promise<number> {
    this.hostLoad = await readHostLoad().catch(() => null);
    return HOST_LOAD_MS;
  }
}
