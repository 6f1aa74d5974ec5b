import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../../config/schema.js';
import { isGone } from '../../../model/errors.js';
import type { Emit } from '../../../model/events.js';
import { type ContainerEvicted, evictionSettings, type SpaceRequest } from '../../../model/eviction.js';
import type { Service } from '../../../model/hadoop.js';
import type { NodeBasics, Task, TaskNode } from '../../../model/interfaces/task.js';
import type { KubeletStorage } from '../../../model/kube.js';
import { smooth } from '../../../model/timing/smoothing.js';
import type { Hierarchies } from '../../../model/topology.js';
import { type Amount, GIB, monotonicMs, parseAmount } from '../../../model/units.js';
import { readLocalDirs } from '../../../yarn/client/node-manager.js';
import type { HadoopRest } from '../../../yarn/client/rest.js';
import { killAll } from '../../../yarn/containers/killer.js';
import { inEvictionOrder } from '../../../yarn/containers/policy/victims.js';
import type { RunningContainers } from '../../../yarn/containers/task.js';
import { type Gauge, INITIAL_SPACE_STATE, MEAN_MS, planSpace, type SpacePlan, type Writing } from '../policy/space.js';
import { containerProcesses, WriteCounter } from '../sensors/writers.js';
import { OpenFiles } from './open-files.js';
import type { SpaceEvent, SpaceStatus } from './view.js';
import { findVolumes, onHost, readGauges, type Volume } from './volumes.js';

const PERIOD_MS = { falling: 100, near: 1000, most: 2000 };
// Buffered writes go as fast as memory, from several containers at once.
const MOST_BYTES_PER_MS = (8 * GIB) / 1e3;
// A list of the containers costs tens of milliseconds on a large node.
const LIST_MS = 1000;
// Less than this is a log.
const LEAST_BYTES_PER_SECOND = 64 * 1024;
const RESTART_MS = 60_000;
const FIND_MS = { usual: 60_000, unanswered: 10_000 };

interface Inputs extends NodeBasics {
  kubeletStorage: KubeletStorage | undefined;
  services: Service[];
  containers: RunningContainers;
  canPreempt: boolean;
  spaceRequest: SpaceRequest;
}

/** The daemon may have other mounts than the NodeManager, or than the host. */
export const reachDirs = (dirs: string[], services: readonly Service[]): string[] =>
  dirs.map((dir) => `/proc/${services.find(({ name }) => name === 'NodeManager')?.pid ?? 1}/root${dir}`);

export const reserveOf = ({ disk }: Config): Amount => parseAmount(disk.reserve) ?? { bytes: 0 };

/** Keeps YARN from filling kubelet's file systems. It never deletes a file. */
export class SpaceTask implements Task<Inputs> {
  readonly part = 'disk';
  readonly wakesOn = ['kubeletStorage'] as const;
  status: SpaceStatus = { volumes: [], isClosed: false };
  private state = INITIAL_SPACE_STATE;
  private found: { storage: KubeletStorage; untilMs: number; volumes: Volume[] } | undefined;
  private dirs: string[] = [];
  private asking: Promise<void> | undefined;
  private near: { counter: WriteCounter; files: OpenFiles; rates: Map<string, number> } | undefined;
  private listed: { atMs: number; containers: Pick<Writing, 'id' | 'isMaster'>[] } | undefined;
  private withheld: string[] = [];

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'spaceRequest'>>,
    private readonly parts: { config: Config; hierarchies: Hierarchies },
    private readonly nodeManager: HadoopRest,
    private readonly emit: Emit<SpaceEvent | ContainerEvicted>,
  ) {}

  async run(): Promise<number> {
    const { config } = this.parts;
    const { kubeletStorage } = this.node.state;
    if (!config.disk.protect || !kubeletStorage) return Number.POSITIVE_INFINITY;
    const volumes = await this.volumes(kubeletStorage);
    const read = await Promise.all(volumes.map((volume) => readGauges(volume, reserveOf(config)))).catch(
      (error: unknown) => {
        if (!isGone(error)) throw error;
      },
    );
    if (!read || read.length === 0) return this.whileUnseen();
    const gauges = read.flat();
    const atMs = monotonicMs();
    const { mode, canPreempt } = this.node.state;
    const sample = { atMs, gauges, containers: await this.writing(volumes, atMs) };
    const plan = planSpace(this.state, sample, { mode, canPreempt }, evictionSettings(config.eviction));
    this.state = plan.state;
    this.carryOut(plan, gauges);
    if (plan.isNear) return plan.isFalling ? PERIOD_MS.falling : PERIOD_MS.near;
    const rooms = gauges.flatMap(({ unit, available, threshold, reserve }) =>
      unit === 'bytes' ? available - threshold - reserve : [],
    );
    return Math.max(PERIOD_MS.falling, Math.min(PERIOD_MS.most, ...rooms.map((room) => room / MOST_BYTES_PER_MS)));
  }

  /** While kubelet restarts, its files cannot be reached. The node stays closed for as long as that may take. */
  private whileUnseen(): number {
    const isClosed = this.status.isClosed && monotonicMs() - this.state.atMs < RESTART_MS;
    this.carryOut(
      { state: this.state, isNear: false, isFalling: false, isClosed, preempt: [], kill: [], withheld: [] },
      [],
    );
    return PERIOD_MS.most;
  }

  /** It does not wait for the NodeManager, which may hang. Without its answer, the containers' open files still tell. */
  private async volumes(storage: KubeletStorage): Promise<Volume[]> {
    if (this.found?.storage === storage && monotonicMs() < this.found.untilMs) return this.found.volumes;
    this.asking ??= readLocalDirs(this.nodeManager)
      .then(
        (dirs) => {
          if (!isDeepStrictEqual(dirs, this.dirs)) this.found = undefined;
          this.dirs = dirs;
        },
        () => {},
      )
      .finally(() => {
        this.asking = undefined;
      });
    const { dirs } = this;
    const volumes = await findVolumes(storage, reachDirs(dirs, this.node.state.services));
    const forMs = dirs !== this.dirs ? 0 : dirs.length > 0 && volumes.length > 0 ? FIND_MS.usual : FIND_MS.unanswered;
    this.found = { storage, untilMs: monotonicMs() + forMs, volumes };
    return volumes;
  }

  private async writing(volumes: Volume[], atMs: number): Promise<Writing[]> {
    const { near } = this;
    if (!near) return [];
    const { topology, containers } = this.node.state;
    const running = containerProcesses(this.parts.hierarchies.cpu, topology.yarn?.path);
    const spanMs = atMs - this.state.atMs;
    const written = [...(await near.counter.take(running))];
    near.rates = new Map(
      written.map(([id, bytes]) => [id, smooth(near.rates.get(id) ?? 0, (bytes * 1e3) / spanMs, spanMs, MEAN_MS)]),
    );
    const writers = running.filter(({ id }) => (near.rates.get(id) ?? 0) >= LEAST_BYTES_PER_SECOND);
    near.files.look(writers, [...near.rates.keys()]);
    if (writers.length === 0 && !this.state.asked) return [];
    const isMissing = writers.some(({ id }) => !this.listed?.containers.some((one) => one.id === id));
    if (!this.listed || isMissing || atMs - this.listed.atMs >= LIST_MS)
      this.listed = { atMs, containers: inEvictionOrder(containers.list()) };
    return this.listed.containers.flatMap(({ id, isMaster }) => {
      const rate = near.rates.get(id);
      if (rate === undefined) return [];
      const rates = volumes.map(({ dir, device }) => [onHost(dir), near.files.rateOn(id, device, rate)]);
      return { id, isMaster, bytesPerSecond: Object.fromEntries(rates) };
    });
  }

  private carryOut({ isNear, isClosed, preempt, kill, withheld }: SpacePlan, gauges: Gauge[]): void {
    const { topology, mode, spaceRequest: before } = this.node.state;
    this.near = isNear
      ? (this.near ?? { counter: new WriteCounter(), files: new OpenFiles(), rates: new Map() })
      : undefined;
    const eviction = { resource: 'memory', reason: 'disk_space' } as const;
    for (const container of kill) {
      if (killAll(this.parts.hierarchies.cpu, `${topology.yarnPath}/${container}`).length === 0) continue;
      this.emit({
        type: 'container_evicted',
        ...eviction,
        container,
        route: 'local',
        unreclaimableBytes: null,
        isCause: true,
      });
    }
    const fresh = withheld.filter((id) => !this.withheld.includes(id));
    const why =
      mode === 'enforce'
        ? 'the ResourceManager cannot preempt, and eviction.localKills is false'
        : `the mode is ${mode}`;
    if (fresh.length > 0) this.emit({ type: 'eviction_withheld', ...eviction, containers: fresh, why });
    this.withheld = isNear ? [...this.withheld, ...fresh] : [];
    if (isClosed !== this.status.isClosed) this.emit({ type: 'disk_space_changed', resource: 'disk', isClosed });
    this.status = { volumes: gauges, isClosed };
    const spaceRequest = { isClosed: isClosed || preempt.length > 0, preempt };
    if (!isDeepStrictEqual(spaceRequest, before)) this.node.publish({ spaceRequest });
  }
}
