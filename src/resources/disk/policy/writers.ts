// Who dirties pages, and the CPU quotas that hold them to a limit. v1 has no other way to slow a buffered write.

import { smooth } from '../../../model/timing/smoothing.js';
import { MIB } from '../../../model/units.js';
import type { WritebackShares } from '../model.js';

// By default a page is written back within this time.
const DIRTY_MS = 30_000;
// Less than this is logs.
const LEAST_DIRTIED_BYTES = 16 * MIB;
// A spill comes in bursts, and the limit is on their mean.
const MEAN_MS = 1000;
// On v1 YARN's own quota cannot go under any of these, until the CPU's writer has lowered that.
const MOST_CORES = 2;
const MOST_STEP = { up: 2, down: 1 / 16 };

export type Dirtied = Record<keyof WritebackShares | 'all', number>;
export const NOTHING_DIRTIED: Dirtied = { containers: 0, NodeManager: 0, DataNode: 0, all: 0 };
const KINDS = ['containers', 'NodeManager', 'DataNode'] as const;

export function addDirtied(before: Dirtied, bytes: Dirtied, spanMs: number): Dirtied {
  const add = (key: keyof Dirtied): number => before[key] * Math.exp(-spanMs / DIRTY_MS) + bytes[key];
  return { containers: add('containers'), NodeManager: add('NodeManager'), DataNode: add('DataNode'), all: add('all') };
}

/** In tenths, so that they seldom change. A process that wrote far more than was dirtied bypasses the cache. */
export function sharesOf(dirtied: Dirtied): WritebackShares {
  const shares = KINDS.map((kind): [string, number] => [
    kind,
    dirtied[kind] / Math.max(LEAST_DIRTIED_BYTES, dirtied.all),
  ]);
  const buffered = shares.filter(([, share]) => share >= 0.05 && share <= 2);
  const total = Math.max(
    1,
    buffered.reduce((sum, [, share]) => sum + share, 0),
  );
  return Object.fromEntries(buffered.map(([kind, share]) => [kind, Math.round((10 * share) / total) / 10]));
}

export interface Writer {
  id: string;
  /** Since the last round. */
  bytesPerSecond: number;
  /** What keeps it alive to Hadoop. */
  leastCores: number;
}

export interface Quota {
  /** Null while it has none. */
  cores: number | null;
  meanBytesPerSecond: number;
}

/** Those that write little keep their rate, and the others share the rest equally. */
function fairRateOf(rates: number[], limit: number): number {
  let left = limit;
  for (const [index, rate] of rates.toSorted((a, b) => a - b).entries()) {
    const share = left / (rates.length - index);
    if (rate > share) return share;
    left -= rate;
  }
  return Number.POSITIVE_INFINITY;
}

export function updateQuotas(
  before: ReadonlyMap<string, Quota>,
  writers: readonly Writer[],
  { limit, spanMs }: { limit: number; spanMs: number },
): Map<string, Quota> {
  const means = writers.map(({ id, bytesPerSecond }) =>
    smooth(before.get(id)?.meanBytesPerSecond, bytesPerSecond, spanMs, MEAN_MS),
  );
  const wanted = writers.map(({ id }, at) => (before.get(id)?.cores ? Number.POSITIVE_INFINITY : (means[at] ?? 0)));
  const fair = fairRateOf(wanted, limit);
  return new Map(
    writers.map(({ id, leastCores }, at): [string, Quota] => {
      const mean = means[at] ?? 0;
      const cores = before.get(id)?.cores ?? null;
      if (cores === null && mean <= fair) return [id, { cores, meanBytesPerSecond: mean }];
      // One thread writes on one core at the most, so that is the first guess.
      const step = Math.min(MOST_STEP.up, Math.max(MOST_STEP.down, fair / mean));
      const next = Math.min(MOST_CORES, Math.max(leastCores, (cores ?? 1) * step));
      const isFree = cores === MOST_CORES && step === MOST_STEP.up;
      // The mean is that of the new quota, or it would be cut again for the same bytes.
      return [id, { cores: isFree ? null : next, meanBytesPerSecond: (mean * next) / (cores ?? 1) }];
    }),
  );
}
