import { addTraffic, NO_TRAFFIC, type Traffic } from '../model/disk.js';
import type { Hierarchies, Hierarchy } from '../model/topology.js';
import { parseBlkioStat, parseIoStat } from './disk-formats.js';
import { parsePressure } from './formats.js';
import { readFile } from './tree.js';

/** By `MAJOR:MINOR`. */
export type TrafficByDisk = Map<string, Traffic>;

/** The traffic of some cgroups together. It holds no files, since these grow with the number of disks. */
export class TrafficCounter {
  private last: TrafficByDisk | undefined;

  /** On v1, `own` leaves out the descendants. */
  constructor(
    private readonly blkio: Hierarchy,
    readonly paths: string[],
    private readonly scope: 'own' | 'subtree' = 'subtree',
  ) {}

  /** Since the last call, for every disk that the cgroups have used. The first call has no step. */
  take(): TrafficByDisk | undefined {
    const totals: TrafficByDisk = new Map();
    for (const path of this.paths) {
      for (const [id, one] of this.read(path)) totals.set(id, addTraffic(totals.get(id) ?? NO_TRAFFIC, one));
    }
    const { last } = this;
    this.last = totals;
    if (!last) return undefined;
    // A total falls when a cgroup beneath is removed.
    const step = (id: string, unit: keyof Traffic): number =>
      Math.max(0, (totals.get(id)?.[unit] ?? 0) - (last.get(id)?.[unit] ?? 0));
    return new Map([...totals.keys()].map((id) => [id, { bytes: step(id, 'bytes'), ios: step(id, 'ios') }]));
  }

  private read(path: string): TrafficByDisk {
    const read = (file: string): string | undefined => readFile(this.blkio, path, file);
    if (this.blkio.version === 2) return parseIoStat(read('io.stat') ?? '');
    const suffix = this.scope === 'subtree' ? '_recursive' : '';
    const [bytes = '', ios = ''] = ['io_service_bytes', 'io_serviced'].map((name) =>
      read(`blkio.throttle.${name}${suffix}`),
    );
    return parseBlkioStat(bytes, ios);
  }
}

/** A cgroup's total I/O stall. Some vendor kernels keep PSI for v1 under cpuacct. */
export function readIoStallUs({ unified, cpuacct }: Hierarchies, path: string): number | undefined {
  for (const tree of new Set([unified, cpuacct])) {
    const totals = tree && parsePressure(readFile(tree, path, 'io.pressure'));
    if (totals) return totals.someUs;
  }
  return undefined;
}
