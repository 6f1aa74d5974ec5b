import { readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, unlessGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';

// Reading a cgroup tree, any part of which can vanish at any moment.

const MOST_DIRS = 16_384;
// cgroupfs takes names of any length. Even at three bytes for each, this many leave room for a file's name.
const MOST_PATH_CHARACTERS = 1024;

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

export const isTooLong = (path: string): boolean => path.length > MOST_PATH_CHARACTERS;

export function dirsIn(hierarchy: Hierarchy, path: string): string[] {
  const entries = unlessGone(() => readdirSync(fileOf(hierarchy, path), { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map((entry) => below(path, entry.name));
}

/** Those that a path can reach. */
export function childrenOf(hierarchy: Hierarchy, path: string): string[] {
  return dirsIn(hierarchy, path).filter((child) => !isTooLong(child));
}

/** How far the daemon looks beneath a container, whose job may own the directories. nesting.ts sees to the rest. */
export const SIGHT = { levels: 7, directories: 256 };

export const isContainer = (path: string): boolean => path.startsWith('container_', path.lastIndexOf('/') + 1);

/** The daemon makes such a cgroup inside a process's own, to limit that process there for a time. */
export const DAEMONS_CHILDREN = ['cotenant-writer', 'cotenant-NodeManager', 'cotenant-DataNode'] as const;

export const isDaemonsChild = (path: string): boolean => DAEMONS_CHILDREN.some((name) => path.endsWith(`/${name}`));

/** The cgroup that a process would be in without the daemon's. */
export const homeOf = (path: string): string => (isDaemonsChild(path) ? dirname(path) : path);

/** Whether another user could make or rename things in the directory. */
export const isOpenToOthers = ({ uid, mode }: Stats): boolean =>
  (uid !== 0 && uid !== process.geteuid?.()) || (mode & 0o022) !== 0;

/** A directory with two links has no directories in it, which spares listing its many files. */
export const isLeaf = (hierarchy: Hierarchy, path: string): boolean =>
  statSync(fileOf(hierarchy, path), { throwIfNoEntry: false })?.nlink === 2;

/** The cgroup and its descendants, parents first. */
export function subtreeOf(
  hierarchy: Hierarchy,
  top: string,
  levels = SIGHT.levels + 1,
  isSkipped?: (path: string) => boolean,
): string[] {
  const paths: string[] = [];
  const visit = (path: string, levelsLeft: number, end: number): void => {
    const ownEnd = isContainer(path) ? Math.min(end, paths.length + 1 + SIGHT.directories) : end;
    paths.push(path);
    if (levelsLeft === 0 || isLeaf(hierarchy, path)) return;
    for (const child of childrenOf(hierarchy, path))
      if (paths.length < ownEnd && !isSkipped?.(child)) visit(child, levelsLeft - 1, ownEnd);
  };
  visit(top, levels, MOST_DIRS);
  return paths;
}

export function processesIn(hierarchy: Hierarchy, top: string): number[] {
  return subtreeOf(hierarchy, top).flatMap((path) => membersOf(hierarchy, path, 'processes'));
}

/** In the cgroup or beneath it. Most are in the cgroup itself, which spares a walk of its subtree. */
export const isPopulated = (hierarchy: Hierarchy, path: string): boolean =>
  membersOf(hierarchy, path, 'processes').length > 0 || processesIn(hierarchy, path).length > 0;

// The NodeManager makes a container's cgroup just before it starts the launcher, which joins it at once.
const LAUNCH_MS = 10_000;

/** Whether a container's cgroup is empty, and too old to be waiting for its first process. */
export function isAbandoned(hierarchy: Hierarchy, path: string): boolean {
  if (isPopulated(hierarchy, path)) return false;
  const madeAtMs = statSync(fileOf(hierarchy, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return Math.abs(Date.now() - madeAtMs) >= LAUNCH_MS;
}

/** Ids from another pid namespace read as 0 on v2, and are left out. */
export function membersOf(hierarchy: Hierarchy, path: string, kind: 'processes' | 'threads'): number[] {
  const threadsFile = hierarchy.version === 1 ? 'tasks' : 'cgroup.threads';
  const text = readFile(hierarchy, path, kind === 'processes' ? 'cgroup.procs' : threadsFile) ?? '';
  return text.split('\n').map(Number).filter(Boolean);
}
