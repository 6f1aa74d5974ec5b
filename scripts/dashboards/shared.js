// The panels that mean the same for one node and for many.
import { graph, metric, rate } from './parts.js';

/** @type {(fraction: number) => string} */
const reactionAt = (fraction) =>
  `histogram_quantile(${fraction}, sum by (le) (${rate('cpu_reaction_seconds_bucket')}))`;

export const episodes = () =>
  graph({
    title: 'Episodes of pressure',
    about: 'Times in a minute that YARN began to harm a pod, however briefly.',
    unit: 'short',
    queries: { '{{resource}}': `60 * sum by (resource) (${rate('pressure_events_total')})` },
  });

export const reaction = () =>
  graph({
    title: 'Reaction time',
    about:
      'From the first CPU time that a pod lost to the write of a lower quota. It has gaps where there was no reaction.',
    unit: 's',
    queries: { p50: reactionAt(0.5), p99: reactionAt(0.99) },
  });

export const harmed = () =>
  graph({
    title: 'Who was harmed',
    about: 'The time under pressure of the ten pods with the most. It needs the key metrics.harmedPods.',
    unit: 's',
    queries: { '{{harmed_pod}} ({{resource}})': `topk(10, ${metric('pod_pressure_seconds_total')})` },
  });

export const evictions = () =>
  graph({
    title: 'Evictions',
    about: 'Containers in a minute. Jobs do not count the route rm as a failure, but they do count local.',
    unit: 'short',
    queries: {
      '{{route}}': `60 * sum by (route) (${rate('evictions_total')})`,
      spared: `60 * sum(${rate('containers_spared_total')})`,
    },
  });

export const cpu = () =>
  graph({
    title: 'CPU: pressure against limit and offer',
    about: 'In cores. What YARN uses is what co-location has won.',
    unit: 'short',
    queries: {
      'used by {{scope}}': `sum by (scope) (${rate('cpu_usage_seconds_total')})`,
      'lost by pods to YARN': `sum(${rate('cpu_lost_seconds_total')})`,
      limit: `sum(${metric('cpu_limit_cores')})`,
      offer: `sum(${metric('offer_ratio')} * ${metric('cpu_node_cores')})`,
    },
  });

export const memory = () =>
  graph({
    title: 'Memory: use against target and offer',
    about: 'What YARN holds is what co-location has won. The target is what the pods leave it.',
    unit: 'bytes',
    queries: {
      'held by {{scope}}': `sum by (scope) (${metric('memory_heap_bytes')})`,
      target: `sum(${metric('memory_target_bytes')})`,
      offer: `sum(${metric('yarn_memory_bytes', 'figure="offer"')})`,
    },
  });
