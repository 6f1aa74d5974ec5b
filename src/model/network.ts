import { finite } from './units.js';

/** The classifier has sixteen slots, and YARN's own cgroup takes one. */
export const MOST_LISTED_CGROUPS = 15;

export interface NetworkSettings {
  interface: string;
  bitsPerSecond: number;
  /** The fraction that YARN keeps whatever the others send. */
  floor: number;
  dscp: number | null;
  /** Further cgroups whose traffic counts as YARN's, in the unified tree. */
  cgroups: string[];
}

/** What the journal holds of the egress classes. Before them the interface had the kernel's default, which needs no record. */
export interface EgressOriginals {
  interface: string;
  /** The kernel's number for it, which a new name does not change. */
  index: number;
}

export interface NetworkStatus {
  interface: string;
  /** Null when it is off, but earlier classes cannot be removed. */
  bitsPerSecond: number | null;
  dscp: number | null;
  /** Why YARN's egress is not in its low class. */
  idleReason: string | null;
  /** Those whose sockets are in the low class. */
  cgroups: string[];
  /** What escapes the classes or defeats them, in words. */
  gaps: string[];
  /** Times that the classes were found removed or changed, and were put back. */
  repairs: number;
  /** Since the classes were made. */
  sentBytes: { yarn: number; other: number } | null;
}

const BIT_UNITS: Record<string, number> = { k: 1e3, m: 1e6, g: 1e9, t: 1e12 };

/** Bits a second in a rate such as `10Gbit`; NaN for anything else, since `Gi`, `GB` and `Gbps` can all mean bytes. */
export function parseBitRate(text: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([kmgt])bit(?:\/s)?$/i.exec(text.trim()) ?? [];
  return finite(Math.round(Number(count) * (BIT_UNITS[unit.toLowerCase()] ?? Number.NaN)));
}

export function formatBitRate(bitsPerSecond: number): string {
  const [size, unit] = bitsPerSecond >= 1e9 ? [1e9, 'Gbit/s'] : [1e6, 'Mbit/s'];
  return `${Number((bitsPerSecond / size).toFixed(2))} ${unit}`;
}
