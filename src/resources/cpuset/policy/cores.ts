import type { PlannedCeiling } from '../../../model/ceilings.js';
import { common, sorted, without } from '../../../model/id-list.js';
import type { Core } from '../../../model/topology.js';

// Pods that only wake now and then do not cost YARN a core.
const SLIGHT_CPUS = 0.1;
// A change of cpuset moves threads, so CPUs are given back only once they have stayed free.
const WIDEN_AFTER_MS = 1000;

export const cpusOf = (cores: readonly Core[]): number[] => sorted(cores.flatMap(({ cpus }) => cpus));

const bufferCpusOf = (cores: readonly Core[], bufferCores: number): number =>
  bufferCores * Math.max(1, ...cores.map(({ cpus }) => cpus.length));

/** The cores, within `given`, that no pinned pod has a thread of. Where there is none, YARN takes the next best. */
export function freeCores(cores: readonly Core[], given: readonly number[], pinned: readonly number[]): Core[] {
  const within = (all: readonly Core[], pick: (cpus: number[]) => number[]): Core[] =>
    all.map((core) => ({ ...core, cpus: pick(core.cpus) })).filter(({ cpus }) => cpus.length > 0);
  const taken = new Set(pinned);
  const whole = cores.filter(({ cpus }) => !cpus.some((cpu) => taken.has(cpu)));
  const choices = [whole, within(cores, (cpus) => without(cpus, pinned)), cores];
  return choices.map((some) => within(some, (cpus) => common(cpus, given))).find(({ length }) => length > 0) ?? [];
}

/**
 * The order in which YARN is given cores. It takes from each node in turn, so that a bound container keeps one, and
 * from the top, since kubelet and interrupts start at the bottom.
 */
function inOrder(cores: readonly Core[]): Core[] {
  const counts = new Map<number, number>();
  const ranked = cores.toReversed().map((core) => {
    counts.set(core.node, (counts.get(core.node) ?? 0) + 1);
    return { core, rank: counts.get(core.node) ?? 0 };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ core }) => core);
}

export interface LimitState {
  /** What the pods that are not pinned use, or want. */
  podsCpus: number;
  limitCpus: number | null;
  floorCpus: number;
  bufferCores: number;
}

/** How many cores YARN has, and since when it could have had more. */
export interface Width {
  count: number;
  roomSinceMs: number | null;
}

function countFor(ordered: readonly Core[], { podsCpus, limitCpus, floorCpus, bufferCores }: LimitState): number {
  const roomCpus = cpusOf(ordered).length - bufferCpusOf(ordered, bufferCores) - podsCpus + SLIGHT_CPUS;
  let count = 0;
  let taken = 0;
  for (const { cpus } of ordered) {
    const fits = taken + cpus.length <= roomCpus && taken < (limitCpus ?? Number.POSITIVE_INFINITY);
    if (count > 0 && taken >= floorCpus && !fits) break;
    count = count + 1;
    taken = taken + cpus.length;
  }
  return count;
}

/** Whole cores for YARN. It narrows at once, and widens once there has been room for a while. */
export function throttleCores(
  before: Width | undefined,
  cores: readonly Core[],
  limitState: LimitState,
  atMs: number,
): { width: Width; cpus: number[] } {
  const ordered = inOrder(cores);
  const count = countFor(ordered, limitState);
  const roomSinceMs = before?.roomSinceMs ?? atMs;
  const waits = before && count > before.count && atMs - roomSinceMs < WIDEN_AFTER_MS;
  const least = countFor(ordered, { ...limitState, limitCpus: 0 });
  const width = waits ? { count: Math.max(least, before.count), roomSinceMs } : { count, roomSinceMs: null };
  return { width, cpus: cpusOf(ordered.slice(0, width.count)) };
}

/** What YARN can never use must not be offered, even while the pods leave it idle. */
export function cpusetCeilings(free: readonly Core[], givenCount: number, bufferCores: number): PlannedCeiling[] {
  const freeCount = cpusOf(free).length;
  const amount = Math.max(inOrder(free)[0]?.cpus.length ?? 1, freeCount - bufferCpusOf(free, bufferCores));
  const reason = `of ${givenCount} CPUs, ${givenCount - freeCount} are on pinned cores and ${freeCount - amount} are kept idle`;
  return amount < givenCount ? [{ name: 'cpuset', resource: 'cpu', size: { amount }, reason }] : [];
}

/** The two losses add up. In whole CPUs, so that it seldom changes. */
export function takenCpusOf([ceiling]: PlannedCeiling[], givenCount: number, sharedCpus: number): number | null {
  return ceiling && 'amount' in ceiling.size ? givenCount - ceiling.size.amount + Math.floor(sharedCpus) : null;
}
