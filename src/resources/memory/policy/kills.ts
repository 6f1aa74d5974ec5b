// What the containers that were killed can be counted on to free, and who else must die for the rest.
import type { Container } from '../../../model/containers.js';
import { GIB } from '../../../model/units.js';
import { inEvictionOrder, isWorthEnding, victimsForKilling } from '../../../yarn/containers/policy/victims.js';

// How long a victim that frees nothing is counted on, before another is killed in its stead.
const TRUST_MS = { imminent: 150, otherwise: 3000 };
// By then, a victim that has begun to free shows in the mean rate of the node's fall.
const SHOWS_AFTER_MS = 40;
// Until a victim has shown otherwise. One thread frees from 2 to 10 GiB of small pages in a second.
export const USUAL_FREE_BYTES_PER_SECOND = 5 * GIB;
// One that is slower has been waiting, for a CPU or a lock, and says nothing of the next.
const LEAST_FREE_BYTES_PER_SECOND = GIB;
// A smaller fall is the error of a counter.
const LEAST_FREED_PART = 0.001;
// Until the RM has heard of a kill, it must be kept from filling the place.
const REMEMBER_MS = 5000;
// A victim that is this slow to free its memory is waiting for a CPU.
const SLOW_AFTER_MS = 30;

export interface Kill {
  id: string;
  atMs: number;
  unreclaimableBytes: number;
  /** Its own growth made the shortage, so the fall ends with it. */
  isCause: boolean;
  heldBytes: number;
  /** When it was first seen to free memory, and what it held then. */
  began: { atMs: number; heldBytes: number } | null;
  freedAtMs: number;
}

export interface Kills {
  killed: Kill[];
  /** By one victim. */
  freeBytesPerSecond: number;
}

export const killOf = ({ id, unreclaimableBytes }: Container, atMs: number, isCause: boolean): Kill => ({
  id,
  atMs,
  unreclaimableBytes,
  isCause,
  heldBytes: unreclaimableBytes,
  began: null,
  freedAtMs: atMs,
});

/** `isRising` speaks for a victim without a memory cgroup, whose size cannot be read once it exits. */
export function updateKills(before: Kills, containers: readonly Container[], atMs: number, isRising: boolean): Kills {
  const sizes = new Map(containers.map(({ id, unreclaimableBytes }) => [id, unreclaimableBytes]));
  const rates: number[] = [];
  const killed = before.killed
    .filter((one) => sizes.has(one.id) || atMs - one.atMs < REMEMBER_MS)
    .map((one): Kill => {
      const heldBytes = sizes.get(one.id) ?? 0;
      const hasFreed = one.heldBytes - heldBytes > LEAST_FREED_PART * one.unreclaimableBytes;
      const mayBeFreeing = isRising && atMs - one.atMs < (one.unreclaimableBytes * 1e3) / LEAST_FREE_BYTES_PER_SECOND;
      if (!hasFreed) return { ...one, freedAtMs: mayBeFreeing ? atMs : one.freedAtMs };
      const { began } = one;
      if (began && heldBytes > 0 && atMs > began.atMs)
        rates.push(((began.heldBytes - heldBytes) * 1e3) / (atMs - began.atMs));
      return { ...one, heldBytes, began: began ?? { atMs, heldBytes }, freedAtMs: atMs };
    });
  const mean = rates.reduce((sum, rate) => sum + rate, 0) / rates.length;
  const known = killed.length > 0 ? before.freeBytesPerSecond : USUAL_FREE_BYTES_PER_SECOND;
  return { killed, freeBytesPerSecond: rates.length > 0 ? Math.max(LEAST_FREE_BYTES_PER_SECOND, mean) : known };
}

/** What is still to come from victims that are freeing, or have had no time to begin. */
export function comingBytes({ killed }: Kills, atMs: number, isImminent: boolean): number {
  const trustMs = isImminent ? TRUST_MS.imminent : TRUST_MS.otherwise;
  return killed.reduce((sum, one) => sum + (atMs - one.freedAtMs < trustMs ? one.heldBytes : 0), 0);
}

/** The cause has only just been stopped, and the mean rate of the fall still shows it. */
export const hasJustStoppedCause = ({ killed }: Kills, atMs: number): boolean =>
  killed.some((one) => one.isCause && atMs - one.atMs < TRUST_MS.imminent);

/**
 * Those whose end frees `bytes`, and `fastBytes` within the lead. A large victim frees no faster than a small one, so a
 * fall that is faster takes several at once, and one that is slower takes one, however long that needs.
 */
export function victimsInTime(
  { killed, freeBytesPerSecond }: Kills,
  living: readonly Container[],
  { bytes, fastBytes }: { bytes: number; fastBytes: number },
  { atMs, leadSeconds }: { atMs: number; leadSeconds: number },
): Container[] {
  const inTime = (heldBytes: number): number => Math.min(heldBytes, freeBytesPerSecond * leadSeconds);
  const isUnseen = (one: Kill): boolean =>
    one.began ? atMs - one.began.atMs < SHOWS_AFTER_MS : atMs - one.atMs < TRUST_MS.imminent;
  const victims = victimsForKilling(living, bytes);
  const sizes = [...killed.filter(isUnseen), ...victims].map(({ unreclaimableBytes }) => unreclaimableBytes);
  let lackingBytes = sizes.reduce((rest, size) => rest - inTime(size), fastBytes);
  for (const next of inEvictionOrder(living.filter(isWorthEnding))) {
    if (lackingBytes <= 0 || victims.includes(next)) continue;
    victims.push(next);
    lackingBytes -= inTime(next.unreclaimableBytes);
  }
  return victims;
}

/** Those that were killed, and still hold much of their memory. */
export const slowVictimsOf = ({ killed }: Kills, atMs: number): string[] =>
  killed
    .filter((one) => atMs - one.atMs >= SLOW_AFTER_MS && one.heldBytes > one.unreclaimableBytes / 4)
    .map(({ id }) => id);
