import { fullNameOf, type PodIndex } from '../../ceilings/policy/pod-index.js';
import type { Slowdown } from '../../model/metering.js';
import type { PodCgroup } from '../../model/topology.js';
import { fewOf } from '../sums.js';
import type { Counters, OpenCounters } from './counters.js';

// A slowdown comes out of a calm, so it needs figures from before. The CPU's are taken in each minute, since on a large
// node one reading may hold a whole episode. Memory's cost two reads for each pod.
const BASELINE_MS = { cpu: 55_000, memory: 300_000 };
// Of all the pods' rise. A smaller part did not make the shortage.
const LEAST_PART = 0.1;

export interface Pods {
  cgroups: readonly PodCgroup[];
  index: PodIndex;
}

type ByPod = Map<string, number>;

function greatestRises(before: ByPod, now: ByPod): string[] {
  const rises = [...now].map(([pod, figure]) => ({ pod, rise: Math.max(0, figure - (before.get(pod) ?? 0)) }));
  const least = LEAST_PART * rises.reduce((sum, { rise }) => sum + rise, 0);
  const great = rises.filter(({ rise }) => rise > least).sort((a, b) => b.rise - a.rise);
  return fewOf(great.map(({ pod }) => pod));
}

/** Where the kernel's priority or a lack of memory holds YARN back, no pod has a verdict. This finds who took it. */
export class BusiestPods {
  private cpu: { atMs: number; usageUs: ByPod } | undefined;
  private memory: { atMs: number; bytes: ByPod } | undefined;

  constructor(private readonly openCounters: OpenCounters) {}

  /** Fills in the pods of those that have none. */
  name(slowdowns: Slowdown[], pods: Pods, atMs: number): void {
    const unnamed = slowdowns.filter((one) => one.pods.length === 0);
    const ofCpu = unnamed.filter(({ cause }) => cause === 'pods');
    const { cpu, memory } = this;
    if (ofCpu.length > 0 || !cpu || atMs - cpu.atMs >= BASELINE_MS.cpu) {
      const usageUs = this.read(pods, (counters) => counters.usageUs());
      for (const one of ofCpu) one.pods = cpu ? greatestRises(cpu.usageUs, usageUs) : [];
      this.cpu = { atMs, usageUs };
    }

    const ofMemory = unnamed.filter(({ kind }) => kind === 'reclaimed');
    if (ofMemory.length === 0 && memory && atMs - memory.atMs < BASELINE_MS.memory) return;
    const bytes = this.read(pods, (counters) => counters.unreclaimableBytes());
    for (const one of ofMemory) one.pods = memory ? greatestRises(memory.bytes, bytes) : [];
    // The figures from before stand for as long as the shortage does.
    if (ofMemory.length === 0 || !memory) this.memory = { atMs, bytes };
  }

  private read({ cgroups, index }: Pods, figureOf: (counters: Counters) => number | undefined): ByPod {
    const figures: ByPod = new Map();
    for (const { path } of cgroups) {
      const counters = this.openCounters(path);
      const pod = index.byCgroup.get(path);
      const name = pod ? fullNameOf(pod) : path;
      figures.set(name, (figures.get(name) ?? 0) + (figureOf(counters) ?? 0));
      counters.close();
    }
    return figures;
  }
}
