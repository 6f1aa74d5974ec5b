import type { NodeMemory } from '../model.js';
import type { Reserve } from './headroom.js';

// Of what was certain. So scans come closer together as the node nears its end, and a roomy node's churn causes few.
const URGENT_FALL = 0.25;
// A walk through the page tables of 100 GiB takes about a second, and holds a lock of their process. The scans of one
// whole fall may run back to back, and after those the urgent ones take a quarter of the time at most.
const SPACING = { costs: 20, urgentCosts: 4, urgentBurst: 10 };
// One scan that waited long for a lock must not blind the daemon for many minutes.
const MOST_PAUSE_MS = 60_000;

export interface LazyFreeWatch {
  /** The most that was certain since the last urgent scan. */
  peakBytes: number;
  /** Whether the reserve may soon depend on lazily freed memory. */
  isNear: boolean;
  /** The next scan cannot wait for its turn. */
  isUrgent: boolean;
}

export const NO_WATCH: LazyFreeWatch = { peakBytes: 0, isNear: false, isUrgent: false };

/** Reuse moves no counter, but it does harm only once the node has run out of the memory that is certain. */
export function watchLazyFree(before: LazyFreeWatch, node: NodeMemory, reserve: Reserve): LazyFreeWatch {
  const { availableBytes, lazyFreeBytes = 0, reusedBytes = 0 } = node;
  const certainBytes = Math.max(0, availableBytes + reusedBytes - lazyFreeBytes);
  // Twice the reserve, so that the answer is there before it matters.
  const isNear = certainBytes < 2 * reserve.bytes;
  const isUrgent = before.peakBytes - certainBytes >= Math.max(URGENT_FALL * before.peakBytes, reserve.lastBytes / 2);
  return { peakBytes: isUrgent ? certainBytes : Math.max(before.peakBytes, certainBytes), isNear, isUrgent };
}

/** When the next scan may begin. */
export interface ScanTurns {
  usualMs: number;
  urgentMs: number;
}

export const NO_TURNS: ScanTurns = { usualMs: Number.NEGATIVE_INFINITY, urgentMs: Number.NEGATIVE_INFINITY };

export function turnsAfterScan(before: ScanTurns, startMs: number, endMs: number): ScanTurns {
  const costMs = endMs - startMs;
  const spanMs = SPACING.urgentCosts * costMs;
  const urgentMs = Math.max(before.urgentMs, startMs - SPACING.urgentBurst * spanMs) + spanMs;
  const latestMs = endMs + MOST_PAUSE_MS;
  return { usualMs: Math.min(latestMs, startMs + SPACING.costs * costMs), urgentMs: Math.min(latestMs, urgentMs) };
}
