import { MIB } from '../../../model/units.js';
import type { NodeMemory, PodMemory } from '../model.js';
import { addScan, type Scans } from './working-set.js';

// A slow disk brings back little even for a pod that does nothing but wait for it.
const LEAST_REFAULTS = { stalled: MIB / 4, unknown: 4 * MIB };
// The same 5% that a pod tolerates of the CPU by default.
const LEAST_STALL = 0.05;
// The part of its cache that a pod must reread each second to be harmed, whatever PSI says.
const TURNOVER = { calm: 0.25, unknown: 0.01 };
// Without PSI, a quarter of what a hard disk reads is harm, however large the cache is.
const MOST_IGNORED_BYTES_PER_SECOND = 32 * MIB;
// A pod with less room than this under its own limit thrashes on that, and not because of YARN.
const AT_LIMIT_BYTES = 16 * MIB;
// A trainer computes between its reads.
const GAP_MS = 1500;

/** A stretch of time for which a pod has kept losing its cache. */
export interface Streak {
  sinceMs: number;
  lastMs: number;
  samples: number;
  meanRefaultBytesPerSecond: number;
  latest: PodMemory;
  scans: Scans | null;
}

export function isRefaulting({ refaultBytesPerSecond: rate, stall, cacheBytes }: PodMemory): boolean {
  const ignored = Math.min(TURNOVER.unknown * cacheBytes, MOST_IGNORED_BYTES_PER_SECOND);
  if (stall === undefined) return rate >= Math.max(LEAST_REFAULTS.unknown, ignored);
  if (stall >= LEAST_STALL) return rate >= LEAST_REFAULTS.stalled;
  return rate >= Math.max(LEAST_REFAULTS.unknown, TURNOVER.calm * cacheBytes);
}

export function isTight({ freeBytes }: NodeMemory, vitalBytes: number): boolean {
  return freeBytes < vitalBytes;
}

/** Not a pod that is at its own limit, nor one whose cache is filling again. */
function isThrashing(pod: PodMemory): boolean {
  const keepsIt = pod.cacheGrowthBytesPerSecond > pod.refaultBytesPerSecond / 2;
  return isRefaulting(pod) && !keepsIt && pod.ownRoomBytes > AT_LIMIT_BYTES;
}

export function updateStreaks(
  before: ReadonlyMap<string, Streak>,
  pods: readonly PodMemory[],
  atMs: number,
): Map<string, Streak> {
  const streaks = new Map([...before].filter(([, { lastMs }]) => atMs - lastMs < GAP_MS));
  for (const pod of pods.filter(isThrashing)) {
    const old = streaks.get(pod.pod);
    const samples = (old?.samples ?? 0) + 1;
    const mean = old?.meanRefaultBytesPerSecond ?? 0;
    const scans = old?.scans ?? null;
    streaks.set(pod.pod, {
      sinceMs: old?.sinceMs ?? atMs,
      lastMs: atMs,
      samples,
      meanRefaultBytesPerSecond: mean + (pod.refaultBytesPerSecond - mean) / samples,
      latest: pod,
      scans: pod.scan ? addScan(scans, pod.scan, atMs) : scans,
    });
  }
  return streaks;
}
