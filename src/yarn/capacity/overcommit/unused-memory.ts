import { lowestLimit, MEMORY_FILES, readLimitBytes } from '../../../cgroup/controllers/memory-stat.js';
import { readFile } from '../../../cgroup/tree.js';
import type { Config } from '../../../config/schema.js';
import type { ContainerFacts, RunningContainer } from '../../../model/containers.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../../model/interfaces/task.js';
import type { KubePod } from '../../../model/kube.js';
import type { Metering } from '../../../model/metering.js';
import { type Hierarchies, type Hierarchy, isWithin, lineage } from '../../../model/topology.js';
import { monotonicMs } from '../../../model/units.js';
import { queuesContainers, readConfiguredSize } from '../../client/node-manager.js';
import type { HadoopRest } from '../../client/rest.js';
import type { UnusedMemory } from '../model.js';
import type { MemoryReport } from '../policy/overcommit-sample.js';
import { type Peaks, sumUp, updatePeaks } from '../policy/peaks.js';
import { syncSettings } from '../settings.js';
import { readPromisedBytes } from './pod-requests.js';

// While the key is off these only serve an estimate, and a hundred pods take some milliseconds to read.
const READ_MS = { on: { cgroups: 10_000, settings: 60_000 }, off: { cgroups: 120_000, settings: 600_000 } };
// Of the node. Until it is read again, a pod that grows into its request is counted twice.
const PODS_MOVED = 0.01;
// As often as the control thread reports while anything changes.
const LEAST_GAP_MS = 1000;

interface Inputs extends NodeBasics {
  metering: Metering | undefined;
  running: RunningContainer[] | undefined;
  containerFacts: ContainerFacts | undefined;
  requests: { memory: MemoryReport | null };
  cluster: { pods: KubePod[] } | undefined;
  planned: { podIndex: { nodeManagers: KubePod['nodeManager'][] } };
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<{ memory: { path: string; limitBytes: number | null }[] }>;
}

const podsBytesIn = ({ requests }: Inputs): number => requests.memory?.usage.podsUnreclaimableBytes ?? 0;

/** Publishes what containers leave unused, and what else decides how much of that can be offered again. */
export class UnusedMemoryTask implements Task<Inputs> {
  readonly part = 'yarn';
  readonly wakesOn = ['metering'] as const;
  private readonly isOn: boolean;
  private readonly isSizeStated: boolean;
  private peaks: Peaks = new Map();
  private metered: Metering | undefined;
  private cgroups = { promisedBytes: 0, limitBytes: 0, podsBytes: 0, readAtMs: Number.NEGATIVE_INFINITY };
  private settings: { obstacle: UnusedMemory['obstacle']; askAtMs: number } = { obstacle: 'unknown', askAtMs: 0 };

  constructor(
    private readonly node: TaskNode<Inputs, { unusedMemory: UnusedMemory | undefined }>,
    private readonly parts: Parts,
    private readonly nodeManager: HadoopRest,
  ) {
    const { overcommit, capacity } = syncSettings(parts.config);
    this.isOn = overcommit !== undefined;
    this.isSizeStated = capacity.memoryMb !== undefined;
  }

  notice(before: Inputs, now: Inputs): void {
    if (!this.isOn) return;
    const movedBytes = Math.abs(podsBytesIn(now) - this.cgroups.podsBytes);
    const havePodsChanged =
      before.cluster !== now.cluster ||
      before.topology.pods.length !== now.topology.pods.length ||
      movedBytes > PODS_MOVED * (now.requests.memory?.node.totalBytes ?? Number.POSITIVE_INFINITY);
    if (havePodsChanged) this.cgroups.readAtMs = Number.NEGATIVE_INFINITY;
    if (havePodsChanged || before.running !== now.running) this.node.wake(LEAST_GAP_MS);
  }

  run(): number {
    const { metering, running } = this.node.state;
    const { memory } = this.parts.hierarchies;
    const atMs = monotonicMs();
    if (metering && metering !== this.metered) this.peaks = updatePeaks(this.peaks, metering.containers, atMs);
    this.metered = metering;
    const sums = sumUp(this.peaks, running ?? []);
    let unusedMemory: UnusedMemory | undefined;
    try {
      if (memory && (this.isOn ? sums.allocatedMb : sums.unusedMb) > 0)
        unusedMemory = { ...sums, ...this.readRest(memory, atMs) };
    } finally {
      this.node.publish({ unusedMemory });
    }
    return Number.POSITIVE_INFINITY;
  }

  private readRest(memory: Hierarchy, atMs: number): Omit<UnusedMemory, 'allocatedMb' | 'unusedMb'> {
    const { state } = this.node;
    const everyMs = READ_MS[this.isOn ? 'on' : 'off'];
    if (atMs >= this.settings.askAtMs) {
      this.settings.askAtMs = atMs + everyMs.settings;
      // A NodeManager that does not answer has the settings that it had.
      this.askNodeManager().catch(() => {});
    }
    if (atMs - this.cgroups.readAtMs >= everyMs.cgroups) {
      const { topology, cluster, planned } = state;
      this.cgroups = {
        promisedBytes: readPromisedBytes(memory, topology, cluster?.pods ?? [], planned.podIndex.nodeManagers),
        limitBytes: this.readOwnLimitBytes(memory),
        podsBytes: podsBytesIn(state),
        readAtMs: atMs,
      };
    }
    const { promisedBytes, limitBytes } = this.cgroups;
    const obstacle = state.containerFacts?.isElastic ? 'elastic' : this.settings.obstacle;
    return Number.isFinite(promisedBytes)
      ? { promisedBytes, limitBytes, obstacle }
      : { promisedBytes: 0, limitBytes, obstacle: obstacle ?? 'pod_requests' };
  }

  private async askNodeManager(): Promise<void> {
    const queues = await queuesContainers(this.nodeManager);
    // Without a stated size, a lost journal would leave nothing to restore it from.
    const hasSize = this.isSizeStated || (await readConfiguredSize(this.nodeManager)).memoryMb !== undefined;
    this.settings.obstacle = queues ? 'queueing' : hasSize ? null : 'unstated_size';
    this.node.wake();
  }

  /** The lowest that another has set on the containers together, and not on the pods too. */
  private readOwnLimitBytes(memory: Hierarchy): number {
    const { yarnPath, podRoots, nodeManagerPath, pods } = this.node.state.topology;
    const original = this.parts.journal.contents.memory.find(({ path }) => path === yarnPath);
    // Containers without a memory cgroup of their own are charged to the NodeManager's.
    const isChargedThere = readFile(memory, yarnPath, MEMORY_FILES[memory.version].usage) !== undefined;
    const tenants = [...podRoots, ...pods.map(({ path }) => path)];
    const own = lineage(isChargedThere ? yarnPath : (nodeManagerPath ?? '/')).filter(
      (path) => path !== '/' && !tenants.some((tenant) => tenant !== path && isWithin(tenant, path)),
    );
    const limitOf = (path: string): number => {
      if (path !== yarnPath || !original) return readLimitBytes(memory, path);
      // The daemon's own limit stands in place of the original.
      return Math.min(
        original.limitBytes ?? Number.POSITIVE_INFINITY,
        lowestLimit([readFile(memory, path, 'memory.max')]),
      );
    };
    return Math.min(...own.map(limitOf));
  }
}
