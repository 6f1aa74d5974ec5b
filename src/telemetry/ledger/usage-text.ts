import { LOSSES } from '../../ledger/model.js';
import { type Numbers, rounded } from '../../ledger/store/format.js';
import type { Span } from '../../ledger/store/reader.js';
import type { Usage } from '../../ledger/usage.js';
import { formatPercent } from '../../model/units.js';
import { ASSUMED_CEILING } from '../../yarn/capacity/policy/overcommit.js';
import { columns, plain } from '../plain-text.js';
import { counted, formatHours, formatSeconds, formatSpan, formatWork, zoneAt } from './words.js';

// A screen. JSON and CSV have all.
const MOST_ROWS = 40;
const MOST_NAME_LENGTH = 40;

type Sums = Record<string, number>;
type Column = [head: string, cellOf: (figures: Sums) => string];

const time = (figure: string, head: string): Column => [
  head.toUpperCase(),
  ({ [figure]: seconds }) => (seconds ? formatSeconds(seconds) : '-'),
];
const usedOf = (head: string, unit: string): Column => [
  head,
  (figures) => `${formatHours(figures[`used${unit}`] ?? 0)} of ${formatHours(figures[`allocated${unit}`] ?? 0)}`,
];

const APPLICATION_COLUMNS: Column[] = [
  usedOf('CORE-HOURS', 'CoreSeconds'),
  usedOf('GIB-HOURS', 'GibSeconds'),
  ...['contended', 'throttled', 'starved', 'capped'].map((name) => time(`${name}Seconds`, name)),
  ['EVICTIONS', ({ evictions }) => String(evictions)],
  ['CORE-HOURS LOST', ({ lostCoreSeconds = 0 }) => formatHours(lostCoreSeconds)],
];
const POD_COLUMNS = Object.entries(LOSSES).map(([resource, { figure }]) => time(figure, `${resource} lost`));

export const sumsOf = (names: readonly string[], numbers: Numbers): Sums =>
  Object.fromEntries(names.map((name, at) => [name, rounded(numbers[at] ?? 0)]));

function notesOn(total: Sums, node: Usage['node']): string[] {
  const { usedCoreSeconds = 0, allocatedGibSeconds = 0, overLimitCoreSeconds = 0, withheldEvictions = 0 } = total;
  const ofAllocated = (gibSeconds: number): string =>
    `${formatHours(gibSeconds)} GiB-hours, ${formatPercent(gibSeconds / allocatedGibSeconds)} of what was allocated`;
  const taken = `${formatHours(overLimitCoreSeconds)} core-hours (${formatPercent(overLimitCoreSeconds / (usedCoreSeconds || 1))})`;
  const evicted = `evicted ${counted(withheldEvictions, 'container')}`;
  return [
    total.evictions && `Evictions lost at most ${formatWork(total.lostCoreSeconds, total.lostGibSeconds)}.`,
    node.observeSeconds
      ? `The mode was observe for ${formatSeconds(node.observeSeconds)}. Enforcing would have taken ${taken} from YARN and ${evicted}; --by namespace shows what pods lost.`
      : withheldEvictions && `Had it been allowed, the daemon would have ${evicted} more.`,
    allocatedGibSeconds &&
      node.overcommitGibSeconds &&
      `memory.overcommit offered ${ofAllocated(node.overcommitGibSeconds)}.`,
    allocatedGibSeconds &&
      (node.possibleGibSeconds
        ? `While the node was full, memory.overcommit at ${formatPercent(ASSUMED_CEILING)} would have added ${ofAllocated(node.possibleGibSeconds)}.`
        : !node.overcommitGibSeconds &&
          'memory.overcommit found nothing that it could offer; the metric cotenant_yarn_overcommit_bound says why.'),
  ].filter((note) => typeof note === 'string');
}

export function usageTable(usage: Usage, { fromMs, toMs }: Span): string {
  const { rows, nameColumns } = usage;
  const total = sumsOf(usage.figureColumns, usage.total);
  const isOfPods = 'lostCpuSeconds' in total;
  const span = `${formatSpan(fromMs, toMs)} ${zoneAt(toMs)}`;
  if (rows.length === 0)
    return `${isOfPods ? 'No pod lost time to YARN' : 'YARN ran nothing'} on this node from ${span}.`;
  const figureColumns = isOfPods ? POD_COLUMNS : APPLICATION_COLUMNS;
  const cellsOf = (figures: Sums): string[] => figureColumns.map(([, cellOf]) => cellOf(figures));
  const shortened = (name: string | null, at: number): string => {
    const letters = [...plain(name ?? '(unknown)')];
    const isLong = nameColumns[at] === 'name' && letters.length > MOST_NAME_LENGTH;
    return isLong ? `${letters.slice(0, MOST_NAME_LENGTH - 1).join('')}…` : letters.join('');
  };
  const table = columns([
    [...nameColumns.map((name) => name.toUpperCase()), ...figureColumns.map(([head]) => head)],
    ...rows
      .slice(0, MOST_ROWS)
      .map(({ names, numbers }) => [...names.map(shortened), ...cellsOf(sumsOf(usage.figureColumns, numbers))]),
    [...nameColumns.map((_, at) => (at === 0 ? 'total' : '')), ...cellsOf(total)],
  ]);
  const more =
    rows.length > MOST_ROWS ? [`The total includes ${rows.length - MOST_ROWS} more, which --csv and --json list.`] : [];
  const notes = [...more, ...(isOfPods ? [] : notesOn(total, usage.node))];
  const title = isOfPods ? 'Time that pods lost to YARN' : 'What YARN used, of what it was allocated,';
  return [`${title} from ${span}`, '', ...table, ...(notes.length > 0 ? ['', ...notes] : [])].join('\n');
}
