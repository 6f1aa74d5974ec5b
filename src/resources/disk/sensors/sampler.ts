import { readFileSync } from 'node:fs';
import {
  hasTraffic,
  spreadOver,
  type TrafficByDisk,
  TrafficCounter,
} from '../../../cgroup/controllers/disk-counters.js';
import { type DiskTotals, parseDiskstats } from '../../../cgroup/controllers/disk-formats.js';
import { ProcessTraffic } from '../../../cgroup/controllers/disk-processes.js';
import { HandleMap } from '../../../cgroup/handle-map.js';
import { OpenFile } from '../../../kernel/open-file.js';
import { addTraffic, NO_TRAFFIC, type Traffic } from '../../../model/cgroup-values.js';
import { SERVICES } from '../../../model/hadoop.js';
import type { Hierarchies, Hierarchy, Topology } from '../../../model/topology.js';
import { roundTo } from '../../../model/units.js';
import { type DiskFacts, type DiskSample, REQUEST_BYTES, type Source, type WritebackShares, workOf } from '../model.js';
import { SYS_BLOCK } from './devices.js';
import { DiskPods } from './pods.js';
import { ServiceTraffic } from './services.js';
import { Stacks } from './stacks.js';

// How many pods to look at in one sample, when their parents show I/O that the watched ones do not explain.
const LOOKS = { hurried: 32, leisurely: 8 };
// Away from YARN there are only baselines to learn, of pods that do more than write a log.
const LEAST_LONE_IOPS = 20;
// Longer than the gaps between a job's bursts of I/O, across which the processes' counts are kept.
const PAUSE_MS = 3000;
const QUIET_MS = 10_000;

type Step = Omit<DiskTotals, 'name'>;
type Whole = Step & Pick<DiskSample, 'queueLength' | 'hasPriority' | 'maxRequestBytes'>;

const sumOf = (steps: Step[], unit: keyof Step): number => steps.reduce((sum, step) => sum + step[unit], 0);
const on = (traffic: TrafficByDisk | undefined, name: string): Traffic => traffic?.get(name) ?? NO_TRAFFIC;

/** From a drive's `stat`. Not a number if that cannot be read, which no comparison takes for quiet. */
function parseDriveWork(text = ''): number {
  const [reads, , readSectors, , writes, , writtenSectors] = text.trim().split(/ +/, 7);
  return workOf({ ios: Number(reads) + Number(writes), bytes: 512 * (Number(readSectors) + Number(writtenSectors)) });
}

/** Samples every disk that has been used. */
export class DiskSampler {
  /** YARN's processes that are in none of its cgroups. */
  observedPids: number[] = [];
  writeback: WritebackShares = {};
  readonly stacks = new Stacks();
  private readonly observed = new ProcessTraffic();
  private readonly pods: DiskPods;
  private readonly services: ServiceTraffic;
  private facts: DiskFacts = { disks: [], services: [] };
  private yarn: TrafficCounter;
  private groups: TrafficCounter;
  /** On v1, not until the pods' counters have been seen to move. */
  private trustsCounters: boolean;
  private totals = new Map<string, DiskTotals>();
  private lastAtMs: number | undefined;
  private busyAtMs = 0;
  private readonly driveStats = new HandleMap<string, OpenFile>();
  private peeked: { atMs: number; work: number } | undefined;

  constructor(
    hierarchies: Hierarchies,
    private readonly blkio: Hierarchy,
  ) {
    this.pods = new DiskPods(hierarchies, blkio, this.stacks.regroup);
    this.services = new ServiceTraffic(blkio, this.regroupYarn);
    this.yarn = new TrafficCounter(blkio, []);
    this.groups = new TrafficCounter(blkio, []);
    this.trustsCounters = blkio.version === 2;
  }

  setTopology({ yarn, podGroups, pods }: Topology): void {
    const counter = (old: TrafficCounter, paths: string[], regroup: Stacks['regroup']): TrafficCounter =>
      String(old.paths) === String(paths) ? old : new TrafficCounter(this.blkio, paths, 'subtree', regroup);
    this.yarn = counter(this.yarn, yarn ? [yarn.path] : [], this.regroupYarn);
    this.groups = counter(this.groups, podGroups, this.stacks.regroup);
    this.pods.track(pods);
  }

  setFacts(facts: DiskFacts): void {
    this.facts = facts;
    this.stacks.disks = facts.disks;
    this.services.track(facts.services);
    const drives = facts.disks.flatMap(({ devices }) =>
      devices.filter(({ isDrive }) => isDrive).map(({ name }) => name),
    );
    this.driveStats.track(drives, String, (name) => new OpenFile(`${SYS_BLOCK}/${name}/stat`));
  }

  /** Whether the disks have long been all but idle, and still are. */
  isQuiet(atMs: number): boolean {
    const last = this.peeked;
    if (atMs - this.busyAtMs <= QUIET_MS) return false;
    const work = [...this.driveStats.values()].reduce((sum, file) => sum + parseDriveWork(file.read()), 0);
    this.peeked = { atMs, work };
    return last !== undefined && (work - last.work) * 1e3 < LEAST_LONE_IOPS * REQUEST_BYTES * (atMs - last.atMs);
  }

  close(): void {
    this.driveStats.close();
  }

  /** By name. Undefined while there is nothing to compare with. */
  sample(atMs: number): Map<string, DiskSample> | undefined {
    // Finer digits, here and in the queue's length, would only make traces larger.
    const spanMs = roundTo(atMs - (this.lastAtMs ?? atMs), 3);
    this.lastAtMs = atMs;
    const disks = this.takeDisks(spanMs);
    const isBusy = [...disks.values()].some((disk) => workOf(disk) * 1e3 >= LEAST_LONE_IOPS * REQUEST_BYTES * spanMs);
    if (isBusy || this.pods.isWatching) this.busyAtMs = atMs;
    const samples = new Map<string, DiskSample>();
    for (const [device, { bytes, ios, waitUs, writtenBytes: _, ...queue }] of disks) {
      const all = { bytes, ios, waitUs };
      samples.set(device, { device, atMs, spanMs, all, yarn: NO_TRAFFIC, pods: [], ...queue });
    }
    // On v1 each of the cgroups' counters is a walk through all that is beneath it.
    if (atMs - this.busyAtMs > QUIET_MS) {
      for (const counter of [this.yarn, this.groups, this.observed, this.services]) counter.forget();
      return samples;
    }
    const groupTraffic = this.groups.take();
    this.trustsCounters ||= hasTraffic(groupTraffic);
    // Asking every process is not worth it for a disk that only takes logs.
    const spread = this.trustsCounters || atMs - this.busyAtMs > PAUSE_MS ? undefined : disks;
    const yarnTraffic = this.yarn.take(spread);
    const observedTraffic = spreadOver(disks, this.observed.take(this.observedPids));
    const podSamples = this.pods.sample(spanMs, spread);
    if (!yarnTraffic || spanMs <= 0) return undefined;

    const unexplained = new Map<string, number>();
    let looks = 0;
    for (const [name, sample] of samples) {
      sample.yarn = addTraffic(on(yarnTraffic, name), on(observedTraffic, name));
      sample.pods = podSamples.get(name) ?? [];
      const group = on(groupTraffic, name);
      const watched = sample.pods.reduce(addTraffic, NO_TRAFFIC);
      // What YARN's processes count may be writeback, so only a cgroup's count explains anything.
      const yarnBytes = spread ? 0 : on(yarnTraffic, name).bytes;
      unexplained.set(name, Math.max(0, sample.all.bytes - yarnBytes - Math.max(group.bytes, watched.bytes)));

      const isBesideYarn = workOf(sample.yarn) > workOf(group) / 4;
      // The files are not read at one instant, so a busy pod never adds up exactly.
      const unexplainedIos = (spread ? sample.all : group).ios - 1.05 * watched.ios;
      if (unexplainedIos <= (isBesideYarn ? 0 : (LEAST_LONE_IOPS * spanMs) / 1e3)) continue;
      looks = Math.max(looks, isBesideYarn && !spread ? LOOKS.hurried : LOOKS.leisurely);
    }
    this.addHadoop(samples, disks, unexplained);
    this.pods.lookAt(looks, spread);
    return samples;
  }

  private readonly regroupYarn = (byDevice: TrafficByDisk): TrafficByDisk => {
    this.stacks.noteYarn(byDevice, this.lastAtMs ?? 0);
    return this.stacks.regroup(byDevice);
  };

  /** Gives the services and writeback their parts of the bytes that no cgroup of YARN's or the pods' has counted. */
  private addHadoop(
    samples: Map<string, DiskSample>,
    disks: Map<string, Whole>,
    unexplained: Map<string, number>,
  ): void {
    const reads = [...disks].map(([name, { bytes, writtenBytes }]): [string, Traffic] => [
      name,
      { bytes: Math.min(unexplained.get(name) ?? 0, bytes - writtenBytes), ios: 0 },
    ]);
    const services = this.services.take(new Map(reads), !this.trustsCounters);
    const isDataNodeGoverned = this.facts.services.some(({ name, isGoverned }) => name === 'DataNode' && isGoverned);
    for (const [name, sample] of samples) {
      const beyondCap: DiskSample['beyondCap'] = {};
      const add = (source: Source, bytes: number): void => {
        if (bytes >= 1) beyondCap[source] = (beyondCap[source] ?? 0) + Math.round(bytes);
      };
      let leftBytes = unexplained.get(name) ?? 0;
      for (const [service, traffic] of services) {
        leftBytes -= on(traffic, name).bytes;
        if (service.isGoverned && service.cgroup) sample.yarn = addTraffic(sample.yarn, on(traffic, name));
        else add(service.name, on(traffic, name).bytes);
        if (service.isGoverned && !service.cgroup)
          sample.lowPriorityBytes = (sample.lowPriorityBytes ?? 0) + on(traffic, name).bytes;
      }
      const writtenBytes = Math.min(leftBytes, disks.get(name)?.writtenBytes ?? 0);
      for (const writer of ['containers', ...SERVICES] as const) {
        const isLimited = writer === 'containers' || (writer === 'DataNode' && isDataNodeGoverned);
        add(isLimited ? 'writeback' : writer, writtenBytes * (this.writeback[writer] ?? 0));
      }
      if (Object.keys(beyondCap).length > 0) sample.beyondCap = beyondCap;
    }
  }

  private takeDisks(spanMs: number): Map<string, Whole> {
    const last = this.totals;
    this.totals = parseDiskstats(readFileSync('/proc/diskstats', 'utf8'));
    const steps = new Map<string, Step>();
    for (const [id, now] of this.totals) {
      const step = (unit: keyof Step): number => Math.max(0, now[unit] - (last.get(id) ?? now)[unit]);
      steps.set(id, {
        bytes: step('bytes'),
        ios: step('ios'),
        writtenBytes: step('writtenBytes'),
        waitUs: step('waitUs'),
      });
    }
    const disks = new Map<string, Whole>();
    for (const disk of this.facts.disks) {
      const layer = this.stacks.layerOf(disk, steps);
      if (layer.length === 0) continue;
      // md keeps no times of its own.
      const drives = disk.devices.flatMap(({ id, isDrive }) => (isDrive && steps.get(id)) || []);
      const waitUs = sumOf(drives, 'waitUs');
      disks.set(disk.name, {
        ...layer.reduce<Traffic>(addTraffic, NO_TRAFFIC),
        writtenBytes: sumOf(layer, 'writtenBytes'),
        waitUs,
        queueLength: roundTo(Math.max(0, ...drives.map((drive) => drive.waitUs)) / 1e3 / Math.max(1, spanMs), 3),
        hasPriority: disk.mechanism !== 'none',
        maxRequestBytes: disk.maxRequestBytes,
      });
    }
    return disks;
  }
}
