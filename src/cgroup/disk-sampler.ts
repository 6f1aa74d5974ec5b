import { existsSync, readFileSync } from 'node:fs';
import { addTraffic, type DiskSample, NO_TRAFFIC, workOf } from '../model/disk.js';
import type { Hierarchies, Hierarchy, Topology } from '../model/topology.js';
import { TrafficCounter } from './disk-counters.js';
import { type DiskTotals, parseDiskstats } from './disk-formats.js';
import { DiskPods } from './disk-pods.js';

// How many pods to look at in one sample, when their parents show I/O that the watched ones do not explain.
const LOOKS = { besideYarn: 32, alone: 8 };
// Baselines are learned at leisure, and only of pods that do more than write a log.
const LEAST_LONE_IOPS = 20;

/** Samples every disk that YARN or a pod has used. The cgroups count by whole disk, so partitions never appear. */
export class DiskSampler {
  /** The whole disks that anyone used during the last sample. */
  busyDisks: string[] = [];
  private readonly pods: DiskPods;
  private readonly isWhole = new Map<string, boolean>();
  private yarn: TrafficCounter;
  private groups: TrafficCounter;
  private last: { atMs: number; disks: Map<string, DiskTotals> } | undefined;

  constructor(
    hierarchies: Hierarchies,
    private readonly blkio: Hierarchy,
  ) {
    this.pods = new DiskPods(hierarchies, blkio);
    this.yarn = new TrafficCounter(blkio, []);
    this.groups = new TrafficCounter(blkio, []);
  }

  follow({ yarn, podGroups, pods }: Topology): void {
    const counter = (old: TrafficCounter, paths: string[]): TrafficCounter =>
      String(old.paths) === String(paths) ? old : new TrafficCounter(this.blkio, paths);
    this.yarn = counter(this.yarn, yarn ? [yarn.path] : []);
    this.groups = counter(this.groups, podGroups);
    this.pods.follow(pods);
  }

  /** By `MAJOR:MINOR`. Undefined while there is nothing to compare with. */
  sample(atMs: number): Map<string, DiskSample> | undefined {
    const { last } = this;
    const disks = parseDiskstats(readFileSync('/proc/diskstats', 'utf8'));
    this.last = { atMs, disks };
    const spanMs = atMs - (last?.atMs ?? atMs);
    const [yarnTraffic, groupTraffic, podSamples] = [this.yarn.take(), this.groups.take(), this.pods.sample(spanMs)];
    if (!last || !yarnTraffic || spanMs <= 0) return undefined;

    const samples = new Map<string, DiskSample>();
    let looks = 0;
    this.busyDisks = [];
    for (const [id, now] of disks) {
      const step = (unit: 'bytes' | 'ios' | 'waitUs'): number =>
        Math.max(0, now[unit] - (last.disks.get(id)?.[unit] ?? 0));
      const all = { bytes: step('bytes'), ios: step('ios'), waitUs: step('waitUs') };
      if (all.ios > 0 && this.isWholeDisk(id)) this.busyDisks.push(id);
      if (!yarnTraffic.has(id) && !groupTraffic?.has(id) && !podSamples.has(id)) continue;
      const yarn = yarnTraffic.get(id) ?? NO_TRAFFIC;
      const pods = podSamples.get(id) ?? [];
      samples.set(id, { device: now.name, atMs, spanMs, all, yarn, pods });

      const group = groupTraffic?.get(id) ?? NO_TRAFFIC;
      // The files are not read at one instant, so a busy pod never adds up exactly.
      const unexplainedIos = group.ios - 1.05 * pods.reduce(addTraffic, NO_TRAFFIC).ios;
      if (unexplainedIos > 0 && workOf(yarn) > workOf(group) / 4) looks = LOOKS.besideYarn;
      else if (unexplainedIos > (LEAST_LONE_IOPS * spanMs) / 1e3) looks ||= LOOKS.alone;
    }
    this.pods.lookAt(looks);
    return samples;
  }

  private isWholeDisk(id: string): boolean {
    const isWhole = this.isWhole.get(id) ?? !existsSync(`/sys/dev/block/${id}/partition`);
    this.isWhole.set(id, isWhole);
    return isWhole;
  }
}
