// Each of these changes its first argument.

import type { Owner } from '../model/containers.js';
import type { Slowdown } from '../model/metering.js';
import { type Entry, MINUTE_MS, type Totals } from './model.js';

// Enough for a sentence. On a large node the rest would be most of the ledger.
const MOST_PODS = 5;

type AnyFigures = Partial<Record<string, number>>;

export const newTotals = (): Totals => ({ node: {}, applications: new Map(), owners: new Map(), pods: new Map() });

export const newEntry = (atMs: number): Entry => ({
  ...newTotals(),
  id: Math.floor(Math.random() * Number.MAX_SAFE_INTEGER),
  minuteMs: atMs - (atMs % MINUTE_MS),
  slowdowns: [],
  endings: [],
});

export function addFigures(sum: AnyFigures, more: AnyFigures): void {
  for (const name in more) sum[name] = (sum[name] ?? 0) + (more[name] ?? 0);
}

export function addTo<One extends AnyFigures>(sums: Map<string, One>, key: string, more: One): void {
  const sum = sums.get(key);
  if (sum) addFigures(sum, more);
  else sums.set(key, { ...more });
}

/** What is known is never replaced by what is not. */
export function addOwner(owners: Map<string, Owner>, id: string, { user, queue, name }: Owner): void {
  const known = owners.get(id);
  owners.set(id, { user: user ?? known?.user, queue: queue ?? known?.queue, name: name ?? known?.name });
}

export const fewOf = (pods: readonly string[]): string[] => [...new Set(pods)].slice(0, MOST_PODS);

export function addSlowdown(sums: Slowdown[], more: Slowdown): void {
  const { kind, cause, isPlanned } = more;
  const sum = sums.find((one) => one.kind === kind && one.cause === cause && one.isPlanned === isPlanned);
  if (!sum) return void sums.push({ ...more });
  sum.seconds += more.seconds;
  if (more.least !== null) sum.least = Math.min(sum.least ?? more.least, more.least);
  sum.pods = fewOf([...sum.pods, ...more.pods]);
}

export function addTotals(sum: Totals, more: Totals): void {
  addFigures(sum.node, more.node);
  for (const [id, figures] of more.applications) addTo(sum.applications, id, figures);
  for (const [id, owner] of more.owners) addOwner(sum.owners, id, owner);
  for (const [pod, figures] of more.pods) addTo(sum.pods, pod, figures);
}

export function addEntry(sum: Entry, more: Entry): void {
  addTotals(sum, more);
  for (const slowdown of more.slowdowns) addSlowdown(sum.slowdowns, slowdown);
  sum.endings.push(...more.endings);
}
