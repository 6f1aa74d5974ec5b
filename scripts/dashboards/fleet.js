import { dashboardOf, figure, graph, metric, rate, total } from './parts.js';
import * as shared from './shared.js';

const yarnHeap = metric('memory_heap_bytes', 'scope="yarn"');

export const fleet = () =>
  dashboardOf('fleet', {
    'Won for YARN': [
      figure({
        title: 'Nodes',
        about: 'By mode.',
        unit: 'short',
        queries: { '{{mode}}': `sum by (mode) (${metric('mode')})` },
      }),
      figure({
        title: 'CPU won',
        about: 'The core-hours that YARN used on these nodes, over the whole time range.',
        unit: 'suffix: core-hours',
        queries: { won: `${total('cpu_usage_seconds_total', 'scope="yarn"')} / 3600` },
      }),
      figure({
        title: 'Memory won',
        about: 'What YARN held on a node on average, added up over the nodes.',
        unit: 'bytes',
        queries: { won: `sum(avg_over_time(${yarnHeap}[$__range]))` },
      }),
      figure({
        title: 'Evicted',
        about: 'Containers, over the whole time range.',
        unit: 'short',
        queries: { evicted: `round(${total('evictions_total')})` },
      }),
    ],
    'Before enforcing: what would have happened': [
      figure({
        title: 'Would have been throttled',
        about: 'The CPU that YARN used above the planned limit, on nodes in the mode observe.',
        unit: 'suffix: core-hours',
        queries: { throttled: `${total('cpu_over_limit_seconds_total')} / 3600` },
      }),
      figure({
        title: 'Would have been evicted',
        about: 'The first victims of each shortage in which the mode, or eviction.localKills, forbade it.',
        unit: 'short',
        queries: { spared: `round(${total('containers_spared_total')})` },
      }),
      figure({
        title: 'Lost by pods to YARN',
        about: 'Their CPU time, in any mode. It should fall when a node leaves the mode observe.',
        unit: 'suffix: core-hours',
        queries: { lost: `${total('cpu_lost_seconds_total')} / 3600` },
      }),
      figure({
        title: 'Nodes that miss containers',
        about: 'Containers run there that are neither seen nor limited, and so add nothing to the figures.',
        unit: 'short',
        queries: { blind: `sum(1 - ${metric('part_healthy', 'part="coverage"')})` },
      }),
    ],
    'Pressure, limit and offer': [shared.cpu(), shared.memory(), shared.episodes()],
    'Harm and response': [shared.harmed(), shared.reaction(), shared.evictions()],
    Nodes: [
      graph({
        title: 'Most under CPU pressure',
        about: 'The share of the time, for the ten nodes with the most.',
        unit: 'percentunit',
        queries: { '{{instance}}': `topk(10, ${rate('cpu_pressure_seconds_total')})` },
      }),
      graph({
        title: 'In trouble',
        about: 'The number of nodes. The runbooks say what to do.',
        unit: 'short',
        queries: {
          stalled: `sum(1 - ${metric('ready')})`,
          'out of sync with the RM': `sum(${metric('yarn_sync_failing')})`,
          'degraded sensor': `sum(${metric('cpu_sensor_degraded')})`,
          'with ungoverned containers': `sum(1 - ${metric('part_healthy', 'part="coverage"')})`,
          'journal failing': `sum(${metric('journal_failing')})`,
        },
      }),
      graph({
        title: 'Calls to the ResourceManager',
        about: 'All nodes together. They keep within yarn.callsPerSecond.',
        unit: 'reqps',
        queries: { calls: `sum(${rate('yarn_calls_total')})`, resizes: `sum(${rate('yarn_resizes_total')})` },
      }),
    ],
  });
