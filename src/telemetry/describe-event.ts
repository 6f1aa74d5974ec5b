import type { Event } from '../model/events.js';
import type { Resources } from '../model/plan.js';
import { nameOf } from '../model/steering.js';
import { formatCores, formatPercent } from '../model/units.js';
import { describeCpusetEvent } from './cpuset-telemetry.js';
import { describeDiskEvent } from './disk-telemetry.js';
import { describeMemoryEvent } from './memory-telemetry.js';

export const formatSize = ({ vcores, memoryMb }: Resources): string => `${vcores} vcores, ${memoryMb} MB`;

/** One sentence, for the log and for `status`. */
export function describeEvent(event: Event): string {
  if ('resource' in event && event.resource === 'memory') return describeMemoryEvent(event);
  if ('resource' in event && event.resource === 'disk') return describeDiskEvent(event);
  switch (event.type) {
    case 'pressure_started':
      return `YARN is taking CPU from ${event.verdicts.map((one) => `${nameOf(one)} (${formatPercent(one.harm)})`).join(', ')}`;
    case 'pressure_ended':
      return `CPU pressure ended after ${Math.round(event.durationMs)} ms`;
    case 'limit_changed':
      return event.toCores === null
        ? 'YARN’s CPU limit is lifted'
        : `YARN’s CPU limit is ${formatCores(event.toCores)}: ${event.ceiling.reason}`;
    case 'reacted':
      return `the quota was written ${event.afterMs.toFixed(1)} ms after a pod began to lose time`;
    case 'sample_failed':
      return `the CPU cannot be sampled, so the throttle is lifted: ${event.error}`;
    case 'nesting_flattened':
      return `removed the cgroups beneath ${event.cgroup}, which were too deep, too many or oddly named`;
    case 'priority_changed':
      return event.low ? 'YARN has the lowest CPU priority' : 'YARN’s CPU priority is no longer lowered';
    case 'pod_excused':
      return `limiting YARN did not help ${nameOf(event)}; its present waiting is ignored for ${event.forMs / 1000} s`;
    case 'offer_changed':
      return `the offer is ${formatPercent(event.toShare)} of YARN’s capacity`;
    case 'node_resized':
      return `asked the ResourceManager to resize ${event.nodeId} to ${formatSize(event.to)}`;
    case 'setting_overwritten': {
      const action =
        event.backOffMs > 0 ? `it keeps happening, so backing off for ${event.backOffMs / 1000} s` : 'repairing it';
      return `another program set the ${event.setting} of ${event.cgroup} to ${event.found}; ${action}`;
    }
    case 'write_failed':
      return `the ${event.setting} of ${event.cgroup} could not be set: ${event.error}`;
    case 'cpuset_changed':
    case 'container_bound':
    case 'container_unbound':
      return describeCpusetEvent(event);
    case 'container_adopted':
      return `adopted ${event.container}`;
    case 'leftovers_ended':
      return `ended ${event.container}, because the NodeManager’s pod has gone`;
    case 'memory_event':
      return `memory event "${event.kind}" in the ${event.scope} cgroup, ${event.count} times`;
  }
}
