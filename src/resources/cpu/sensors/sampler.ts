import { CpuCounters, takeUsageUs } from '../../../cgroup/controllers/cpu-counters.js';
import { HandleMap } from '../../../cgroup/handle-map.js';
import { type Observed, observedTotal } from '../../../model/containers.js';
import type { Hierarchies, Topology } from '../../../model/topology.js';
import type { CpuSample } from '../model.js';
import type { PodSensor } from './pod-sensor.js';

// Reading PSI often loses stall time, and the floor needs no finer figure.
const STALL_MS = 100;

/** Takes one sample of the node's CPUs. */
export class CpuSampler {
  private readonly pods = new HandleMap<string, CpuCounters>();
  private readonly yarn = new HandleMap<string, CpuCounters>();
  private readonly node = new HandleMap<string, CpuCounters>();
  private readonly nodeManager = new HandleMap<string, CpuCounters>();
  private nodeCores = 1;
  /** The mean use of the observed containers, as the main thread last found it. Undefined outside `observe`. */
  private observedCores: number | undefined;
  private stall: { atMs: number; share: number | undefined } = { atMs: 0, share: undefined };

  constructor(
    private readonly hierarchies: Hierarchies,
    readonly sensor: PodSensor,
    private lastAtMs: number,
  ) {}

  setTopology(topology: Topology): void {
    const open = (path: string): CpuCounters => new CpuCounters(this.hierarchies, path);
    this.pods.track(topology.podGroups, String, open);
    this.yarn.track(topology.yarn ? [topology.yarn.path] : [], String, open);
    this.node.track([topology.node.path], String, open);
    this.nodeManager.track(topology.nodeManagerPath ? [topology.nodeManagerPath] : [], String, open);
    this.nodeCores = topology.node.cores;
    this.sensor.setTopology(topology);
  }

  observe(observed: Observed | undefined): void {
    this.observedCores = observed && observedTotal(observed, 'cores');
    this.sensor.observe?.(observed);
  }

  sample(atMs: number, watched: ReadonlySet<string>): CpuSample {
    const spanUs = (atMs - this.lastAtMs) * 1e3;
    const node = { atMs, spanUs, nodeCores: this.nodeCores, usage: this.takeUsage(atMs, spanUs) };
    this.lastAtMs = atMs;
    const yarn = { hasNoYarn: this.yarn.size === 0 || undefined, yarnStall: this.readYarnStall(atMs) };
    return { ...node, ...yarn, pods: this.sensor.sample(node, watched) };
  }

  close(): void {
    for (const readers of [this.pods, this.yarn, this.node, this.nodeManager, this.sensor]) readers.close();
  }

  private takeUsage(atMs: number, spanUs: number): CpuSample['usage'] {
    const usage = {
      podsUs: takeUsageUs(this.pods),
      yarnUs: takeUsageUs(this.yarn),
      nodeUs: takeUsageUs(this.node),
      nodeManagerUs: this.nodeManager.size > 0 ? takeUsageUs(this.nodeManager) : undefined,
    };
    if (this.observedCores === undefined) return usage;
    const { yarnUs: inCgroupUs = 0, nodeManagerUs } = usage;
    const yarnUs = this.sensor.takeYarnUs?.(atMs) ?? inCgroupUs + this.observedCores * spanUs;
    // The observed containers run in the NodeManager's cgroup.
    return { ...usage, yarnUs, nodeManagerUs: nodeManagerUs && Math.max(0, nodeManagerUs - (yarnUs - inCgroupUs)) };
  }

  private readYarnStall(atMs: number): number | undefined {
    const spanMs = atMs - this.stall.atMs;
    if (spanMs < STALL_MS) return this.stall.share;
    const [counters] = this.yarn.values();
    const someUs = counters?.takeStall()?.someUs;
    this.stall = { atMs, share: someUs === undefined ? undefined : someUs / 1e3 / spanMs };
    return this.stall.share;
  }
}
