import type { Sample } from '../model/sample.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { CpuCounters, takeUsageUs } from './cpu-counters.js';
import { Followed } from './followed.js';
import type { PodSensor } from './pod-sensor.js';

/** Takes one sample of the node's CPUs. */
export class CpuSampler {
  private readonly pods = new Followed<string, CpuCounters>();
  private readonly yarn = new Followed<string, CpuCounters>();
  private readonly node = new Followed<string, CpuCounters>();
  private nodeCores = 1;

  constructor(
    private readonly hierarchies: Hierarchies,
    readonly sensor: PodSensor,
    private lastAtMs: number,
  ) {}

  follow(topology: Topology): void {
    const open = (path: string): CpuCounters => new CpuCounters(this.hierarchies, path);
    this.pods.follow(topology.podGroups, String, open);
    this.yarn.follow(topology.yarn ? [topology.yarn.path] : [], String, open);
    this.node.follow([topology.node.path], String, open);
    this.nodeCores = topology.node.cores;
    this.sensor.follow(topology);
  }

  sample(atMs: number, watched: ReadonlySet<string>): Sample {
    const usage = { podsUs: takeUsageUs(this.pods), yarnUs: takeUsageUs(this.yarn), nodeUs: takeUsageUs(this.node) };
    const node = { atMs, spanUs: (atMs - this.lastAtMs) * 1e3, nodeCores: this.nodeCores, usage };
    this.lastAtMs = atMs;
    return { ...node, pods: this.sensor.sample(node, watched) };
  }

  close(): void {
    for (const readers of [this.pods, this.yarn, this.node, this.sensor]) readers.close();
  }
}
