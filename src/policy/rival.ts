import type { Resources } from '../model/plan.js';
import type { Amounts } from '../model/steering.js';

// Koordinator's yarn-operator resizes nodes too, and undoes any other size at the next change of the Node.
// What it wrote stays after it has gone, so its traces count only while they are fresh or it holds its lease.
const FRESH_MS = { unknown: 600_000, live: Number.POSITIVE_INFINITY, lapsed: 10_000 };

export type Lease = keyof typeof FRESH_MS;

export interface Traces {
  /** Changes when it writes something new. */
  text: string;
  sinceMs: number;
}

/** It rounds up, and takes a megabyte for a million bytes. */
export function isRivalsSize({ vcores, memoryMb }: Resources, pool: Amounts): boolean {
  return vcores === Math.ceil(pool.cpu) && memoryMb === Math.ceil(pool.memory / 1e6);
}

export function followTraces(before: Traces | null, text: string | null, atMs: number): Traces | null {
  if (text === null) return null;
  return before?.text === text ? before : { text, sinceMs: atMs };
}

export const isAtWork = (traces: Traces | null, lease: Lease, atMs: number): boolean =>
  traces !== null && atMs - traces.sinceMs < FRESH_MS[lease];
