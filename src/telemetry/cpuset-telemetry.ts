import type { CpusetEvent, CpusetStatus, NumaStatus } from '../model/cpuset.js';
import { parseIds } from '../model/id-list.js';
import { formatBytes } from '../model/units.js';
import { type Gauges, one, type Series } from './series.js';

export function describeCpusetEvent(event: CpusetEvent): string {
  if (event.type === 'cpuset_changed') return `YARN’s CPUs are ${event.cpus}: ${event.reason}`;
  if (event.type === 'container_bound') return `${event.container} is bound to NUMA node ${event.node}`;
  return `${event.container} is no longer bound: ${event.reason}`;
}

const countOf = (list: string | null): Series => one(parseIds(list ?? undefined)?.length);
const perNode =
  (read: (node: NumaStatus['nodes'][number]) => number) =>
  ({ numa }: CpusetStatus): Series =>
    numa?.nodes.map((node) => [{ numa_node: String(node.id) }, read(node)]) ?? [];

export const CPUSET_GAUGES: Gauges<CpusetStatus> = [
  ['cpuset_active', '1 while YARN’s cpuset is planned without a fault.', [], (s) => one(!s.idleReason && !s.error)],
  ['cpuset_yarn_cpus', 'The CPUs that the plan gives YARN.', [], (s) => countOf(s.cpus)],
  ['cpuset_pinned_cpus', 'The CPUs that kubelet has given to pods.', [], (s) => countOf(s.pinnedCpus)],
  ['numa_bound_containers', 'Containers on a NUMA node.', ['numa_node'], perNode((node) => node.containers.length)],
  ['numa_booked_bytes', 'What they may grow to.', ['numa_node'], perNode((node) => node.bookedBytes)],
  ['numa_unbound_containers', 'Containers that are left unbound.', [], (s) => one(s.numa?.unbound.length)],
];

function numaLines({ idleReason, nodes, unbound }: NumaStatus): string[] {
  if (idleReason) return [`not in use: ${idleReason}`];
  const reasons = unbound.map(({ reason }) => reason);
  return [
    ...nodes.map(
      ({ id, containers, bookedBytes, roomBytes }) =>
        `node ${id}: ${containers.length} bound, with ${formatBytes(bookedBytes)}; ${formatBytes(roomBytes)} of room`,
    ),
    ...[...new Set(reasons)].map(
      (reason) => `${reasons.filter((other) => other === reason).length} unbound: ${reason}`,
    ),
  ];
}

export function cpusetRows(status: CpusetStatus | null): [label: string, text: string][] {
  if (!status) return [];
  const { idleReason, cpus, pinnedCpus, numa } = status;
  if (idleReason) return [['Cpuset', `left alone: ${idleReason}`]];
  const pinned = pinnedCpus === null ? '' : `; pinned: ${pinnedCpus || 'none'}`;
  const lines = numa ? numaLines(numa) : [];
  return [
    ['Cpuset', `YARN on ${cpus ?? 'unknown CPUs'}${pinned}`],
    ...lines.map((text): [string, string] => ['NUMA', text]),
  ];
}
