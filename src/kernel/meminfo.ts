// Parsers for the machine's memory. docs/internals/memory.md classes each kind.
import { type DroppableAnon, droppableAnonOf } from '../model/memory-kinds.js';

export interface Meminfo extends DroppableAnon {
  totalBytes: number;
  availableBytes: number;
  freeBytes: number;
  activeCacheBytes: number;
  /** The hugetlb pools, which only their own users can have. */
  hugePageBytes: number;
  swapBytes: number;
  slabReclaimableBytes: number;
  /** Slab that no shrinker frees, page tables, stacks, and the per-CPU and vmalloc areas. */
  kernelUnreclaimableBytes: number;
}

/** As the kernel reckons MemAvailable: of the cache and of the slab, up to half is not to be had. */
function estimateAvailable(freeBytes: number, reclaimableBytes: number[], reservedBytes: number): number {
  const spare = reclaimableBytes.reduce((total, bytes) => total + bytes - Math.min(bytes / 2, reservedBytes), 0);
  return Math.max(0, freeBytes - reservedBytes + spare);
}

/** `reservedBytes`, what kswapd keeps free, counts only where there is no MemAvailable, as before Linux 3.14. */
export function parseMeminfo(text = '', reservedBytes = 0): Meminfo | undefined {
  const values = new Map<string | undefined, number>();
  for (const [, key, count, unit] of text.matchAll(/^(\S+): +(\d{1,20})( kB)?$/gm))
    values.set(key, Number(count) * (unit ? 1024 : 1));
  const sum = (...keys: string[]): number => keys.reduce((total, key) => total + (values.get(key) ?? 0), 0);
  if (!sum('MemTotal') || !values.has('MemFree')) return undefined;
  if (!values.has('MemAvailable') && !values.has('Inactive(file)')) return undefined;
  return {
    totalBytes: sum('MemTotal'),
    availableBytes:
      values.get('MemAvailable') ??
      estimateAvailable(sum('MemFree'), [sum('Active(file)', 'Inactive(file)'), sum('SReclaimable')], reservedBytes),
    freeBytes: sum('MemFree'),
    activeCacheBytes: sum('Active(file)'),
    // Before Linux 4.16, only the pool of the default size is shown.
    hugePageBytes: values.get('Hugetlb') ?? sum('HugePages_Total') * sum('Hugepagesize'),
    swapBytes: sum('SwapTotal'),
    slabReclaimableBytes: sum('SReclaimable'),
    kernelUnreclaimableBytes: sum('SUnreclaim', 'PageTables', 'SecPageTables', 'KernelStack', 'Percpu', 'VmallocUsed'),
    ...droppableAnonOf({
      anonBytes: sum('AnonPages'),
      fileBytes: sum('Cached', 'Buffers'),
      sharedBytes: sum('Shmem'),
      anonLruBytes: sum('Active(anon)', 'Inactive(anon)'),
      fileLruBytes: sum('Active(file)', 'Inactive(file)'),
      unevictableBytes: sum('Unevictable'),
    }),
  };
}

export interface Zones {
  /** What kswapd keeps free. On a full node, MemFree is about this much. */
  reservedPages: number;
  /** Free pages on the per-CPU lists, which MemFree leaves out, and which the kernel drains before it kills. */
  perCpuPages: number;
}

export function parseZoneinfo(text: string): Zones {
  const zones = { reservedPages: 0, perCpuPages: 0 };
  for (const zone of text.split(/^Node /m)) {
    const field = (name: string): number => Number(new RegExp(`^ +${name} +(\\d{1,20})$`, 'm').exec(zone)?.[1] ?? 0);
    const protections = /protection: \((\d{1,20}(?:, \d{1,20}){0,9})\)/.exec(zone)?.[1]?.split(',').map(Number) ?? [];
    zones.reservedPages += Math.min(field('managed'), field('high') + Math.max(0, ...protections));
    for (const [, count] of zone.matchAll(/^ +count: +(\d{1,20})$/gm)) zones.perCpuPages += Number(count);
  }
  return zones;
}

/** ZFS keeps its cache outside the page cache, and shrinks it to `c_min` under pressure. */
export function parseShrinkableArcBytes(text: string): number {
  const field = (name: string): number => Number(new RegExp(`^${name} +\\d+ +(\\d{1,20})$`, 'm').exec(text)?.[1] ?? 0);
  return Math.max(0, field('size') - field('c_min'));
}
