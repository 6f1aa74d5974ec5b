import { type TrafficByDisk, TrafficCounter } from '../../../cgroup/controllers/disk-counters.js';
import { NO_TRAFFIC } from '../../../model/cgroup-values.js';
import type { Hierarchy } from '../../../model/topology.js';
import { workOf } from '../model.js';
import type { Caps } from './managed-cgroup.js';

// Under this, one large request takes many seconds.
const LEAST_SHARE_BYTES_PER_SECOND = 256 * 1024;

/** Where several cgroups each have a cap of their own, YARN's is divided by the number that are busy on the disk. */
export class DiskShares {
  private counters = new Map<string, TrafficCounter>();
  private readonly busy = new Map<string, number>();

  constructor(private readonly blkio: Hierarchy) {}

  /** It yields after each cgroup. */
  *measure(paths: string[], caps: Caps): Generator<void> {
    const counterOf = (path: string): TrafficCounter =>
      this.counters.get(path) ?? new TrafficCounter(this.blkio, [path], 'own');
    this.counters = new Map((caps.size > 0 ? paths : []).map((path) => [path, counterOf(path)]));
    const steps: TrafficByDisk[] = [];
    for (const counter of this.counters.values()) {
      steps.push(counter.take() ?? new Map());
      yield;
    }
    for (const id of this.busy.keys()) if (!caps.has(id)) this.busy.delete(id);
    for (const id of caps.keys()) {
      const works = steps.map((traffic) => workOf(traffic.get(id) ?? NO_TRAFFIC));
      const most = Math.max(0, ...works);
      if (most > 0) this.busy.set(id, works.filter((work) => work >= most / 4).length);
    }
  }

  /** Until it is known how many are busy, every one of `containers` may be. */
  divide(caps: Caps, containers: number): Caps {
    const share = (id: string, cap: number): number =>
      Math.max(Math.min(cap, LEAST_SHARE_BYTES_PER_SECOND), cap / (this.busy.get(id) ?? Math.max(1, containers)));
    return new Map([...caps].map(([id, cap]) => [id, share(id, cap)]));
  }
}
