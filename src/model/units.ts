import { parseQuantity } from './quantity.js';

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

export const finite = (value: number): number => (Number.isFinite(value) ? value : Number.NaN);

export const roundTo = (value: number, decimals: number): number => Math.round(value * 10 ** decimals) / 10 ** decimals;

/** Bytes in a size such as `128Gi` or `1.5G`; NaN for anything else. */
export function parseBytes(size: string | number): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([kMGT]|[KMGT]i)?$/.exec(String(size).trim()) ?? [];
  return Math.floor(parseQuantity(`${count}${unit}`));
}

/** The fraction that a text such as `5%` stands for; NaN for anything else. */
export function parsePercent(text: string): number {
  return finite(Number(/^(\d+(?:\.\d+)?) ?%$/.exec(text.trim())?.[1]) / 100);
}

/** A size, or a fraction of the node. */
export type Amount = { bytes: number } | { fraction: number };

export function parseAmount(text: string | number): Amount | undefined {
  const bytes = parseBytes(text);
  const fraction = parsePercent(String(text));
  if (Number.isFinite(bytes)) return { bytes };
  return fraction <= 1 ? { fraction } : undefined;
}

const DURATION_UNITS: Record<string, number> = { ms: 1, s: 1e3, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds in a text such as `3s` or `1.5m`; NaN for anything else. */
export function parseDuration(text: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text.trim()) ?? [];
  return Object.hasOwn(DURATION_UNITS, unit) ? finite(Number(count) * Number(DURATION_UNITS[unit])) : Number.NaN;
}

export function formatBytes(bytes: number): string {
  return bytes >= 10 * GIB ? `${(bytes / GIB).toFixed(1)} GiB` : `${Math.round(bytes / MIB)} MiB`;
}

export function formatCores(cores: number): string {
  const rounded = Number(cores.toFixed(2));
  return `${rounded} ${rounded === 1 ? 'core' : 'cores'}`;
}

export function formatPercent(fraction: number): string {
  return `${Math.round(fraction * 100)}%`;
}

/** CLOCK_MONOTONIC: the same in every thread, and the clock that eBPF reads. */
export function monotonicMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

const BIT_UNITS: Record<string, number> = { k: 1e3, m: 1e6, g: 1e9, t: 1e12 };

/** Bits a second in a rate such as `10Gbit`; NaN for anything else. */
export function parseBitRate(text: string): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([kmgt])bit(?:\/s)?$/i.exec(text.trim()) ?? [];
  return finite(Math.round(Number(count) * (BIT_UNITS[unit.toLowerCase()] ?? Number.NaN)));
}

export function formatBitRate(bitsPerSecond: number): string {
  const [size, unit] = bitsPerSecond >= 1e9 ? [1e9, 'Gbit/s'] : [1e6, 'Mbit/s'];
  return `${Number((bitsPerSecond / size).toFixed(2))} ${unit}`;
}

export const formatRate = (bytesPerSecond: number): string => `${Number((bytesPerSecond / MIB).toFixed(1))} MiB/s`;
