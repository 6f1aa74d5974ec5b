import { type Gauges, type Row, within } from '../../../model/interfaces/view.js';
import { formatBytes, formatPercent, MIB } from '../../../model/units.js';
import type { OvercommitBound, OvercommitStatus, SyncStatus } from '../model.js';
import { ASSUMED_CEILING } from '../policy/overcommit.js';

const BOUNDS: Record<OvercommitBound, string> = {
  unused: 'containers that have stopped growing leave no more unused',
  room: 'the rest is in use, in the reserve or requested by pods',
  ceiling: 'that is the ceiling',
  rising: 'it rises in steps',
  not_full: 'the node has room as it is',
  cpu: 'there is no CPU for more containers',
  planned: 'a planned ceiling allows no more',
  limit: 'YARN’s cgroup has a memory limit',
  maximum_allocation: 'a larger node could raise the cluster’s maximum allocation',
  paused: 'it is paused after an eviction',
  mode: 'only the mode enforce can take it back',
  no_preemption: 'this ResourceManager cannot preempt',
  elastic: 'YARN’s elastic memory control would kill for it',
  queueing: 'the NodeManager queues opportunistic containers, and would kill them for it',
  pod_requests: 'a pod has no memory limit, and Kubernetes has not told its request',
  unstated_size: 'the NodeManager’s size is not stated; set yarn.capacity.memory',
  unknown: 'the NodeManager has not shown its settings',
};

const GAUGES: Gauges<OvercommitStatus> = [
  [
    'yarn_overcommit_bytes',
    'Unused memory that is offered again, that is allocated again, and that could be offered.',
    ['figure'],
    (status) => (['offered', 'placed', 'possible'] as const).map((figure) => [{ figure }, status[`${figure}Mb`] * MIB]),
  ],
  [
    'yarn_overcommit_bound',
    '1 for the reason why no more is offered.',
    ['reason'],
    ({ bound }) => [[{ reason: bound }, 1]],
  ],
];

export const OVERCOMMIT_GAUGES = within(GAUGES, ({ yarn }: { yarn: SyncStatus }) => yarn.overcommit);

export function overcommitRows({ overcommit }: SyncStatus): Row[] {
  if (!overcommit) return [];
  const { ceiling, offeredMb, placedMb, possibleMb, bound } = overcommit;
  const size = (memoryMb: number): string => formatBytes(memoryMb * MIB);
  if (ceiling === null) {
    const gain = `memory.overcommit is off; at ${formatPercent(ASSUMED_CEILING)} it would add ${size(possibleMb)}`;
    return possibleMb > 0 ? [['Offer', gain]] : [];
  }
  const placed = placedMb > 0 ? `, and ${size(placedMb)} is allocated by it` : '';
  return [
    ['Offer', `memory.overcommit adds ${offeredMb > 0 ? size(offeredMb) : 'nothing'}${placed}; ${BOUNDS[bound]}`],
  ];
}
