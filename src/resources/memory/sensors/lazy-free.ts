// A page that was given up with MADV_FREE and then written again stays on the file list until reclaim finds it dirty.
// Every counter takes it for cache. Only its process's page tables tell, and smaps_rollup walks those.
import { readFile } from 'node:fs/promises';
import { readMemory } from '../../../cgroup/controllers/memory-stat.js';
import { childrenOf, isContainer, membersOf, processesIn } from '../../../cgroup/tree.js';
import { isGone } from '../../../model/errors.js';
import type { Hierarchy } from '../../../model/topology.js';
import { MIB } from '../../../model/units.js';
import type { LazyFreeScan } from '../model.js';

// Less than this is within the error of the counters.
export const LEAST_LAZY_FREE_BYTES = 16 * MIB;

export const NO_LAZY_FREE: LazyFreeScan = { lazyFreeBytes: 0, reusedBytes: 0, reusedIn: new Map() };

const lazyFreeIn = (memory: Hierarchy, path: string): number | undefined => readMemory(memory, path)?.lazyFreeBytes;

/** Infinite if a process may not be read: what is not known to be in use must cost no container. */
async function readStillFreeBytes(pids: number[]): Promise<number> {
  let bytes = 0;
  for (const pid of pids) {
    const text = await readFile(`/proc/${pid}/smaps_rollup`, 'utf8').catch((error) => (isGone(error) ? '' : undefined));
    if (text === undefined) return Number.POSITIVE_INFINITY;
    bytes += Number(/^LazyFree: +(\d{1,15}) kB$/m.exec(text)?.[1] ?? 0) * 1024;
  }
  return bytes;
}

/** Visits only the cgroups that have such pages, and adds each one's own to `scan`. Returns those of the subtree. */
async function visit(memory: Hierarchy, path: string, scan: LazyFreeScan): Promise<number> {
  const beforeBytes = lazyFreeIn(memory, path);
  // The root of v2 has no counters.
  if (path !== '/' && (beforeBytes ?? 0) < LEAST_LAZY_FREE_BYTES) return beforeBytes ?? 0;
  // A job may nest cgroups without end.
  const isWhole = isContainer(path);
  let belowBytes = 0;
  for (const child of isWhole ? [] : childrenOf(memory, path)) belowBytes += await visit(memory, child, scan);
  const pids = isWhole ? processesIn(memory, path) : membersOf(memory, path, 'processes');
  if (beforeBytes === undefined || beforeBytes - belowBytes < LEAST_LAZY_FREE_BYTES) return beforeBytes ?? 0;
  const stillFreeBytes = pids.length > 0 ? await readStillFreeBytes(pids) : Number.POSITIVE_INFINITY;
  const ownBytes = Math.max(0, Math.min(beforeBytes, lazyFreeIn(memory, path) ?? 0) - belowBytes);
  scan.lazyFreeBytes += ownBytes;
  const reusedBytes = Math.max(0, ownBytes - stillFreeBytes);
  scan.reusedBytes += reusedBytes;
  if (isWhole) scan.reusedIn.set(path, reusedBytes);
  return beforeBytes;
}

/** Asynchronous, because each read waits for a lock that its process may hold. */
export async function scanLazyFree(memory: Hierarchy, top: string): Promise<LazyFreeScan> {
  const scan = { ...NO_LAZY_FREE, reusedIn: new Map() };
  await visit(memory, top, scan);
  return scan;
}
