export const MIB = 2 ** 20;

const BYTE_UNITS: Record<string, number> = {
  '': 1,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

/** Bytes in a size such as `128Gi` or `1.5G`; NaN for anything else. */
export function parseBytes(size: string | number): number {
  const match = /^(\d+(?:\.\d+)?) ?([kKMGT]i?)?$/.exec(String(size).trim());
  return match ? Math.floor(Number(match[1]) * (BYTE_UNITS[match[2] ?? ''] ?? Number.NaN)) : Number.NaN;
}

/** The fraction that a text such as `5%` stands for; NaN for anything else. */
export function parsePercent(text: string): number {
  return Number(/^(\d+(?:\.\d+)?) ?%$/.exec(text.trim())?.[1]) / 100;
}

export function formatCores(cores: number): string {
  return `${Number(cores.toFixed(2))} ${cores === 1 ? 'core' : 'cores'}`;
}

export function formatPercent(fraction: number): string {
  return `${Math.round(fraction * 100)}%`;
}

/** CLOCK_MONOTONIC: the same in every thread, and the clock that eBPF reads. */
export function monotonicMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}
