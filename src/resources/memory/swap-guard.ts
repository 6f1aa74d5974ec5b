import { readFileSync } from 'node:fs';
import { parseCount } from '../../cgroup/formats.js';
import { OpenCgroup } from '../../cgroup/open-cgroup.js';
import { inodeOf, readFile, subtreeOf } from '../../cgroup/tree.js';
import { parseMeminfo } from '../../kernel/meminfo.js';
import { unlessGone } from '../../model/errors.js';
import type { Hierarchy } from '../../model/topology.js';
import type { SwapOriginal } from './model.js';

// Every way to take a cgroup's cache may swap too, and a JVM whose heap is in swap stalls in each collection.
// With a 0 in these, the kernel's reclaim for a cgroup takes cache alone. v2's covers the subtree.
const FILES = { 1: 'memory.swappiness', 2: 'memory.swap.max' } as const;

/** The cgroups that may swap now. None on a host without swap. */
export function readSwapOriginals(memory: Hierarchy, top: string): SwapOriginal[] {
  if (!parseMeminfo(readFileSync('/proc/meminfo', 'utf8'))?.swapBytes) return [];
  const paths = memory.version === 1 ? subtreeOf(memory, top) : [top];
  const originals = paths.flatMap((path) => {
    const inode = inodeOf(memory, path);
    const value = readFile(memory, path, FILES[memory.version]);
    return inode === undefined || value === undefined || parseCount(value) === 0 ? [] : { path, inode, value };
  });
  // Otherwise the NodeManager sets each container's, and a 0 may be its own.
  const isInherited = paths.length > 1 && originals.length === paths.length;
  return originals.map((one) => (isInherited && one.path === top ? { ...one, isInherited } : one));
}

/** Returns whether it wrote. A value that is not the expected one is someone else's, and stays. */
function replace(memory: Hierarchy, cgroup: SwapOriginal, expected: string, value: string): boolean {
  const directory = OpenCgroup.open(memory, cgroup);
  const file = FILES[memory.version];
  try {
    const isExpected = unlessGone(() => directory?.read(file)) === expected;
    if (isExpected) unlessGone(() => directory?.write(file, value));
    return isExpected;
  } finally {
    directory?.close();
  }
}

export function barSwap(memory: Hierarchy, originals: readonly SwapOriginal[]): void {
  for (const original of originals) replace(memory, original, original.value, '0');
}

/** Returns whether it wrote. */
export function restoreSwap(memory: Hierarchy, originals: readonly SwapOriginal[]): boolean {
  const heirs = originals
    .filter(({ path, inode, isInherited }) => isInherited && inodeOf(memory, path) === inode)
    .flatMap(({ path, value }) =>
      subtreeOf(memory, path).map((one) => ({ path: one, inode: inodeOf(memory, one) ?? 0, value })),
    );
  return [...originals, ...heirs].filter((original) => replace(memory, original, '0', original.value)).length > 0;
}
