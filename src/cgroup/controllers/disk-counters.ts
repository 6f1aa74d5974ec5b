import { addTraffic, NO_TRAFFIC, type Traffic } from '../../model/cgroup-values.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';
import { parsePressure } from '../formats.js';
import { processesIn, readFile } from '../tree.js';
import { parseBlkioStat, parseIoStat } from './disk-formats.js';
import { ProcessTraffic } from './disk-processes.js';

/** By `MAJOR:MINOR`. */
export type TrafficByDisk = ReadonlyMap<string, Traffic>;

export function hasTraffic(traffic: TrafficByDisk | undefined): boolean {
  return [...(traffic?.values() ?? [])].some(({ ios }) => ios > 0);
}

/** Traffic on no known disk, in proportion to what each disk did, and no more than that. */
export function spreadOver(disks: TrafficByDisk, traffic: Traffic): TrafficByDisk {
  const totalBytes = Math.max(1, traffic.bytes, [...disks.values()].reduce(addTraffic, NO_TRAFFIC).bytes);
  const part = (share: number): Traffic => ({ bytes: traffic.bytes * share, ios: traffic.ios * share });
  return new Map([...disks].map(([id, { bytes }]) => [id, part(bytes / totalBytes)]));
}

/** The traffic of some cgroups together. It holds no files, since these grow with the number of disks. */
export class TrafficCounter {
  private last: TrafficByDisk | undefined;
  private readonly processes = new ProcessTraffic();

  /** On v1, `own` leaves out the descendants. `regroup` joins the devices that count as one disk. */
  constructor(
    private readonly blkio: Hierarchy,
    readonly paths: string[],
    private readonly scope: 'own' | 'subtree' = 'subtree',
    private readonly regroup = (byDevice: TrafficByDisk): TrafficByDisk => byDevice,
  ) {}

  /**
   * Since the last call; the first has no step. Given what the disks did, it asks the processes whenever the
   * cgroups' counters stand still.
   */
  take(disks?: TrafficByDisk): TrafficByDisk | undefined {
    const counted = this.takeCounted();
    if (disks && hasTraffic(disks) && !hasTraffic(counted)) {
      return spreadOver(disks, this.processes.take(this.paths.flatMap((path) => processesIn(this.blkio, path))));
    }
    this.processes.forget();
    return counted;
  }

  /** The next call then has no step. */
  forget(): void {
    this.last = undefined;
    this.processes.forget();
  }

  private takeCounted(): TrafficByDisk | undefined {
    const totals = new Map<string, Traffic>();
    for (const path of this.paths) {
      for (const [id, one] of this.read(path)) totals.set(id, addTraffic(totals.get(id) ?? NO_TRAFFIC, one));
    }
    const { last } = this;
    this.last = totals;
    if (!last) return undefined;
    // A total falls when a cgroup beneath is removed.
    const step = (id: string, unit: keyof Traffic): number =>
      Math.max(0, (totals.get(id)?.[unit] ?? 0) - (last.get(id)?.[unit] ?? 0));
    return this.regroup(
      new Map([...totals.keys()].map((id) => [id, { bytes: step(id, 'bytes'), ios: step(id, 'ios') }])),
    );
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
