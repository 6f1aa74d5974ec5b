import { existsSync, readFileSync } from 'node:fs';
import { hasTraffic, spreadOver, TrafficCounter } from '../../../cgroup/controllers/disk-counters.js';
import { type DiskTotals, parseDiskstats } from '../../../cgroup/controllers/disk-formats.js';
import { ProcessTraffic } from '../../../cgroup/controllers/disk-processes.js';
import { addTraffic, NO_TRAFFIC } from '../../../model/cgroup-values.js';
import type { Hierarchies, Hierarchy, Topology } from '../../../model/topology.js';
import { type DiskSample, REQUEST_BYTES, workOf } from '../model.js';
import { DiskPods } from './pods.js';

// How many pods to look at in one sample, when their parents show I/O that the watched ones do not explain.
const LOOKS = { hurried: 32, leisurely: 8 };
// Away from YARN there are only baselines to learn, of pods that do more than write a log.
const LEAST_LONE_IOPS = 20;
const QUIET_MS = 10_000;

/** Samples every whole disk that has been used. */
export class DiskSampler {
  /** YARN's processes that are in none of its cgroups. */
  observedPids: number[] = [];
  private readonly observed = new ProcessTraffic();
  private readonly pods: DiskPods;
  private readonly isWhole = new Map<string, boolean>();
  private yarn: TrafficCounter;
  private groups: TrafficCounter;
  /** On v1, not until the pods' counters have been seen to move. */
  private trustsCounters: boolean;
  private totals = new Map<string, DiskTotals>();
  private lastAtMs: number | undefined;
  private busyAtMs = 0;

  constructor(
    hierarchies: Hierarchies,
    private readonly blkio: Hierarchy,
  ) {
    this.pods = new DiskPods(hierarchies, blkio);
    this.yarn = new TrafficCounter(blkio, []);
    this.groups = new TrafficCounter(blkio, []);
    this.trustsCounters = blkio.version === 2;
  }

  setTopology({ yarn, podGroups, pods }: Topology): void {
    const counter = (old: TrafficCounter, paths: string[]): TrafficCounter =>
      String(old.paths) === String(paths) ? old : new TrafficCounter(this.blkio, paths);
    this.yarn = counter(this.yarn, yarn ? [yarn.path] : []);
    this.groups = counter(this.groups, podGroups);
    this.pods.track(pods);
  }

  /** By `MAJOR:MINOR`. Undefined while there is nothing to compare with. */
  sample(atMs: number): Map<string, DiskSample> | undefined {
    const spanMs = atMs - (this.lastAtMs ?? atMs);
    this.lastAtMs = atMs;
    const disks = this.takeDisks();
    const isBusy = [...disks.values()].some((disk) => workOf(disk) * 1e3 >= LEAST_LONE_IOPS * REQUEST_BYTES * spanMs);
    if (isBusy || this.pods.isWatching) this.busyAtMs = atMs;
    // On v1 each of the cgroups' counters is a walk through all that is beneath it.
    if (atMs - this.busyAtMs > QUIET_MS) return this.whileQuiet(disks, atMs, spanMs);
    const groupTraffic = this.groups.take();
    this.trustsCounters ||= hasTraffic(groupTraffic);
    const spread = this.trustsCounters ? undefined : disks;
    const yarnTraffic = this.yarn.take(spread);
    const observedTraffic = spreadOver(disks, this.observed.take(this.observedPids));
    const podSamples = this.pods.sample(spanMs, spread);
    if (!yarnTraffic || spanMs <= 0) return undefined;

    const samples = new Map<string, DiskSample>();
    let looks = 0;
    for (const [id, { name, ...all }] of disks) {
      const yarn = addTraffic(yarnTraffic.get(id) ?? NO_TRAFFIC, observedTraffic.get(id) ?? NO_TRAFFIC);
      const pods = podSamples.get(id) ?? [];
      samples.set(id, { device: name, atMs, spanMs, all, yarn, pods });

      const group = groupTraffic?.get(id) ?? NO_TRAFFIC;
      const isBesideYarn = workOf(yarn) > workOf(group) / 4;
      // The files are not read at one instant, so a busy pod never adds up exactly.
      const unexplainedIos = (spread ? all : group).ios - 1.05 * pods.reduce(addTraffic, NO_TRAFFIC).ios;
      if (unexplainedIos <= (isBesideYarn ? 0 : (LEAST_LONE_IOPS * spanMs) / 1e3)) continue;
      looks = Math.max(looks, isBesideYarn && !spread ? LOOKS.hurried : LOOKS.leisurely);
    }
    this.pods.lookAt(looks, spread);
    return samples;
  }

  private whileQuiet(disks: Map<string, DiskTotals>, atMs: number, spanMs: number): Map<string, DiskSample> {
    for (const counter of [this.yarn, this.groups, this.observed]) counter.forget();
    const quiet = { atMs, spanMs, yarn: NO_TRAFFIC, pods: [] };
    return new Map([...disks].map(([id, { name, ...all }]) => [id, { ...quiet, device: name, all }]));
  }

  /** Cgroups count and cap by whole disk, so partitions are left out. */
  private takeDisks(): Map<string, DiskTotals> {
    const last = this.totals;
    this.totals = parseDiskstats(readFileSync('/proc/diskstats', 'utf8'));
    const steps = new Map<string, DiskTotals>();
    for (const [id, now] of this.totals) {
      if (!this.isWhole.has(id)) this.isWhole.set(id, !existsSync(`/sys/dev/block/${id}/partition`));
      if (!this.isWhole.get(id)) continue;
      const step = (unit: 'bytes' | 'ios' | 'waitUs'): number => Math.max(0, now[unit] - (last.get(id) ?? now)[unit]);
      steps.set(id, { name: now.name, bytes: step('bytes'), ios: step('ios'), waitUs: step('waitUs') });
    }
    return steps;
  }
}
