import { readdirSync, readFileSync, statSync } from 'node:fs';
import { codeOf, unlessGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';

// Reading a cgroup tree, any part of which can vanish at any moment.

/** Paths are normal already, and `join` would cost as much as the read. */
const below = (path: string, name: string): string => (path === '/' ? `/${name}` : `${path}/${name}`);

export function fileOf({ mountPoint }: Hierarchy, path: string, file = ''): string {
  return file ? mountPoint + below(path, file) : mountPoint + (path === '/' ? '' : path);
}

export function readFile(hierarchy: Hierarchy, path: string, file: string): string | undefined {
  try {
    return unlessGone(() => readFileSync(fileOf(hierarchy, path, file), 'utf8').trim());
  } catch (error) {
    // A pressure file with PSI off, or `cgroup.procs` of a threaded cgroup.
    if (codeOf(error) === 'ENOTSUP') return undefined;
    throw error;
  }
}

export function inodeOf(hierarchy: Hierarchy, path: string): number | undefined {
  return statSync(fileOf(hierarchy, path), { throwIfNoEntry: false })?.ino;
}

export function childrenOf(hierarchy: Hierarchy, path: string): string[] {
  const entries = unlessGone(() => readdirSync(fileOf(hierarchy, path), { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map((entry) => below(path, entry.name));
}

/** The cgroup and its descendants, parents first. Bounded, because jobs may own the folders. */
export function subtreeOf(hierarchy: Hierarchy, path: string, levels = 8): string[] {
  // A folder with two links has no folders in it, which spares listing its many files.
  const isParent = levels > 0 && statSync(fileOf(hierarchy, path), { throwIfNoEntry: false })?.nlink !== 2;
  const children = isParent ? childrenOf(hierarchy, path) : [];
  return [path, ...children.flatMap((child) => subtreeOf(hierarchy, child, levels - 1))];
}

export function processesIn(hierarchy: Hierarchy, top: string): number[] {
  return subtreeOf(hierarchy, top).flatMap((path) => membersOf(hierarchy, path, 'processes'));
}

/** Ids from another pid namespace read as 0 on v2, and are left out. */
export function membersOf(hierarchy: Hierarchy, path: string, kind: 'processes' | 'threads'): number[] {
  const threadsFile = hierarchy.version === 1 ? 'tasks' : 'cgroup.threads';
  const text = readFile(hierarchy, path, kind === 'processes' ? 'cgroup.procs' : threadsFile) ?? '';
  return text.split('\n').map(Number).filter(Boolean);
}
