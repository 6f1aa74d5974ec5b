import { CpuCounters, takeUsageUs } from '../../../cgroup/controllers/cpu-counters.js';
import { HandleMap } from '../../../cgroup/handle-map.js';
import { type Observed, observedTotal } from '../../../model/containers.js';
import type { Hierarchies, Topology } from '../../../model/topology.js';
import type { CpuSample } from '../model.js';
import type { PodSensor } from './pod-sensor.js';
import { roundSample } from './rounding.js';
import type { SensorChoice } from './sensor-choice.js';

// Reading PSI often loses stall time, and the floor needs no finer figure.
const STALL_MS = 100;

function addUsage(a: CpuSample['usage'], b: CpuSample['usage']): CpuSample['usage'] {
  const sum = (key: keyof CpuSample['usage']): number | undefined =>
    a[key] === undefined || b[key] === undefined ? undefined : a[key] + b[key];
  return { podsUs: sum('podsUs'), yarnUs: sum('yarnUs'), nodeUs: sum('nodeUs'), nodeManagerUs: sum('nodeManagerUs') };
}

/** Takes one sample of the node's CPUs. */
export class CpuSampler {
  private readonly pods = new HandleMap<string, CpuCounters>();
  private readonly yarn = new HandleMap<string, CpuCounters>();
  private readonly node = new HandleMap<string, CpuCounters>();
  private readonly nodeManager = new HandleMap<string, CpuCounters>();
  private nodeCores = 1;
  private podCgroups: Topology['pods'] = [];
  private endedPods: string[] | undefined;
  /** What `peek` has taken of the next sample. */
  private peeked: { atMs: number; usage: CpuSample['usage'] } | undefined;
  /** The mean use of the observed containers, as the main thread last found it. Undefined outside `observe`. */
  private observedCores: number | undefined;
  private stall: { atMs: number; share: number | undefined } = { atMs: 0, share: undefined };

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly choice: SensorChoice,
    private lastAtMs: number,
  ) {}

  get sensor(): PodSensor {
    return this.choice.sensor;
  }

  setTopology(topology: Topology): void {
    const open = (path: string): CpuCounters => new CpuCounters(this.hierarchies, path);
    this.pods.track(topology.podGroups, String, open);
    this.yarn.track(topology.yarn ? [topology.yarn.path] : [], String, open);
    this.node.track([topology.node.path], String, open);
    this.nodeManager.track(topology.nodeManagerPath ? [topology.nodeManagerPath] : [], String, open);
    this.nodeCores = topology.node.cores;
    const inodes = new Set(topology.pods.map(({ inode }) => inode));
    const ended = this.podCgroups.filter(({ inode }) => !inodes.has(inode)).map(({ path }) => path);
    if (ended.length > 0) this.endedPods = [...(this.endedPods ?? []), ...ended];
    this.podCgroups = topology.pods;
    this.choice.setTopology(topology);
  }

  observe(observed: Observed | undefined): void {
    this.observedCores = observed && observedTotal(observed, 'cores');
    this.choice.observe(observed);
  }

  /** The node's use since the last call or sample. The next sample still covers that time. */
  peek(atMs: number): Pick<CpuSample, 'usage' | 'spanUs' | 'nodeCores'> {
    const spanUs = (atMs - (this.peeked?.atMs ?? this.lastAtMs)) * 1e3;
    const usage = this.takeUsage(atMs, spanUs);
    this.peeked = { atMs, usage: this.peeked ? addUsage(this.peeked.usage, usage) : usage };
    return { usage, spanUs, nodeCores: this.nodeCores };
  }

  sample(atMs: number, watched: ReadonlySet<string>): CpuSample {
    const { sensor, endedPods } = this;
    if (this.peeked?.atMs !== atMs) this.peek(atMs);
    const siblingUs = sensor.takeSiblingUs?.(atMs);
    const usage = { ...this.peeked?.usage, ...(siblingUs !== undefined && { siblingUs }) };
    const node = { atMs, spanUs: (atMs - this.lastAtMs) * 1e3, nodeCores: this.nodeCores, usage };
    this.lastAtMs = atMs;
    this.peeked = undefined;
    this.endedPods = undefined;
    const yarn = { hasNoYarn: this.yarn.size === 0 || undefined, yarnStall: this.readYarnStall(atMs) };
    const pods = sensor.sample(node, watched);
    this.choice.review(atMs);
    return roundSample({ ...node, ...yarn, endedPods, pods });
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
