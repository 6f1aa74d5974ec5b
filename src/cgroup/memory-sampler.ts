import type { ContainerTraits } from '../model/containers.js';
import type { MemorySample, NodeMemory, Survey } from '../model/memory.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { ContainerCensus, type Counted } from './container-census.js';
import { Followed } from './followed.js';
import { MemoryGauge } from './memory-gauge.js';
import { NodeMemoryReader } from './node-memory.js';
import { PodMemoryReader } from './pod-memory.js';

// Pods can thrash only on a full node. Otherwise their use only shapes the offer.
const PODS_MS = { full: 190, roomy: 900 };
// A census is kept for this many times what it cost, so that a lasting shortage does not keep the thread busy.
const CENSUS = { costs: 50, longestMs: 1000 };

/** The error that cannot matter, on a node with over a third of its memory to spare. */
const slackOf = ({ availableBytes, totalBytes }: NodeMemory): number =>
  Math.max(0, availableBytes - totalBytes / 3) / 16;

/** What the main thread has found out about the containers. */
export interface ContainerFacts {
  atMs: number;
  heapBytes: number;
  traits: Map<string, ContainerTraits>;
  isElastic: boolean;
}

export type Reading = Omit<MemorySample, 'levers' | 'containers'> & { containers?: Counted[] };

/** Takes one sample of the node's memory. */
export class MemorySampler {
  private readonly node: NodeMemoryReader;
  private readonly pods: PodMemoryReader | undefined;
  private readonly yarn = new Followed<string, MemoryGauge>();
  private readonly census: ContainerCensus;
  private readonly surveys = new Map<string, Survey>();
  private yarnPath: string | undefined;
  private counted = { atMs: 0, heapBytes: 0 };
  private slackBytes = 0;
  private dueAtMs = { pods: 0, census: 0 };

  constructor(private readonly hierarchies: Hierarchies) {
    const { memory } = hierarchies;
    this.node = new NodeMemoryReader(memory);
    this.pods = memory && new PodMemoryReader(hierarchies, memory);
    this.census = new ContainerCensus(hierarchies);
  }

  follow(topology: Topology): void {
    const { memory } = this.hierarchies;
    this.node.follow(topology);
    this.pods?.follow(topology);
    if (this.yarnPath !== topology.yarn?.path) this.dueAtMs.census = 0;
    this.yarnPath = topology.yarn?.path;
    this.yarn.follow(this.yarnPath ? [this.yarnPath] : [], String, (path) => memory && new MemoryGauge(memory, path));
  }

  learn({ atMs, heapBytes, traits }: ContainerFacts): void {
    this.census.traits = traits;
    if (atMs > this.counted.atMs) this.counted = { atMs, heapBytes };
  }

  /** It goes with the pod's next sample. */
  addSurvey(pod: string, survey: Survey): void {
    this.surveys.set(pod, survey);
  }

  readNode(): NodeMemory | undefined {
    return this.node.read(monotonicMs());
  }

  sample(atMs: number, isTight: (node: NodeMemory) => boolean, watched: ReadonlySet<string>): Reading | undefined {
    const use = this.readUse(atMs);
    if (!use) return undefined;
    if (!this.pods || atMs < this.dueAtMs.pods) return { atMs, ...use, pods: [] };
    this.dueAtMs.pods =
      atMs + PODS_MS[this.slackBytes > 0 && !isTight(use.node) && watched.size === 0 ? 'roomy' : 'full'];
    const pods = this.pods.read(atMs, isTight(use.node), watched, this.slackBytes);
    const surveyed = pods.map((pod) => ({ ...pod, survey: this.surveys.get(pod.pod) }));
    this.surveys.clear();
    return { atMs, ...use, podsHeapBytes: this.pods.heapBytes, pods: surveyed };
  }

  /** The node is read again afterwards, or what a victim frees in between would be counted nowhere. */
  withContainers(reading: Reading, victims: readonly string[]): Reading {
    const startMs = monotonicMs();
    const isDue = startMs >= this.dueAtMs.census;
    const containers = isDue ? this.census.take(this.yarnPath) : this.census.refresh(victims);
    if (isDue) this.dueAtMs.census = startMs + Math.min(CENSUS.longestMs, CENSUS.costs * (monotonicMs() - startMs));
    this.counted = { atMs: startMs, heapBytes: containers.reduce((sum, { heapBytes }) => sum + heapBytes, 0) };
    return { ...reading, ...this.readUse(reading.atMs), containers };
  }

  close(): void {
    for (const reader of [this.node, this.pods, this.yarn]) reader?.close();
  }

  private readUse(atMs: number): Omit<Reading, 'atMs' | 'pods'> | undefined {
    const [gauge] = this.yarn.values();
    const yarn = gauge?.read(atMs, this.slackBytes);
    const node = this.node.read(atMs, this.slackBytes);
    this.slackBytes = node ? slackOf(node) : 0;
    const yarnHeapBytes = Math.max(yarn?.heapBytes ?? 0, this.counted.heapBytes);
    return node && { node, yarn, yarnHeapBytes, podsHeapBytes: this.pods?.heapBytes ?? 0 };
  }
}
