import { Delta } from '../../../cgroup/controllers/cpu-counters.js';
import { readIoStallUs, type TrafficByDisk, TrafficCounter } from '../../../cgroup/controllers/disk-counters.js';
import { NO_TRAFFIC } from '../../../model/cgroup-values.js';
import { type Hierarchies, type Hierarchy, type PodCgroup, pathsByUid } from '../../../model/topology.js';
import { MIB } from '../../../model/units.js';
import { type PodDiskSample, REQUEST_BYTES, workOf } from '../model.js';
import type { Stacks } from './stacks.js';

const MOST_WATCHED = 64;
const RECENT_MS = 1000;
// A pod that has had a burst stays watched for this long, so that the next is seen from its first sample.
const BURST = { leastWork: 16 * MIB, watchedMs: 60_000 };

const sum = (values: Iterable<number>): number => [...values].reduce((total, value) => total + value, 0);

/** One pod, which may have several cgroups. */
class DiskPod {
  /** Its recent work on each disk that it uses. */
  readonly recent = new Map<string, number>();
  readonly traffic: TrafficCounter;
  watchedForMs = 0;
  private readonly stall = new Delta();

  constructor(
    private readonly hierarchies: Hierarchies,
    blkio: Hierarchy,
    readonly uid: string,
    paths: string[],
    regroup: Stacks['regroup'],
  ) {
    this.traffic = new TrafficCounter(blkio, paths, 'subtree', regroup);
  }

  /** Whether it has used a disk since it was last read. One that has never been read is worth a second look. */
  stirs(disks: TrafficByDisk | undefined): boolean {
    const traffic = this.traffic.take(disks);
    for (const [id, { ios }] of traffic ?? []) if (ios > 0) this.recent.set(id, REQUEST_BYTES);
    const stirs = !traffic || this.recent.size > 0;
    if (stirs) this.takeStallUs();
    return stirs;
  }

  sample(spanMs: number, disks: TrafficByDisk | undefined): [id: string, PodDiskSample][] {
    const traffic: TrafficByDisk = this.traffic.take(disks) ?? new Map();
    const stallUs = this.takeStallUs();
    for (const id of new Set([...this.recent.keys(), ...traffic.keys()])) {
      const work = (this.recent.get(id) ?? 0) * Math.exp(-spanMs / RECENT_MS) + workOf(traffic.get(id) ?? NO_TRAFFIC);
      if (work >= REQUEST_BYTES / 4) this.recent.set(id, work);
      else this.recent.delete(id);
    }
    // PSI does not say which disk was waited for.
    const total = sum(this.recent.values());
    this.watchedForMs = total >= BURST.leastWork ? BURST.watchedMs : this.watchedForMs - spanMs;
    return [...this.recent].map(([id, work]) => [
      id,
      {
        pod: this.traffic.paths[0] ?? this.uid,
        ...(traffic.get(id) ?? NO_TRAFFIC),
        stallUs: stallUs && (stallUs * work) / total,
      },
    ]);
  }

  /** A pod that has never stalled is not in the unified tree, or waits in a way that PSI does not count. */
  private takeStallUs(): number | undefined {
    const totalUs = sum(this.traffic.paths.map((path) => readIoStallUs(this.hierarchies, path) ?? 0));
    return this.stall.next(totalUs || undefined);
  }
}

/** Reads the pods that use a disk, and looks for more of them a few at a time. */
export class DiskPods {
  /** The next to be looked at come first. */
  private resting: DiskPod[] = [];
  private watched: DiskPod[] = [];

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly blkio: Hierarchy,
    private readonly regroup: Stacks['regroup'],
  ) {}

  get isWatching(): boolean {
    return this.watched.length > 0;
  }

  track(cgroups: PodCgroup[]): void {
    const pathsOf = pathsByUid(cgroups);
    const remains = ({ uid, traffic }: DiskPod): boolean =>
      String(pathsOf.get(uid)) === String(traffic.paths) && pathsOf.delete(uid);
    this.watched = this.watched.filter(remains);
    const old = this.resting.filter(remains);
    this.resting = [
      ...[...pathsOf].map(([uid, paths]) => new DiskPod(this.hierarchies, this.blkio, uid, paths, this.regroup)),
      ...old,
    ];
  }

  /** The samples for each disk. `disks` is for `TrafficCounter.take`. */
  sample(spanMs: number, disks: TrafficByDisk | undefined): Map<string, PodDiskSample[]> {
    const samples = new Map<string, PodDiskSample[]>();
    for (const pod of this.watched) {
      for (const [id, sample] of pod.sample(spanMs, disks)) samples.set(id, [...(samples.get(id) ?? []), sample]);
    }
    const ranked = this.watched.toSorted((a, b) => sum(b.recent.values()) - sum(a.recent.values()));
    this.watched = ranked
      .slice(0, MOST_WATCHED)
      .filter(({ recent, watchedForMs }) => recent.size > 0 || watchedForMs > 0);
    for (const pod of ranked.filter((one) => !this.watched.includes(one))) {
      pod.recent.clear();
      this.resting.push(pod);
    }
    return samples;
  }

  lookAt(count: number, disks: TrafficByDisk | undefined): void {
    for (const pod of this.resting.splice(0, count)) (pod.stirs(disks) ? this.watched : this.resting).push(pod);
  }
}
