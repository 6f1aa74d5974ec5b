import type { Waiter } from '../kernel/waiter.js';
import { messageOf } from '../model/errors.js';
import type { Sample } from '../model/sample.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { CpuCounters } from './cpu-counters.js';
import { EbpfSensor } from './ebpf-sensor.js';
import { Followed } from './followed.js';
import type { PodSensor } from './pod-sensor.js';
import { PollingSensor } from './polling-sensor.js';

/** The best sensor that may be tried. */
export type SensorChoice = 'auto' | 'psi' | 'schedstat';

export function openSensor(
  hierarchies: Hierarchies,
  { node }: Topology,
  waiter: Waiter,
  choice: SensorChoice,
): PodSensor {
  if (choice !== 'auto') return new PollingSensor(hierarchies, waiter, choice === 'psi', []);
  if (node.byQuota) {
    // YARN then harms pods by using up the quota, while no pod ever waits behind it.
    return new PollingSensor(hierarchies, waiter, true, [`ebpf: the pods and YARN share the quota of ${node.path}`]);
  }
  try {
    return new EbpfSensor(waiter);
  } catch (error) {
    return new PollingSensor(hierarchies, waiter, true, [`ebpf: ${messageOf(error)}`]);
  }
}

/** Undefined if there are cgroups and none could be read. */
export function takeUsageUs(cgroups: Followed<string, CpuCounters>): number | undefined {
  const known = [...cgroups.values()].flatMap((counters) => counters.takeUsageUs() ?? []);
  return known.length === 0 && cgroups.size > 0 ? undefined : known.reduce((sum, us) => sum + us, 0);
}

/** Takes one sample of the whole node. */
export class Sampler {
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
