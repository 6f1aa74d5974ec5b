import { dirname, join } from 'node:path';
import { enclosingPod } from '../../cgroup/discovery/pod-paths.js';
import { cgroupOf } from '../../cgroup/membership.js';
import { inodeOf, membersOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { loadBpf } from '../../kernel/addon.js';
import { Descent } from '../../kernel/descent.js';
import { isAlive, type ProcessStat, readRealUid } from '../../kernel/processes.js';
import type { Observed } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { Emit } from '../../model/events.js';
import type { Journal } from '../../model/interfaces/journal.js';
import { OBSERVING } from '../../model/mode.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { listContainerIds } from '../client/node-manager.js';
import type { HadoopRest } from '../client/rest.js';
import { findNodeManager, isListening } from '../node-manager/process.js';
import { isSystemAccount, isUserNamed } from '../node-manager/trust.js';
import { Candidates } from './candidates.js';
import type { AdoptedContainer, AdoptionEvent, AdoptionJournal, AdoptionStatus } from './model.js';
import { Observer } from './observer.js';
import { Placement } from './placement.js';
import type { Launched } from './processes.js';
import { Sweeper } from './sweeper.js';

// Containers tend to start in waves.
const PERIOD_MS = { stirred: 200, calm: 600 };
const CALM_AFTER_MS = 5000;
// While eBPF has seen the NodeManager start nothing, its cgroup is read only this often.
const UNLAUNCHED_MS = 10_000;
const FRUITLESS_SEARCH_MS = 5000;

/** The NodeManager's cgroup in the cpu hierarchy, and the pod that it is in. */
interface Home {
  path: string;
  pod: string | undefined;
}

/** Undefined without eBPF, of which the CPU's sensor gives the reason. */
function openDescent(): Descent | undefined {
  try {
    return new Descent(loadBpf('descent.bpf.o'));
  } catch {
    return undefined;
  }
}

/** Gives a cgroup to each container, in each hierarchy in which the NodeManager gave it none, or only observes those. */
export class Adoption {
  nodeManagerUrl: string;
  /** Set while it would adopt, but for the mode. */
  observed: Observed | undefined;
  private observer: Observer | undefined;
  private descent: Descent | undefined;
  private readonly placement: Placement;
  private readonly sweeper: Sweeper;
  private candidates: Candidates | undefined;
  /** That of the last NodeManager that was found. */
  private uid = 0;
  /** Undefined until the owner has been set, since an earlier run may have lent them. */
  private hasLentCgroups: boolean | undefined;
  private home: Home | undefined;
  private disabledReason: string | null = null;
  private isFailing = false;
  private searchAtMs = 0;
  private listed: { launches?: number; untilMs: number } = { untilMs: 0 };
  /** The NodeManager's cgroup as it was last seen, and since when it has been so. */
  private last: { atMs: number; home?: string; members?: string; topology?: Topology; url?: string } = { atMs: 0 };

  constructor(
    private readonly config: Config,
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal<AdoptionJournal>,
    private readonly rest: HadoopRest,
    private readonly emit: Emit<AdoptionEvent>,
  ) {
    this.placement = new Placement(hierarchies);
    this.sweeper = new Sweeper(this.placement, journal, emit);
    this.nodeManagerUrl = config.yarn.nodeManager;
  }

  get status(): AdoptionStatus {
    const nodeManagerPid = this.candidates?.nodeManager.pid ?? null;
    const { disabledReason, isFailing } = this;
    const observed = this.observed?.containers.length ?? 0;
    return { nodeManagerPid, containers: this.journal.contents.adopted.length, observed, disabledReason, isFailing };
  }

  get nodeManagerPath(): string | undefined {
    return this.home?.path;
  }

  /** The NodeManager's pod, while its containers have to stay in it. */
  get crowdedPod(): string | undefined {
    return this.config.yarn.adoptFromPod && !this.observed ? undefined : this.home?.pod;
  }

  /** One round. Returns the time until the next. */
  async reconcile(topology: Topology, acts: boolean): Promise<number> {
    const isCalm = (): boolean => monotonicMs() - this.last.atMs >= CALM_AFTER_MS;
    let observed: Observed | undefined;
    try {
      if (acts) await this.sweeper.sweep(!this.candidates);
      if (acts && isCalm() && this.isAsBefore(topology)) return PERIOD_MS.calm;
      this.disabledReason = (await this.findDisabledReason(topology)) ?? (acts ? null : OBSERVING);
      if (this.disabledReason === null) await this.adoptNewcomers(topology);
      if (this.disabledReason === OBSERVING) observed = await this.observe(topology);
      if (acts && !this.candidates && !this.hasLentCgroups) this.lendCgroups(true);
      this.isFailing = false;
    } catch (error) {
      this.isFailing = true;
      this.disabledReason = `it failed: ${messageOf(error)}`;
    }
    this.observed = observed;
    if (!observed) this.observer = undefined;
    if (observed) return observed.periodMs;
    return this.candidates && !isCalm() ? PERIOD_MS.stirred : PERIOD_MS.calm;
  }

  /** Finds the NodeManager's process. Returns why its containers cannot be adopted, if they cannot. */
  async findDisabledReason({ refusal }: Topology): Promise<string | null> {
    const nodeManager = this.nodeManagerUrl;
    this.home = undefined;
    if (!this.config.yarn.adopt) return 'yarn.adopt is false';
    if (refusal) return 'YARN’s cgroup is refused';
    if (!this.candidates || !isAlive(this.candidates.nodeManager)) {
      this.candidates = undefined;
      if (!(await isListening(nodeManager))) return `no NodeManager answers at ${nodeManager}`;
      const found = monotonicMs() >= this.searchAtMs ? await findNodeManager(nodeManager) : undefined;
      if (!found) {
        if (monotonicMs() >= this.searchAtMs) this.searchAtMs = monotonicMs() + FRUITLESS_SEARCH_MS;
        return `no visible NodeManager process holds the port of ${nodeManager}; the daemon needs the host’s pid namespace`;
      }
      const uid = readRealUid(found.pid) ?? 0;
      // Any user can take the port while the NodeManager is down, and must not be lent YARN's cgroup for that.
      if (isSystemAccount(uid) || (await isUserNamed(uid, this.config.yarn.user))) this.uid = uid;
      this.descent ??= openDescent();
      this.candidates = new Candidates(found, {
        descent: this.descent,
        cpu: this.hierarchies.cpu,
        placement: this.placement,
        podRoot: this.config.cgroups.pods,
        listIds: async () => (await listContainerIds(this.rest)).all,
      });
    }
    const path = cgroupOf(this.candidates.nodeManager.pid, this.hierarchies.cpu);
    if (path === undefined) return 'the NodeManager is outside the mounted cgroups';
    this.home = { path, pod: enclosingPod(path, this.config.cgroups.pods) };
    if (this.home.pod && !this.config.yarn.adoptFromPod) {
      return 'the NodeManager is in a pod; set yarn.adoptFromPod to take its containers out of that pod’s limits';
    }
    return null;
  }

  /** The containers that a round would adopt now. It changes nothing, and comes after `findDisabledReason`. */
  async findAdoptable({ yarnPath }: Topology): Promise<Map<string, Launched>> {
    const pids = this.home ? membersOf(this.hierarchies.cpu, this.home.path, 'processes') : [];
    return (await this.candidates?.find(pids, yarnPath)) ?? new Map();
  }

  close(): void {
    this.descent?.close();
  }

  private async observe(topology: Topology): Promise<Observed | undefined> {
    this.observer ??= new Observer(this.hierarchies);
    const containers = await this.observer.measure(await this.findAdoptable(topology), topology.yarnPath);
    const { periodMs } = this.observer;
    return this.candidates && { nodeManagerPid: this.candidates.nodeManager.pid, containers, periodMs };
  }

  /** One read. A NodeManager that ended or moved would have left the list too. */
  private isAsBefore(topology: Topology): boolean {
    const { home, members, url } = this.last;
    if (this.disabledReason !== null || !home || topology !== this.last.topology || url !== this.nodeManagerUrl)
      return false;
    if (this.candidates?.isUnsettled) return false;
    const launches = this.descent?.launches;
    if (launches !== undefined && launches === this.listed.launches && monotonicMs() < this.listed.untilMs) return true;
    this.listed = { launches, untilMs: monotonicMs() + UNLAUNCHED_MS };
    return String(membersOf(this.hierarchies.cpu, home, 'processes')) === members;
  }

  private async adoptNewcomers(topology: Topology): Promise<void> {
    const { candidates, home, hierarchies } = this;
    if (!candidates || !home) return;
    const failures: unknown[] = [];
    const pids = membersOf(hierarchies.cpu, home.path, 'processes');
    const found = await candidates.find(pids, topology.yarnPath);
    const atMs = found.size === 0 && String(pids) === this.last.members ? this.last.atMs : monotonicMs();
    this.last = { atMs, home: home.path, members: String(pids), topology, url: this.nodeManagerUrl };
    for (const [id, launched] of found) {
      try {
        await this.adopt(id, join(topology.yarnPath, id), launched, home);
      } catch (error) {
        // One container that cannot be moved must not shield the others.
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  private async adopt(id: string, path: string, launched: Launched, home: Home): Promise<void> {
    const known = this.journal.contents.adopted.find((container) => container.path === path);
    const container = known ?? (await this.record(path, launched, home));
    if (container) await this.placement.makeCgroups(container);
    await this.placement.moveInto(path, launched.processes);
    if (known || !container) return;
    this.emit({ type: 'container_adopted', container: id, pids: launched.processes.map(({ pid }) => pid) });
    // This NodeManager has turned out to make no cgroups.
    const isItsOwn = launched.launcher?.parent === this.candidates?.nodeManager.pid;
    if (this.hasLentCgroups !== false && isItsOwn && container.origins.cpu) this.lendCgroups(false);
  }

  /** Undefined if the NodeManager has made every cgroup itself, or the container has ended. */
  private async record(
    path: string,
    { launcher, processes }: Launched,
    home: Home,
  ): Promise<AdoptedContainer | undefined> {
    const { cpu } = this.hierarchies;
    const yarnPath = dirname(path);
    if (inodeOf(cpu, dirname(yarnPath)) === undefined) throw new Error(`the parent of ${yarnPath} does not exist`);
    const source = launcher ?? processes[0];
    const origins = this.placement.originsOf(source.pid, path);
    if (Object.keys(origins).length === 0 || !isAlive(source)) return undefined;
    const inode = home.pod ? inodeOf(cpu, home.path) : undefined;
    const podCgroup = inode === undefined ? null : { path: home.path, inode };
    const unit = podCgroup || !launcher ? undefined : this.unitOf(launcher);
    const container = { path, origins, podCgroup, ...(unit && { unit }) };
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

  /** Without a unified tree, systemd follows a unit's processes in a hierarchy of its own, which adoption leaves alone. */
  private unitOf({ pid, startTime }: ProcessStat): AdoptedContainer['unit'] {
    const { unified } = this.hierarchies;
    const path = unified && cgroupOf(pid, unified);
    const inode = unified && path ? inodeOf(unified, path) : undefined;
    return path && inode !== undefined ? { path, inode, launcher: { pid, startTime } } : undefined;
  }

  /**
   * A NodeManager that is restarted with cgroups turned on exits if it cannot write YARN's cgroup, so it is lent those
   * that the daemon made. They are taken back, since the default executor's jobs run as the same user.
   */
  private lendCgroups(isLent: boolean): void {
    if (isLent && this.uid === 0) return;
    for (const created of this.journal.contents.created) this.placement.setOwner(created, isLent ? this.uid : 0);
    this.hasLentCgroups = isLent;
  }
}
