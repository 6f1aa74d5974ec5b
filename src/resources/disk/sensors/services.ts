import { spreadOver, type TrafficByDisk, TrafficCounter } from '../../../cgroup/controllers/disk-counters.js';
import { OwnBytes } from '../../../cgroup/controllers/disk-processes.js';
import type { Hierarchy } from '../../../model/topology.js';
import type { DiskFacts } from '../model.js';
import type { Stacks } from './stacks.js';

type Service = DiskFacts['services'][number];

/** The traffic of the NodeManager and the DataNode, less what the kernel writes back for them in no cgroup's name. */
export class ServiceTraffic {
  private counters = new Map<string, TrafficCounter>();
  private services: Service[] = [];
  private readonly reads = new OwnBytes(['read_bytes']);

  constructor(
    private readonly blkio: Hierarchy,
    private readonly regroup: Stacks['regroup'],
  ) {}

  track(services: Service[]): void {
    const counterOf = (path: string): TrafficCounter =>
      this.counters.get(path) ?? new TrafficCounter(this.blkio, [path], 'own', this.regroup);
    this.counters = new Map(services.flatMap(({ cgroup }) => (cgroup ? [[cgroup, counterOf(cgroup)]] : [])));
    this.services = services;
  }

  /**
   * A process's own count names no disk, so it is spread over `unexplainedReads`. If `asksProcesses`, that is done for a
   * cgroup whose counters stand still too.
   */
  take(unexplainedReads: TrafficByDisk, asksProcesses: boolean): [Service, TrafficByDisk][] {
    const read = this.reads.take(this.services.flatMap(({ pid, cgroup }) => (asksProcesses || !cgroup ? pid : [])));
    const counted = new Map([...this.counters].map(([path, counter]) => [path, counter.take()]));
    return this.services.flatMap((service): [Service, TrafficByDisk][] => {
      const { pid, cgroup = '' } = service;
      const traffic = counted.get(cgroup);
      // A secure DataNode is two processes, which may share a cgroup.
      counted.delete(cgroup);
      if (cgroup && (!asksProcesses || [...(traffic?.values() ?? [])].some(({ ios }) => ios > 0)))
        return traffic ? [[service, traffic]] : [];
      const bytes = read.get(pid) ?? 0;
      return [[service, spreadOver(unexplainedReads, { bytes, ios: bytes / 2 ** 20 })]];
    });
  }

  forget(): void {
    this.reads.forget();
    for (const counter of this.counters.values()) counter.forget();
  }
}
