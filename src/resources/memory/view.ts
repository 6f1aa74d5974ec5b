import { nameOf } from '../../model/ceilings.js';
import { type Admission, describeOwnPart, type EvictionReason } from '../../model/eviction.js';
import { chosen, type Gauges, one, problem, type Row, type View, within } from '../../model/interfaces/view.js';
import { formatBytes, formatPercent } from '../../model/units.js';
import {
  type KernelMemoryEvent,
  MEMORY_CEILINGS,
  type MemoryEvent,
  type MemoryStatus,
  type MemoryVerdict,
} from './model.js';

const REASONS: Record<EvictionReason, string> = {
  headroom: 'the headroom for pods is used up',
  oom: 'the node is about to run out of memory',
  thrashing: 'a pod’s data no longer fits in the cache',
  planned: 'YARN’s share has shrunk, and the grace period is over',
  starved: 'it is starved of CPU, and would time out here or has room elsewhere',
  disk_space: 'kubelet’s file system is about to fill up',
  overcommit: 'memory that lay unused, and was offered again, is needed',
};

const ADMISSIONS: Record<Admission, string> = {
  open: 'open',
  held: 'held: a new container only replaces one that ends, since the shortage may return',
  closed: 'closed',
};

function describeMemoryVerdict({ refaultBytesPerSecond, missingBytes, ...pod }: MemoryVerdict): string {
  const lack = missingBytes === null ? '' : `, and lacks ${formatBytes(missingBytes)}`;
  return `${nameOf(pod)} rereads ${formatBytes(refaultBytesPerSecond)} a second${lack}`;
}

function describeMemoryEvent(event: MemoryEvent | KernelMemoryEvent): string {
  switch (event.type) {
    case 'memory_event':
      return `memory event "${event.kind}" in the ${event.scope} cgroup, ${event.count} times`;
    case 'pressure_started': {
      const left = `${formatBytes(event.availableBytes)} is available`;
      return `${REASONS[event.reason]}: ${[left, ...event.verdicts.map(describeMemoryVerdict)].join('; ')}`;
    }
    case 'pressure_ended':
      return `memory pressure ended after ${Math.round(event.durationMs)} ms`;
    case 'limit_changed':
      return event.toBytes === null
        ? 'YARN’s memory limit is lifted'
        : `YARN’s memory limit is ${formatBytes(event.toBytes)}: ${event.ceiling.reason}`;
    case 'pod_excused':
      return `YARN gives up no memory for ${nameOf(event)}: ${event.why}`;
    case 'cache_reclaimed':
      return `reclaiming ${formatBytes(event.bytes)} of YARN’s cache: ${event.ceiling.reason}`;
    case 'memory_offer_changed':
      return `the offer of memory is at most ${formatPercent(event.toShare)} of YARN’s capacity`;
    case 'container_evicted': {
      const action = event.route === 'rm' ? 'asked the ResourceManager to preempt' : 'killed';
      return `${action} ${event.container}: ${REASONS[event.reason]}${describeOwnPart(event)}`;
    }
    case 'preempted_container_killed':
      return `killed ${event.container}, which was preempted but had not ended: ${REASONS[event.reason]}`;
    case 'eviction_withheld':
      return `${REASONS[event.reason]}, but ${event.containers.length} containers are not evicted: ${event.why}`;
    case 'kill_failed':
      return `${event.container} could not be killed: ${event.error}`;
  }
}

const MEMORY_GAUGES: Gauges<MemoryStatus> = [
  ['memory_node_bytes', 'The size of the node.', [], (m) => one(m.node.totalBytes)],
  ['memory_available_bytes', 'What is free on the node, or can be dropped.', [], (m) => one(m.node.availableBytes)],
  ['memory_reserve_bytes', 'What is kept available for pods.', [], (m) => one(m.reserveBytes)],
  [
    'memory_heap_bytes',
    'Memory that cannot be reclaimed.',
    ['scope'],
    ({ usage }) => (['pods', 'yarn'] as const).map((scope) => [{ scope }, usage[`${scope}UnreclaimableBytes`]]),
  ],
  ['memory_yarn_cache_bytes', 'YARN’s page cache.', [], (m) => one(m.usage.yarnCacheBytes)],
  ['memory_target_bytes', 'The memory that the pods leave YARN.', [], (m) => one(m.target.bytes)],
  ['memory_limit_bytes', 'The limit that the plan sets, if any.', [], (m) => one(m.limitBytes)],
  [
    'memory_binding_ceiling',
    '1 for the lowest ceiling.',
    ['ceiling'],
    (m) =>
      chosen(
        'ceiling',
        MEMORY_CEILINGS.filter((name) => name !== 'cpuset'),
        m.target.name,
      ),
  ],
  ['memory_pressure', '1 while memory has to come back from YARN.', [], (m) => one(m.pressure !== null)],
  ['memory_offer_ratio', 'The fraction of its memory that YARN is offered at most.', [], (m) => one(m.offerShare)],
];

function memoryRows(memory: MemoryStatus | null): Row[] {
  if (!memory) return [['Memory', 'not protected: the node’s memory cannot be read']];
  const { node, usage, limitBytes, limitDisabledReason, pressure, admission, offerShare } = memory;
  const cache = usage.yarnCacheBytes === null ? '' : ` and ${formatBytes(usage.yarnCacheBytes)} of cache`;
  const lines = [
    `pods ${usage.podsUnreclaimableBytes === null ? 'unknown' : formatBytes(usage.podsUnreclaimableBytes)}, YARN ${formatBytes(usage.yarnUnreclaimableBytes)}${cache}; ${formatBytes(node.availableBytes)} of ${formatBytes(node.totalBytes)} available`,
    `pressure: ${pressure ? [REASONS[pressure], ...memory.verdicts.map(describeMemoryVerdict)].join('; ') : 'none'}`,
    `limit: ${limitBytes === null ? 'none' : formatBytes(limitBytes)}${limitDisabledReason ? `; ${limitDisabledReason}` : ''}`,
    ...memory.ceilings.map(
      ({ name, bytes, reason }) =>
        `${name}: ${formatBytes(bytes)}${name === memory.target.name ? ' (binds)' : ''}; ${reason}`,
    ),
    `offer: ${offerShare === null ? 'not decided yet' : `at most ${formatPercent(offerShare)}`}; placement is ${ADMISSIONS[admission]}`,
  ];
  return lines.map((text) => ['Memory', text]);
}

type Status = { memory: MemoryStatus | null; offerShare: number | null };

export const MEMORY_VIEW: View<Status, MemoryEvent | KernelMemoryEvent> = {
  part: 'memory',
  gauges: within(MEMORY_GAUGES, ({ memory }) => memory),
  describe: describeMemoryEvent,
  conditions: ({ memory }) =>
    problem('memory', memory?.contested && 'another program keeps overwriting YARN’s memory limit'),
  rows: ({ memory }) => memoryRows(memory),
  summary: ({ memory, offerShare }) => ({
    title: 'Memory',
    pressure: memory?.pressure ?? null,
    limit: memory?.limitBytes ? formatBytes(memory.limitBytes) : null,
    // The RM is offered no more memory than there is CPU for.
    offerShare: offerShare === null ? memory?.offerShare : Math.min(offerShare, memory?.offerShare ?? 1),
    ceiling: memory?.target.name,
  }),
  harms: ({ memory }) =>
    (memory?.verdicts ?? []).map((verdict) => ({
      verdict,
      resource: 'memory',
      reason: 'YarnMemoryPressure',
      explain: () => ['YARN’s memory pushed this pod’s data out of the cache', 'YARN is made to give some back'],
      describe: () => describeMemoryVerdict(verdict),
    })),
};
