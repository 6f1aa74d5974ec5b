// kubelet evicts pods, and never YARN, when one of its file systems is nearly full. Ending a container frees few of its
// files, since they are its application's, so the plan has to stop those that write before the space has gone.

import type { Container } from '../../../model/containers.js';
import type { EvictionSettings } from '../../../model/eviction.js';
import type { Permissions } from '../../../model/mode.js';
import { smooth } from '../../../model/timing/smoothing.js';
import { MIB } from '../../../model/units.js';
import { firstCovering } from '../../../yarn/containers/policy/victims.js';

// How long before the margin each step is taken. A preemption takes two heartbeats, and a job may be about to finish.
const LEAD_MS = { close: 30_000, preempt: 3000, kill: 600 };
// Of the reserve. The rest is for containers that are running to finish in.
const MARGIN = 1 / 2;
// Where others had filled it already, YARN is evicted only once this much more of the reserve has gone.
const LEAST_FALL = 1 / 8;
const REOPEN_MS = 10_000;
export const MEAN_MS = 700;
// The writers that make up this much of the writing are evicted. If the rest still fill it, they follow.
const MOST_WRITING = 0.8;
// Bytes a second. Less than this is logs.
const LEAST_WRITING = MIB / 4;
// For the kernel to end a container, and for the mean to show it.
const SETTLE_MS = 1000;

/** The bytes or the inodes of one file system. */
export interface Gauge {
  path: string;
  unit: 'bytes' | 'inodes';
  available: number;
  /** kubelet's. */
  threshold: number;
  reserve: number;
  /** The NodeManager has a local directory there. */
  isShared: boolean;
}

export interface Writing extends Pick<Container, 'id' | 'isMaster'> {
  /** To each of kubelet's file systems, by its path. */
  bytesPerSecond: Record<string, number>;
}

export interface SpaceSample {
  atMs: number;
  gauges: Gauge[];
  /** In the RM's order of eviction. They are listed only once the plan `isNear`. */
  containers: Writing[];
}

interface Trend {
  available: number;
  fallPerMs: number;
  /** The most that has been available since the last eviction. */
  highest: number;
}

export interface SpaceState {
  atMs: number;
  trends: Record<string, Trend>;
  closedUntilMs: number;
  /** Those that the RM has been asked for, and since when. */
  asked: { ids: string[]; sinceMs: number } | null;
  evictedAtMs: number;
}

export const INITIAL_SPACE_STATE: SpaceState = {
  atMs: Number.NEGATIVE_INFINITY,
  trends: {},
  closedUntilMs: Number.NEGATIVE_INFINITY,
  asked: null,
  evictedAtMs: Number.NEGATIVE_INFINITY,
};

export interface SpacePlan {
  state: SpaceState;
  /** Some file system is falling towards the reserve, or within it. */
  isNear: boolean;
  /** One would lose its whole reserve within a minute. */
  isFalling: boolean;
  isClosed: boolean;
  preempt: string[];
  kill: string[];
  /** Those that would be evicted, if the mode or the settings allowed it. */
  withheld: string[];
}

const keyOf = ({ path, unit }: Gauge): string => `${unit} ${path}`;

function follow(before: Trend | undefined, { available }: Gauge, spanMs: number): Trend {
  if (!before) return { available, fallPerMs: 0, highest: available };
  const fallPerMs = smooth(before.fallPerMs, Math.max(0, before.available - available) / spanMs, spanMs, MEAN_MS);
  return { available, fallPerMs, highest: Math.max(available, before.highest) };
}

const writingOn = ({ path }: Gauge, containers: readonly Writing[]): number =>
  containers.reduce((sum, { bytesPerSecond }) => sum + (bytesPerSecond[path] ?? 0), 0);

/** The heaviest writers, if YARN's writing explains the fall. A pod's own is kubelet's to judge, and nothing tells who took inodes. */
function culpritsOn(gauge: Gauge, { fallPerMs }: Trend, containers: readonly Writing[]): string[] {
  const total = writingOn(gauge, containers);
  if (gauge.unit !== 'bytes' || total < Math.max(LEAST_WRITING, (fallPerMs * 1e3) / 2)) return [];
  const rateOf = (one: Writing): number => writingOn(gauge, [one]);
  const heaviest = containers.toSorted((a, b) => rateOf(b) - rateOf(a));
  return firstCovering(heaviest, MOST_WRITING * total, rateOf).map(({ id }) => id);
}

/** The RM works down its order, which is worth it while it takes no master, and few others, with them. */
function isWorthPreempting(ids: string[], containers: readonly Writing[]): boolean {
  const taken = containers.slice(0, containers.findLastIndex(({ id }) => ids.includes(id)) + 1);
  const bystanders = taken.filter(({ id }) => !ids.includes(id));
  return bystanders.length <= ids.length && !bystanders.some(({ isMaster }) => isMaster);
}

export function planSpace(
  before: SpaceState,
  { atMs, gauges, containers }: SpaceSample,
  { mode, canPreempt }: Permissions,
  { localKills, patienceMs }: EvictionSettings,
): SpacePlan {
  const all = gauges.map((gauge) => {
    const trend = follow(before.trends[keyOf(gauge)], gauge, atMs - before.atMs);
    const reaches = (part: number, leadMs: number): boolean =>
      gauge.available - trend.fallPerMs * leadMs < gauge.threshold + part * gauge.reserve;
    const hasFallen = trend.highest - gauge.available >= LEAST_FALL * gauge.reserve;
    const isShort = reaches(MARGIN, LEAD_MS.preempt);
    const culprits = hasFallen && isShort ? culpritsOn(gauge, trend, containers) : [];
    const isWritten = gauge.isShared || writingOn(gauge, containers) >= LEAST_WRITING;
    // Once the threshold has been passed, haste would save nothing.
    const isUrgent = gauge.available > gauge.threshold && reaches(MARGIN / 2, LEAD_MS.kill);
    return { gauge, trend, culprits, isShort, isUrgent, isWritten, isNear: reaches(1, LEAD_MS.close) };
  });
  const isSettled = atMs - before.evictedAtMs >= SETTLE_MS;
  const culprits = isSettled ? [...new Set(all.flatMap((one) => one.culprits))] : [];
  const isUrgent = all.some((one) => one.isUrgent && one.culprits.length > 0);
  const asked = all.some(({ isShort }) => isShort) ? (before.asked?.ids ?? []) : [];
  const stillAsked = asked.filter((id) => containers.some((one) => one.id === id));
  const sinceMs = (stillAsked.length > 0 && before.asked?.sinceMs) || atMs;

  const mayEvict = mode === 'enforce';
  const asks = mayEvict && canPreempt && (!localKills || isWorthPreempting(culprits, containers));
  const kills = mayEvict && localKills && (!asks || isUrgent || atMs - sinceMs >= patienceMs);
  const kill = kills ? culprits : [];
  const preempt = [...new Set([...stillAsked, ...(asks ? culprits : [])])].filter((id) => !kill.includes(id));
  const hasEvicted = kill.length > 0 || (before.asked !== null && preempt.length === 0);
  const closedUntilMs = all.some(({ isNear, isWritten }) => isNear && isWritten)
    ? atMs + REOPEN_MS
    : before.closedUntilMs;
  const trends = all.map(({ gauge, trend }) => [
    keyOf(gauge),
    hasEvicted ? { ...trend, highest: gauge.available } : trend,
  ]);
  return {
    state: {
      atMs,
      trends: Object.fromEntries(trends),
      closedUntilMs,
      asked: preempt.length > 0 ? { ids: preempt, sinceMs } : null,
      evictedAtMs: hasEvicted ? atMs : before.evictedAtMs,
    },
    isNear: all.some(({ isNear }) => isNear),
    isFalling: all.some(({ gauge, trend }) => trend.fallPerMs * 60_000 > gauge.reserve),
    isClosed: atMs < closedUntilMs,
    preempt,
    kill,
    withheld: asks || kills ? [] : culprits,
  };
}
