import type { Cgroup } from './topology.js';

export interface Bandwidth {
  /** Null when unlimited. */
  quotaUs: number | null;
  periodUs: number;
}

/** The idle class, or a weight in the hierarchy's own unit. */
export type Priority = 'idle' | number;

/** What a cgroup held before the daemon changed it. Only YARN's top cgroup has a priority. */
export interface CpuOriginals extends Cgroup {
  bandwidth: Bandwidth;
  priority?: Priority;
}

export function coresOf({ quotaUs, periodUs }: Bandwidth): number {
  return quotaUs === null ? Number.POSITIVE_INFINITY : quotaUs / periodUs;
}
