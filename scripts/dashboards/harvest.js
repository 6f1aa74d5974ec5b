// It covers days of thousands of nodes, so it reads nothing but the series of deploy/prometheus/recording.yaml.
import { dashboardOf, figure, graph, table } from './parts.js';

/**
 * Some recorded series, and what to divide them by.
 * @typedef {{ series: string, per?: string }} Amount
 */

/** @type {(name: string, labels?: string) => Amount} */
const recorded = (name, labels) => ({
  series: `job:cotenant_${name}:increase1m{job=~"$job"${labels ? `,${labels}` : ''}}`,
});
/** @type {(name: string, per?: string) => (figure: string) => Amount} */
const byFigure =
  (name, per = '') =>
  (figure) => ({ ...recorded(name, `figure="${figure}"`), per });

const PER_GIB = ' / 2^30';
const cpu = byFigure('queue_cpu_seconds');
const memory = byFigure('queue_memory_byte_seconds', PER_GIB);
const evictions = byFigure('queue_evictions');
const covered = byFigure('ledger_seconds');
const overcommit = byFigure('overcommit_byte_seconds', PER_GIB);
const usedInObserve = byFigure('observe_cpu_seconds')('used');
/** @type {(resource: string) => Amount} */
const lost = (resource) => recorded('namespace_lost_seconds', `resource="${resource}"`);
/** @type {(resource: string) => Amount} */
const slowed = (resource) => recorded('queue_slowed_seconds', `resource="${resource}"`);

/** @type {(amount: Amount, range: string, by?: string) => string} */
const sumOver = ({ series, per = '' }, range, by) =>
  `sum${by ? ` by (${by}) ` : ''}(sum_over_time(${series}[${range}]))${per}`;
/** @type {(amount: Amount, by?: string) => string} */
const total = (amount, by) => sumOver(amount, '$__range', by);
/** @type {typeof total} */
const hours = (amount, by) => `${total(amount, by)} / 3600`;
/** @type {typeof total} */
const perSecond = (amount, by) => `${sumOver(amount, '$__interval', by)} / ($__interval_ms / 1000)`;
/** @type {(part: Amount, whole: Amount, by?: string) => string} */
const share = (part, whole, by) => `(${total(part, by)}) / (${total(whole, by)} > 0)`;

/**
 * A step that is shorter than the rules' minute would have no sample.
 * @type {typeof graph}
 */
const history = (panel) => graph(panel).interval('1m').span(12);
/** @type {(title: string, about: string, unit: string, query: string) => ReturnType<typeof figure>} */
const headline = (title, about, unit, query) => figure({ title, about, unit, queries: { [title]: query } });

const [CORE_HOURS, GIB_HOURS] = ['suffix: core-hours', 'suffix: GiB-hours'];

const harvested = () => [
  headline('CPU harvested', 'What YARN’s containers used, over the whole time range.', CORE_HOURS, hours(cpu('used'))),
  headline(
    'CPU lost to evictions',
    'The share of that which was used by containers that were then evicted.',
    'percentunit',
    share(cpu('lost'), cpu('used')),
  ),
  headline('Memory harvested', 'What the containers held, without page cache.', GIB_HOURS, hours(memory('used'))),
  headline(
    'Memory lost to evictions',
    'The share of that which was held by containers that were then evicted.',
    'percentunit',
    share(memory('lost'), memory('used')),
  ),
  history({
    title: 'CPU: allocated and used',
    about: 'The vcores that YARN gave its containers, and the cores that they used.',
    unit: 'suffix: cores',
    queries: { allocated: perSecond(cpu('allocated')), used: perSecond(cpu('used')) },
  }),
  history({
    title: 'Memory: allocated and used',
    about: 'The gap between the two is what memory.overcommit draws on.',
    unit: 'gbytes',
    queries: { allocated: perSecond(memory('allocated')), used: perSecond(memory('used')) },
  }),
];

const lostByPods = () => [
  table({
    title: 'Time lost, by namespace',
    about:
      'What its pods lost to YARN, in any mode. (other) is those beyond metrics.namespaces, and (unknown) is pods that Kubernetes did not name.',
    label: 'harmed_namespace',
    heading: 'Namespace',
    columns: {
      'For CPU': ['s', total(lost('cpu'), 'harmed_namespace')],
      'For memory': ['s', total(lost('memory'), 'harmed_namespace')],
      'For disks': ['s', total(lost('disk'), 'harmed_namespace')],
    },
  }),
  history({
    title: 'Time lost, by resource',
    about: 'By all pods together, in an hour.',
    unit: 's',
    queries: { '{{resource}}': `3600 * ${perSecond(recorded('namespace_lost_seconds'), 'resource')}` },
  }),
];

const paidByQueues = () => [
  table({
    title: 'Lost and gained, by queue',
    about:
      'Lost is what evicted containers had used. Slowed is summed over applications and nodes. (other) is the queues beyond metrics.queues, and (unknown) is applications that the ResourceManager did not name.',
    label: 'queue',
    heading: 'Queue',
    columns: {
      'Core-hours lost': ['short', hours(cpu('lost'), 'queue')],
      'Core-hours used': ['short', hours(cpu('used'), 'queue')],
      'Share lost': ['percentunit', share(cpu('lost'), cpu('used'), 'queue')],
      'GiB-hours lost': ['short', hours(memory('lost'), 'queue')],
      'GiB-hours used': ['short', hours(memory('used'), 'queue')],
      Evictions: ['short', total(evictions('evicted'), 'queue')],
      'Slowed for CPU': ['s', total(slowed('cpu'), 'queue')],
      'Slowed for memory': ['s', total(slowed('memory'), 'queue')],
      'Slowed for disks': ['s', total(slowed('disk'), 'queue')],
    },
  }).span(24),
  history({
    title: 'CPU used, by queue',
    about: 'The ten queues that used the most at each moment.',
    unit: 'suffix: cores',
    queries: { '{{queue}}': `topk(10, ${perSecond(cpu('used'), 'queue')} > 0)` },
  }),
  history({
    title: 'Evictions, by queue',
    about: 'Containers in an hour, for the ten queues with the most at each moment.',
    unit: 'short',
    queries: { '{{queue}}': `topk(10, 3600 * ${perSecond(evictions('evicted'), 'queue')})` },
  }),
];

const inObserve = () => [
  headline(
    'Nodes in observe',
    'Their share of all the nodes’ time.',
    'percentunit',
    share(covered('observe'), covered('all')),
  ),
  headline(
    'CPU that YARN would have given up',
    'What its containers used above the planned limit.',
    CORE_HOURS,
    hours(cpu('over_limit')),
  ),
  headline(
    'As a share of its use there',
    'Of what its containers used on nodes in the mode observe.',
    'percentunit',
    share(cpu('over_limit'), usedInObserve),
  ),
  headline(
    'Would have been evicted',
    'Containers, each once. It includes those that eviction.localKills spared, in any mode.',
    'short',
    total(evictions('withheld')),
  ),
  table({
    title: 'Which queues would have paid',
    about: 'The figures above, by queue.',
    label: 'queue',
    heading: 'Queue',
    columns: {
      'Core-hours given up': ['short', hours(cpu('over_limit'), 'queue')],
      Evictions: ['short', total(evictions('withheld'), 'queue')],
    },
  }),
  figure({
    title: 'What pods lost there',
    about: 'The time that they lost to YARN on nodes in the mode observe. Enforcing would have saved some of it.',
    unit: 's',
    queries: { '{{resource}}': total(recorded('observe_lost_seconds'), 'resource') },
  })
    .span(12)
    .height(8),
];

const unusedMemory = () => [
  headline(
    'Allocated and not used',
    'The memory that containers were given, less what they held.',
    GIB_HOURS,
    `clamp_min(${hours(memory('allocated'))} - ${hours(memory('used'))}, 0)`,
  ).span(8),
  headline(
    'Offered again',
    'What memory.overcommit added to the nodes’ offers.',
    GIB_HOURS,
    hours(overcommit('offered')),
  ).span(8),
  headline(
    'Could be offered again',
    'What turning memory.overcommit on would add, on the nodes where it is off.',
    GIB_HOURS,
    hours(overcommit('possible')),
  ).span(8),
  history({
    title: 'Added by overcommit',
    about: 'What memory.overcommit offers, and what it would add where it is off.',
    unit: 'gbytes',
    queries: { offered: perSecond(overcommit('offered')), 'could be offered': perSecond(overcommit('possible')) },
  }).span(24),
];

export const harvest = () =>
  dashboardOf('harvest', {
    'What YARN harvested': harvested(),
    'What pods lost': lostByPods(),
    'Which queues paid': paidByQueues(),
    'Nodes in observe: what enforcing would have changed': inObserve(),
    'Unused memory: what memory.overcommit gives, or would give': unusedMemory(),
  });
