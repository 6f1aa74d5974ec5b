import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, unlessGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';

// Reading a cgroup tree, any part of which can vanish at any moment.

export function fileOf(hierarchy: Hierarchy, path: string, file = ''): string {
  return join(hierarchy.mountPoint, path, file);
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
  return entries.filter((entry) => entry.isDirectory()).map((entry) => join(path, entry.name));
}

/** The cgroup and its descendants, parents first. Bounded, because jobs may own the folders. */
export function subtreeOf(hierarchy: Hierarchy, path: string, levels = 8): string[] {
  const below = levels > 0 ? childrenOf(hierarchy, path) : [];
  return [path, ...below.flatMap((child) => subtreeOf(hierarchy, child, levels - 1))];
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
