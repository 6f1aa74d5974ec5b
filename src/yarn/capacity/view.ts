import type { ContainerEvicted } from '../../model/eviction.js';
import { exceeds, formatSize, type Resources } from '../../model/hadoop.js';
import {
  type Condition,
  type Gauges,
  note,
  one,
  problem,
  type Row,
  type Series,
  type View,
} from '../../model/interfaces/view.js';
import { formatPercent, MIB } from '../../model/units.js';
import type { CapacityEvent, SyncStatus } from './model.js';
import { OVERCOMMIT_GAUGES, overcommitRows } from './overcommit/view.js';

type Status = { yarn: SyncStatus; offerShare: number | null };

const sizes = ({ yarn }: Status, measure: (size: Resources) => number): Series =>
  (['capacity', 'offer', 'reported'] as const).map((figure) => [{ figure }, yarn[figure] && measure(yarn[figure])]);

const GAUGES: Gauges<Status> = [
  [
    'yarn_vcores',
    'The node’s full size, the offer, and the RM’s figure.',
    ['figure'],
    (s) => sizes(s, (n) => n.vcores),
  ],
  ['yarn_memory_bytes', 'The same for memory.', ['figure'], (s) => sizes(s, (size) => size.memoryMb * MIB)],
  [
    'yarn_floor_too_low',
    '1 if yarn.minimumOffer lets the node shrink under the largest request that the scheduler allows.',
    [],
    ({ yarn: { floor } }) => one(floor?.isAtRisk),
  ],
  [
    'yarn_under_largest_request',
    '1 while the node is smaller than that request.',
    [],
    ({ yarn: { floor, reported } }) => one(floor && reported && exceeds(floor.largestRequest, reported)),
  ],
  [
    'yarn_keeps_largest_request',
    '1 while the node stays large only so that such a request is accepted.',
    [],
    (s) => one(s.yarn.keepsLargestRequest),
  ],
  ['yarn_calls_total', 'HTTP requests to the ResourceManagers.', [], (s) => one(s.yarn.calls)],
  ['yarn_sync_failing', '1 while the RM cannot be brought to the offer.', [], (s) => one(s.yarn.state === 'failing')],
  [
    'yarn_operator_conflict',
    '1 while yarn-operator is resizing the node.',
    [],
    (s) => one(s.yarn.state === 'yielding'),
  ],
];

function syncCondition({ state, error, nodeId, resourceManager }: SyncStatus): Condition[] {
  if (state === 'off') return note('sync', 'no ResourceManager is configured, so the node is never resized');
  if (state === 'yielding')
    return problem('sync', 'yarn-operator is resizing this node, so the ResourceManager is sent nothing');
  if (error) return problem('sync', `the node’s size is not in sync: ${error}`, 'warn');
  return note('sync', resourceManager && `the node is ${nodeId} at ${resourceManager}`);
}

function rows({ offerShare, yarn }: Status): Row[] {
  const share = offerShare === null ? 'not decided yet' : formatPercent(offerShare);
  const reported = yarn.reported ? `; ${yarn.resourceManager} has ${formatSize(yarn.reported)} for ${yarn.nodeId}` : '';
  const all: (Row | false)[] = [
    [
      'Offer',
      yarn.offer && yarn.capacity ? `${share}: ${formatSize(yarn.offer)} of ${formatSize(yarn.capacity)}` : share,
    ],
    ...overcommitRows(yarn),
    yarn.keepsLargestRequest && ['Offer', 'the node stays large, so that the RM accepts the largest request'],
    ['RM', yarn.state === 'off' ? 'none configured' : `${yarn.state}${yarn.error ? `: ${yarn.error}` : reported}`],
    yarn.warning !== null && ['RM', yarn.warning, 'notable'],
  ];
  return all.filter((row) => row !== false);
}

export const CAPACITY_VIEW: View<Status, Exclude<CapacityEvent, ContainerEvicted>> = {
  part: 'yarn',
  gauges: [...GAUGES, ...OVERCOMMIT_GAUGES],
  conditions: ({ yarn }) => [...syncCondition(yarn), ...note('minimum', yarn.warning, 'warn')],
  rows,
  describe(event) {
    switch (event.type) {
      case 'executor_decommissioned':
        return `asked the Spark executor in ${event.container} to finish and exit within ${event.deadlineMs / 1000} s (${event.reason})`;
      case 'node_resized':
        return `asked the ResourceManager to resize ${event.nodeId} to ${formatSize(event.to)}`;
    }
  },
};
