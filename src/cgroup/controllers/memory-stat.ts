import { system } from '../../kernel/addon.js';
import type { MemoryUse } from '../../model/cgroup-values.js';
import { droppableAnonOf } from '../../model/memory-kinds.js';
import { type Hierarchy, isWithin } from '../../model/topology.js';
import { parseCount, parseKeyed, parseLimit } from '../formats.js';
import { readFile, subtreeOf } from '../tree.js';

/** `hits` changes when the cgroup meets its limit. */
export const MEMORY_FILES = {
  1: { usage: 'memory.usage_in_bytes', hits: 'memory.failcnt', limits: ['memory.limit_in_bytes'] },
  2: { usage: 'memory.current', hits: 'memory.events', limits: ['memory.max', 'memory.high'] },
} as const;
const KEYS = {
  1: { prefix: 'total_', anon: 'rss', file: 'cache', mapped: 'mapped_file', dirty: ['dirty', 'writeback'] },
  2: { prefix: '', anon: 'anon', file: 'file', mapped: 'file_mapped', dirty: ['file_dirty', 'file_writeback'] },
} as const;

export interface MemoryReading extends MemoryUse {
  usedBytes: number;
  /** What would go with its processes: unlike a file in tmpfs, shared memory that they have mapped. */
  processBytes: number;
  /** Counted as cache. */
  lazyFreeBytes: number;
  /** Running totals. v1 has no refaults before Linux 6.2, only pages that came in without a minor fault. */
  refaultedBytes: number | undefined;
  pagedInBytes: number | undefined;
  /** The minor faults that were taken off that. */
  faultedBytes: number;
}

/** Also for /proc/vmstat. The counter was split by kind in Linux 5.9. */
export function parseRefaultedBytes(text: string | undefined, prefix = ''): number | undefined {
  const pages = parseKeyed(text, `${prefix}workingset_refault_file`) ?? parseKeyed(text, `${prefix}workingset_refault`);
  return pages === undefined ? undefined : pages * system().pageSize();
}

/** Its unreclaimable memory lacks the kernel's own memory, which only the usage shows. */
export function parseReading(
  version: 1 | 2,
  usedBytes: number,
  stat: string | undefined,
  prefix: string = KEYS[version].prefix,
): MemoryReading | undefined {
  const { anon, file, mapped, dirty } = KEYS[version];
  const read = (key: string): number | undefined => parseKeyed(stat, prefix + key);
  const sum = (...keys: string[]): number => keys.reduce((total, key) => total + (read(key) ?? 0), 0);
  const [activeCacheBytes, inactiveBytes, anonBytes] = ['active_file', 'inactive_file', anon].map(read);
  if (activeCacheBytes === undefined || inactiveBytes === undefined || anonBytes === undefined) return undefined;
  const fileLruBytes = activeCacheBytes + inactiveBytes;
  // RHEL 7 has no such key. Its tmpfs is the part of the cache that is on no file list.
  const sharedBytes = read('shmem') ?? Math.max(0, sum(file) - fileLruBytes - sum('unevictable'));
  const { lazyFreeBytes, unmappedBytes } = droppableAnonOf({
    anonBytes,
    fileBytes: read(file) ?? Number.POSITIVE_INFINITY,
    sharedBytes,
    anonLruBytes: sum('active_anon', 'inactive_anon'),
    fileLruBytes,
    unevictableBytes: sum('unevictable'),
  });
  const heldBytes = anonBytes - lazyFreeBytes;
  const pagesIn = read('pgpgin');
  const faultedBytes = (sum('pgfault') - sum('pgmajfault')) * system().pageSize();
  return {
    usedBytes,
    unreclaimableBytes: heldBytes + sharedBytes,
    cacheBytes: fileLruBytes + unmappedBytes + sum('slab_reclaimable'),
    activeCacheBytes,
    dirtyBytes: sum(...dirty) + lazyFreeBytes,
    processBytes: heldBytes + Math.min(sharedBytes, sum(mapped)),
    lazyFreeBytes,
    refaultedBytes: parseRefaultedBytes(stat, prefix),
    pagedInBytes: pagesIn === undefined ? undefined : pagesIn * system().pageSize() - faultedBytes,
    faultedBytes,
  };
}

/** Infinite where there is none. */
export function lowestLimit(limits: (string | undefined)[]): number {
  return Math.min(...limits.map((text) => parseLimit(text) ?? Number.POSITIVE_INFINITY));
}

export function readUsedBytes(memory: Hierarchy, path: string): number | undefined {
  return parseCount(readFile(memory, path, MEMORY_FILES[memory.version].usage));
}

export function readMemory(memory: Hierarchy, path: string): MemoryReading | undefined {
  const usedBytes = readUsedBytes(memory, path);
  return usedBytes === undefined
    ? undefined
    : parseReading(memory.version, usedBytes, readFile(memory, path, 'memory.stat'));
}

export function readLimitBytes(memory: Hierarchy, path: string): number {
  return lowestLimit(MEMORY_FILES[memory.version].limits.map((file) => readFile(memory, path, file)));
}

/**
 * On recent kernels a cgroup whose statistics are due to be gathered stops telling its parents of further changes,
 * so their memory.stat can stand still for 2 s. Reading it sets them going again. Returns the unreclaimable memory that the subtree
 * shows, which lacks what removed cgroups left behind.
 */
export function refreshStats(memory: Hierarchy, top: string): number {
  const paths = subtreeOf(memory, top);
  const sizes = paths.map((path, index) => {
    const stat = readFile(memory, path, 'memory.stat');
    // v1 has figures for each cgroup alone. v2 has none, but keeps its processes in the leaves.
    const counts = memory.version === 1 || !isWithin(paths[index + 1] ?? '/', path);
    return counts ? (parseReading(memory.version, 0, stat, '')?.unreclaimableBytes ?? 0) : 0;
  });
  return sizes.reduce((sum, bytes) => sum + bytes, 0);
}
