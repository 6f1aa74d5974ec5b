import { APPLICATION_FIGURES, NODE_FIGURES, type NodeFigures, namespaceOf, POD_FIGURES } from './model.js';
import { type ApplicationRow, type Numbers, unpacked } from './store/format.js';
import { addNumbers, type RowSums } from './store/row-sums.js';

export const GROUPINGS = ['queue', 'user', 'application', 'namespace', 'pod'] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface UsageRow {
  /** Null where it is not known. */
  names: (string | null)[];
  numbers: Numbers;
}

export interface Usage {
  by: Grouping;
  nameColumns: readonly string[];
  figureColumns: readonly string[];
  /** The greatest first. */
  rows: UsageRow[];
  total: Numbers;
  node: NodeFigures;
}

const NAME_COLUMNS: Record<Grouping, string[]> = {
  queue: ['queue'],
  user: ['user'],
  application: ['application', 'user', 'queue', 'name'],
  namespace: ['namespace'],
  pod: ['namespace', 'pod'],
};
const USED = APPLICATION_FIGURES.indexOf('usedCoreSeconds');

const applicationNames = (row: ApplicationRow, by: Grouping): UsageRow['names'] =>
  by === 'application' ? [row[0], row[1], row[2], row[3]] : [row[by === 'user' ? 1 : 2]];

function podNames(pod: string, by: Grouping): UsageRow['names'] {
  const namespace = namespaceOf(pod);
  return by === 'pod' ? [namespace || null, namespace ? pod.slice(namespace.length + 1) : pod] : [namespace || null];
}

function merged(rows: UsageRow[]): UsageRow[] {
  const sums = new Map<string | null | undefined, UsageRow>();
  for (const { names, numbers } of rows) {
    const sum = sums.get(names[0]) ?? { names, numbers: [] };
    sums.set(names[0], sum);
    addNumbers(sum.numbers, numbers);
  }
  return [...sums.values()];
}

export function usageOf({ applications, pods, node }: RowSums, by: Grouping): Usage {
  const isOfPods = by === 'namespace' || by === 'pod';
  const each = isOfPods
    ? Array.from(pods.values(), ([pod, numbers]) => ({ names: podNames(pod, by), numbers }))
    : Array.from(applications.values(), (row) => ({ names: applicationNames(row, by), numbers: row[4] }));
  const rows = NAME_COLUMNS[by].length > 1 ? each : merged(each);
  const total: Numbers = [];
  for (const { numbers } of rows) addNumbers(total, numbers);
  const sizeOf = ({ numbers }: UsageRow): number =>
    isOfPods ? numbers.reduce((sum, seconds) => sum + seconds, 0) : (numbers[USED] ?? 0);
  return {
    by,
    nameColumns: NAME_COLUMNS[by],
    figureColumns: isOfPods ? POD_FIGURES : APPLICATION_FIGURES,
    rows: rows.sort((a, b) => sizeOf(b) - sizeOf(a)),
    total,
    node: unpacked(NODE_FIGURES, node),
  };
}
