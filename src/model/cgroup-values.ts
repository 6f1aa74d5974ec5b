export interface Bandwidth {
  /** Null when unlimited. */
  quotaUs: number | null;
  periodUs: number;
}

/** The idle class, or a weight in the hierarchy's own unit. */
export type Priority = 'idle' | number;

export function coresOf({ quotaUs, periodUs }: Bandwidth): number {
  return quotaUs === null ? Number.POSITIVE_INFINITY : quotaUs / periodUs;
}

/** One cgroup's memory. All that is not cache is taken to be unreclaimable. */
export interface MemoryUse {
  unreclaimableBytes: number;
  cacheBytes: number;
  activeCacheBytes: number;
  /** The part of the cache that may not go at once: it must be written first, or may be in use again. */
  dirtyBytes: number;
}

export const DISK_LIMITS = ['readBps', 'writeBps', 'readIops', 'writeIops'] as const;

/** One cgroup's limits on one disk. One that is absent is not set. */
export type DiskLimits = Partial<Record<(typeof DISK_LIMITS)[number], number>>;

/** Reads and writes together. */
export interface Traffic {
  bytes: number;
  ios: number;
}

export const NO_TRAFFIC: Traffic = { bytes: 0, ios: 0 };

export function addTraffic(a: Traffic, b: Traffic): Traffic {
  return { bytes: a.bytes + b.bytes, ios: a.ios + b.ios };
}

/** By `MAJOR:MINOR`. A disk that is absent has none. */
export type DiskCaps = Record<string, DiskLimits>;
