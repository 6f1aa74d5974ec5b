import type { Owner } from '../model/containers.js';
import { APPLICATION_FIGURES, NODE_FIGURES, type NodeFigures, namespaceOf, POD_FIGURES, type Totals } from './model.js';
import { addFigures } from './sums.js';

export const GROUPINGS = ['queue', 'user', 'application', 'namespace', 'pod'] as const;
export type Grouping = (typeof GROUPINGS)[number];

export type Sums = Record<string, number>;

export interface UsageRow {
  /** Null where it is not known. */
  names: (string | null)[];
  figures: Sums;
}

export interface Usage {
  by: Grouping;
  nameColumns: readonly string[];
  figureColumns: readonly string[];
  /** The greatest first. */
  rows: UsageRow[];
  total: Sums;
  node: Required<NodeFigures>;
}

type Names = UsageRow['names'];

const BY_OWNER: Record<string, [columns: string[], namesOf: (id: string, owner: Owner) => Names]> = {
  queue: [['queue'], (_, { queue = null }) => [queue]],
  user: [['user'], (_, { user = null }) => [user]],
  application: [
    ['application', 'user', 'queue', 'name'],
    (id, { user = null, queue = null, name = null }) => [id, user, queue, name],
  ],
};

function podNames(pod: string, by: Grouping): Names {
  const namespace = namespaceOf(pod);
  return by === 'pod' ? [namespace || null, namespace ? pod.slice(namespace.length + 1) : pod] : [namespace || null];
}

const zeros = (names: readonly string[]): Sums => Object.fromEntries(names.map((name) => [name, 0]));

export function usageOf({ applications, owners, pods, node }: Totals, by: Grouping): Usage {
  const [ownerColumns, namesOf] = BY_OWNER[by] ?? [];
  const figureColumns = namesOf ? APPLICATION_FIGURES : POD_FIGURES;
  const empty = zeros(figureColumns);
  const total = { ...empty };
  const rows = new Map<string | null, UsageRow>();
  for (const [id, figures] of namesOf ? applications : pods) {
    const names = namesOf ? namesOf(id, owners.get(id) ?? {}) : podNames(id, by);
    const key = names.length > 1 ? id : (names[0] ?? null);
    const row = rows.get(key) ?? { names, figures: { ...empty } };
    rows.set(key, row);
    addFigures(row.figures, figures);
    addFigures(total, figures);
  }
  const sizeOf = ({ figures }: UsageRow): number =>
    figures.usedCoreSeconds ?? POD_FIGURES.reduce((sum, name) => sum + (figures[name] ?? 0), 0);
  return {
    by,
    nameColumns: ownerColumns ?? (by === 'pod' ? ['namespace', 'pod'] : ['namespace']),
    figureColumns,
    rows: [...rows.values()].sort((a, b) => sizeOf(b) - sizeOf(a)),
    total,
    node: { ...zeros(NODE_FIGURES), ...node } as Required<NodeFigures>,
  };
}
