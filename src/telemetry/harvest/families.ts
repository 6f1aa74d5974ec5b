import { type ApplicationFigures, LOSSES, type NodeFigures, type PodFigures } from '../../ledger/model.js';
import { GIB } from '../../model/units.js';
import type { Family } from './counters.js';

const inBytes = (gibSeconds = 0): number => gibSeconds * GIB;

const LOST: Family<PodFigures>['series'] = Object.fromEntries(
  Object.entries(LOSSES).map(([resource, { figure }]) => [resource, (sum) => sum[figure]]),
);

export const OF_QUEUES: Family<ApplicationFigures>[] = [
  {
    name: 'cotenant_queue_cpu_seconds_total',
    help: 'CPU time that was allocated, used, lost to evictions, and in observe used above the planned limit.',
    label: 'figure',
    series: {
      allocated: (sum) => sum.allocatedCoreSeconds,
      used: (sum) => sum.usedCoreSeconds,
      lost: (sum) => sum.lostCoreSeconds,
      over_limit: (sum) => sum.overLimitCoreSeconds,
    },
  },
  {
    name: 'cotenant_queue_memory_byte_seconds_total',
    help: 'Memory over time that was allocated, used, and lost to evictions.',
    label: 'figure',
    series: {
      allocated: (sum) => inBytes(sum.allocatedGibSeconds),
      used: (sum) => inBytes(sum.usedGibSeconds),
      lost: (sum) => inBytes(sum.lostGibSeconds),
    },
  },
  {
    name: 'cotenant_queue_evictions_total',
    help: 'Containers that were evicted, and those whose eviction was withheld, each once.',
    label: 'figure',
    series: { evicted: (sum) => sum.evictions, withheld: (sum) => sum.withheldEvictions },
  },
  {
    name: 'cotenant_queue_slowed_seconds_total',
    help: 'Time in which an application was slowed on this node, summed over the applications.',
    label: 'resource',
    series: {
      cpu: (sum) => (sum.contendedSeconds ?? 0) + (sum.throttledSeconds ?? 0) + (sum.starvedSeconds ?? 0),
      memory: (sum) => sum.reclaimedSeconds,
      disk: (sum) => sum.cappedSeconds,
    },
  },
];

export const OF_NAMESPACES: Family<PodFigures>[] = [
  {
    name: 'cotenant_namespace_lost_seconds_total',
    help: 'Time that the pods of a namespace lost to YARN.',
    label: 'resource',
    series: LOST,
  },
];

export const OF_NODE: Family<NodeFigures>[] = [
  {
    name: 'cotenant_ledger_seconds_total',
    help: 'Time that the ledger has covered: all of it, and the part in observe.',
    label: 'figure',
    series: { all: (sum) => sum.seconds, observe: (sum) => sum.observeSeconds },
  },
  {
    name: 'cotenant_overcommit_byte_seconds_total',
    help: 'Memory over time that memory.overcommit added to the offer, and that it would add.',
    label: 'figure',
    series: {
      offered: (sum) => inBytes(sum.overcommitGibSeconds),
      possible: (sum) => inBytes(sum.possibleGibSeconds),
    },
  },
];

/** What YARN used and the pods lost while the mode was `observe`. */
export type ObservedFigures = PodFigures & Pick<ApplicationFigures, 'usedCoreSeconds'>;

export const OF_OBSERVE: Family<ObservedFigures>[] = [
  {
    name: 'cotenant_observe_cpu_seconds_total',
    help: 'CPU time that containers used while the mode was observe.',
    label: 'figure',
    series: { used: (sum) => sum.usedCoreSeconds },
  },
  {
    name: 'cotenant_observe_lost_seconds_total',
    help: 'Time that pods lost to YARN while the mode was observe.',
    label: 'resource',
    series: LOST,
  },
];
