// How much of its allocation each container can be trusted to leave unused.
import type { MeteredContainer } from '../../../model/metering.js';
import { MIB } from '../../../model/units.js';

// The ledger's slowest pace, so that a container is seen twice at the same size.
const SETTLED_MS = 60_000;
// Of the allocation. A JVM's resident size creeps up for as long as it runs, by far less than this in a minute.
const GROWTH = 0.1;

export interface Peak {
  bytes: number;
  /** The peak when the container was first seen, or had last grown. */
  grown: { atMs: number; bytes: number };
  /** It is negative for one that has taken more than its allocation. */
  unusedMb: number;
}

export type Peaks = ReadonlyMap<string, Peak>;

type Reading = Pick<MeteredContainer, 'id' | 'allocation' | 'unreclaimableBytes'>;

function updatePeak(before: Peak | undefined, { allocation, unreclaimableBytes }: Reading, atMs: number): Peak {
  const bytes = Math.max(before?.bytes ?? 0, unreclaimableBytes);
  const allocatedMb = allocation?.memoryMb ?? 0;
  const isStill = before && bytes - before.grown.bytes <= GROWTH * allocatedMb * MIB;
  const grown = isStill ? before.grown : { atMs, bytes };
  const leftMb = allocation ? allocatedMb - bytes / MIB : 0;
  return { bytes, grown, unusedMb: atMs - grown.atMs >= SETTLED_MS ? leftMb : Math.min(0, leftMb) };
}

/** A container counts as full until it has not grown for a while, and then at the most that it has ever held. */
export const updatePeaks = (before: Peaks, containers: readonly Reading[], atMs: number): Peaks =>
  new Map(containers.map((one) => [one.id, updatePeak(before.get(one.id), one, atMs)]));

/** `running` is newer than the peaks, and what has ended leaves nothing unused. */
export function sumUp(
  peaks: Peaks,
  running: readonly Omit<Reading, 'unreclaimableBytes'>[],
): { allocatedMb: number; unusedMb: number } {
  const allocatedMb = running.reduce((sum, { allocation }) => sum + (allocation?.memoryMb ?? 0), 0);
  const unusedMb = running.reduce((sum, { id }) => sum + (peaks.get(id)?.unusedMb ?? 0), 0);
  return { allocatedMb, unusedMb: Math.max(0, Math.floor(unusedMb)) };
}
