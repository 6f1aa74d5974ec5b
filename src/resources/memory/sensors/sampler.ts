import { HandleMap } from '../../../cgroup/handle-map.js';
import { type ContainerFacts, type Observed, observedTotal } from '../../../model/containers.js';
import type { Hierarchies, Topology } from '../../../model/topology.js';
import { monotonicMs } from '../../../model/units.js';
import { ContainerList, type Counted } from '../../../yarn/containers/list.js';
import type { MemorySample, NodeMemory, Scan, ScanResult } from '../model.js';
import { MemoryGauge } from './gauge.js';
import { NodeMemoryReader } from './node-memory.js';
import { PodMemoryReader } from './pod-memory.js';

// Pods can thrash only on a full node. Otherwise their use only shapes the offer.
const PODS_MS = { full: 190, roomy: 900 };
// A list of containers is kept for this many times what it cost, so that a lasting shortage does not keep the thread busy.
const LIST_KEPT = { costs: 50, longestMs: 1000 };
// The same for their sizes. In a shortage, old ones would put a container's latest growth down to the pods.
const SIZES_KEPT = { usual: 50, short: 5 };
// The main thread counts less often while no container comes or goes, and what one has freed since must not stay in the sum.
const COUNT_KEPT_MS = 2500;
// A read that took longer has been waiting for a CPU.
const MOST_COST_MS = 20;

/** The error that cannot matter, on a node with over a third of its memory to spare. */
const slackOf = ({ availableBytes, totalBytes }: NodeMemory): number =>
  Math.max(0, availableBytes - totalBytes / 3) / 16;

export type MemoryReadings = Omit<MemorySample, 'capabilities' | 'containers'> & { containers?: Counted[] };

/** Takes one sample of the node's memory. */
export class MemorySampler {
  private readonly node: NodeMemoryReader;
  private readonly pods: PodMemoryReader | undefined;
  private readonly yarn = new HandleMap<string, MemoryGauge>();
  private readonly containerList: ContainerList;
  private readonly scans = new Map<string, Scan>();
  private yarnPath: string | undefined;
  private counted = { atMs: 0, unreclaimableBytes: 0 };
  private unchargedBytes = 0;
  private observedBytes = 0;
  private slackBytes = 0;
  private dueAtMs = { pods: 0, containerList: 0 };
  private sized = { atMs: 0, costMs: 0 };

  /** `moved` holds the killed processes that have been moved out of their containers. */
  constructor(
    private readonly hierarchies: Hierarchies,
    moved: ReadonlySet<number>,
  ) {
    const { memory } = hierarchies;
    this.node = new NodeMemoryReader(memory);
    this.pods = memory && new PodMemoryReader(hierarchies, memory);
    this.containerList = new ContainerList(hierarchies);
    this.containerList.moved = moved;
  }

  setTopology(topology: Topology): void {
    const { memory } = this.hierarchies;
    this.node.setTopology(topology);
    this.pods?.setTopology(topology);
    if (this.yarnPath !== topology.yarn?.path) this.dueAtMs.containerList = 0;
    this.yarnPath = topology.yarn?.path;
    this.yarn.track(this.yarnPath ? [this.yarnPath] : [], String, (path) => memory && new MemoryGauge(memory, path));
  }

  observe(observed: Observed | undefined): void {
    this.observedBytes = observedTotal(observed, 'unreclaimableBytes');
    this.containerList.observe(observed);
    // The last list may hold containers that no kill could reach.
    if (!observed) this.dueAtMs.containerList = 0;
  }

  learn({ atMs, unreclaimableBytes, unchargedBytes, traits }: ContainerFacts): void {
    this.unchargedBytes = unchargedBytes;
    this.containerList.traits = traits;
    if (atMs > this.counted.atMs) this.counted = { atMs, unreclaimableBytes };
  }

  /** It goes with the next sample. */
  addScan(result: ScanResult): void {
    if ('pod' in result) {
      this.scans.set(result.pod, result.scan);
      return;
    }
    this.node.lazyFreeScan = result.lazyFree;
    this.containerList.reused = result.lazyFree.reusedIn;
  }

  get arePodsKnown(): boolean {
    return this.pods?.isKnown ?? false;
  }

  /** Whether the node has over a third to spare, and its use has moved too little since the last sample to matter. */
  isAsBefore(): boolean {
    const movedBytes = this.node.readMovedBytes();
    return movedBytes !== undefined && movedBytes < this.slackBytes;
  }

  readNode(): NodeMemory | undefined {
    return this.node.read(monotonicMs());
  }

  sample(
    atMs: number,
    isTight: (node: NodeMemory) => boolean,
    watched: ReadonlySet<string>,
  ): MemoryReadings | undefined {
    const use = this.readUse(atMs);
    if (!use) return undefined;
    if (!this.pods || atMs < this.dueAtMs.pods) return { atMs, ...use, pods: [] };
    this.dueAtMs.pods =
      atMs + PODS_MS[this.slackBytes > 0 && !isTight(use.node) && watched.size === 0 ? 'roomy' : 'full'];
    const pods = this.pods.read(atMs, isTight(use.node), watched, this.slackBytes);
    const scanned = pods.map((pod) => ({ ...pod, scan: this.scans.get(pod.pod) }));
    this.scans.clear();
    return { atMs, ...use, podsUnreclaimableBytes: this.pods.unreclaimableBytes, pods: scanned };
  }

  /** The node is read again afterwards, or what a victim frees in between would be counted nowhere. */
  withContainers(reading: MemoryReadings, victims: readonly string[]): MemoryReadings {
    const startMs = monotonicMs();
    const isDue = startMs >= this.dueAtMs.containerList;
    const containers = isDue ? this.containerList.take(this.yarnPath) : this.containerList.refresh(victims);
    if (isDue)
      this.dueAtMs.containerList = startMs + Math.min(LIST_KEPT.longestMs, LIST_KEPT.costs * (monotonicMs() - startMs));
    const inCgroups = containers.filter(({ path }) => !this.containerList.isObserved(path));
    this.counted = {
      atMs: startMs,
      unreclaimableBytes: inCgroups.reduce((sum, { unreclaimableBytes }) => sum + unreclaimableBytes, 0),
    };
    return { ...reading, ...this.readUse(reading.atMs), containers };
  }

  withSizes(reading: MemoryReadings, isShort: boolean): MemoryReadings {
    const startMs = monotonicMs();
    if (startMs - this.sized.atMs < this.sized.costMs * SIZES_KEPT[isShort ? 'short' : 'usual']) return reading;
    const sizes = this.containerList.sizesIn(this.yarnPath);
    this.sized = { atMs: startMs, costMs: Math.min(MOST_COST_MS, monotonicMs() - startMs) };
    return { ...reading, sizes };
  }

  close(): void {
    for (const reader of [this.node, this.pods, this.yarn]) reader?.close();
  }

  private readUse(atMs: number): Omit<MemoryReadings, 'atMs' | 'pods'> | undefined {
    const [gauge] = this.yarn.values();
    const yarn = gauge?.read(atMs, this.slackBytes);
    const node = this.node.read(atMs, this.slackBytes);
    this.slackBytes = node ? slackOf(node) : 0;
    const isCountOld = yarn !== undefined && atMs - this.counted.atMs > COUNT_KEPT_MS;
    const inCgroupBytes = isCountOld
      ? yarn.unreclaimableBytes + this.unchargedBytes
      : Math.max(yarn?.unreclaimableBytes ?? 0, this.counted.unreclaimableBytes);
    const yarnUnreclaimableBytes = inCgroupBytes + this.observedBytes;
    return node && { node, yarn, yarnUnreclaimableBytes, podsUnreclaimableBytes: this.pods?.unreclaimableBytes ?? 0 };
  }
}
