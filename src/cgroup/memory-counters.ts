import { system } from '../kernel/addon.js';
import { HeldFile } from '../kernel/held-file.js';
import type { MemoryUse } from '../model/memory.js';
import type { Hierarchy } from '../model/topology.js';
import { parseCount, parseKeyed, parseLimit } from './formats.js';
import { fileOf, readFile } from './tree.js';

const FILES = {
  1: { usage: 'memory.usage_in_bytes', limits: ['memory.limit_in_bytes'] },
  2: { usage: 'memory.current', limits: ['memory.max', 'memory.high'] },
} as const;
const KEYS = {
  1: { prefix: 'total_', anon: 'rss', dirty: ['dirty', 'writeback'] },
  2: { prefix: '', anon: 'anon', dirty: ['file_dirty', 'file_writeback'] },
} as const;

export interface MemoryReading extends MemoryUse {
  anonBytes: number;
  /** Running totals. v1 has no refaults before Linux 6.2, only pages that came in without a minor fault. */
  refaultedBytes: number | undefined;
  pagedInBytes: number | undefined;
}

/** Also for /proc/vmstat. The counter was split by kind in Linux 5.9. */
export function parseRefaultedBytes(text: string | undefined, prefix = ''): number | undefined {
  const pages = parseKeyed(text, `${prefix}workingset_refault_file`) ?? parseKeyed(text, `${prefix}workingset_refault`);
  return pages === undefined ? undefined : pages * system().pageSize();
}

function parseReading(version: 1 | 2, usedBytes: number, stat: string): MemoryReading | undefined {
  const { prefix, anon, dirty } = KEYS[version];
  const read = (key: string): number | undefined => parseKeyed(stat, prefix + key);
  const [activeCacheBytes, inactiveBytes, anonBytes] = ['active_file', 'inactive_file', anon].map(read);
  if (activeCacheBytes === undefined || inactiveBytes === undefined || anonBytes === undefined) return undefined;
  const cacheBytes = activeCacheBytes + inactiveBytes + (read('slab_reclaimable') ?? 0);
  const [pagesIn, faults = 0, majorFaults = 0] = ['pgpgin', 'pgfault', 'pgmajfault'].map(read);
  return {
    heapBytes: Math.max(0, usedBytes - cacheBytes),
    cacheBytes,
    activeCacheBytes,
    dirtyBytes: dirty.reduce((sum, key) => sum + (read(key) ?? 0), 0),
    anonBytes,
    refaultedBytes: parseRefaultedBytes(stat, prefix),
    pagedInBytes: pagesIn === undefined ? undefined : (pagesIn - faults + majorFaults) * system().pageSize(),
  };
}

/** Infinite where there is none. */
function lowestOf(limits: (string | undefined)[]): number {
  return Math.min(...limits.map((text) => parseLimit(text) ?? Number.POSITIVE_INFINITY));
}

/** A cgroup's memory, from held descriptors. */
export class MemoryCounters {
  private readonly usage: HeldFile;
  private readonly stat: HeldFile;
  private readonly limits: HeldFile[];

  constructor(
    private readonly memory: Hierarchy,
    path: string,
  ) {
    this.usage = new HeldFile(fileOf(memory, path, FILES[memory.version].usage));
    this.stat = new HeldFile(fileOf(memory, path, 'memory.stat'));
    this.limits = FILES[memory.version].limits.map((file) => new HeldFile(fileOf(memory, path, file)));
  }

  read(): MemoryReading | undefined {
    // The two files are not one snapshot, and cache that comes or goes between them must not pass for heap.
    const before = parseCount(this.usage.read());
    const stat = this.stat.read();
    const after = parseCount(this.usage.read());
    if (before === undefined || stat === undefined || after === undefined) return undefined;
    return parseReading(this.memory.version, Math.min(before, after), stat);
  }

  readLimitBytes(): number {
    return lowestOf(this.limits.map((file) => file.read()));
  }

  close(): void {
    for (const file of [this.usage, this.stat, ...this.limits]) file.close();
  }
}

export function readMemory(memory: Hierarchy, path: string): MemoryReading | undefined {
  const counters = new MemoryCounters(memory, path);
  const reading = counters.read();
  counters.close();
  return reading;
}

export function usageFileOf({ version }: Hierarchy): string {
  return FILES[version].usage;
}

export function readUsedBytes(memory: Hierarchy, path: string): number | undefined {
  return parseCount(readFile(memory, path, usageFileOf(memory)));
}

export function readLimitBytes(memory: Hierarchy, path: string): number {
  return lowestOf(FILES[memory.version].limits.map((file) => readFile(memory, path, file)));
}
