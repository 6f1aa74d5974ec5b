import { dirname } from 'node:path';
import * as v from 'valibot';
import { childrenOf, inodeOf, isContainer } from '../cgroup/tree.js';
import type { Config } from '../config/schema.js';
import type { Cgroup, Hierarchy } from '../model/topology.js';
import type { Restore } from './restore.js';

/**
 * One kind of change, and its undoing. A section owns its keys of `journal.json`, and a part writes them before it
 * changes anything. A key that a later release adds needs a default in its schema, so that older journals still open.
 */
export interface JournalSection<Contents extends object> {
  readonly schema: { [Key in keyof Contents]: v.GenericSchema<unknown, Contents[Key]> };
  readonly empty: Contents;
  /** A server holds the change. So it outlives a reboot, and is undone only once all on the node has been. */
  readonly isRemote?: true;
  /** Undoes every entry, and forgets those that are done. It never rejects: failures go through `restore.each`. */
  undo(restore: Restore<Contents>): Promise<void>;
  /** For a crash or an upgrade: lifts what must not stand unwatched, and leaves the journal as it is. */
  lift?(restore: Restore<Contents>, config: Config): Promise<void>;
}

export const CgroupPath = v.pipe(
  v.string(),
  v.check((text) => text.startsWith('/') && !text.split('/').includes('..')),
);
export const Whole = v.pipe(v.number(), v.integer(), v.minValue(0));
export const CGROUP_ENTRIES = { path: CgroupPath, inode: Whole };

/** Adds entries or replaces them, and drops those whose cgroup has gone. */
export function merged<Entry extends Cgroup>(hierarchy: Hierarchy | undefined, old: Entry[], fresh?: Entry[]): Entry[] {
  if (!fresh || !hierarchy) return old;
  const listings = new Map<string, Set<string>>();
  // A container's name is never used again, so one list of its parent does for a hundred.
  const isListed = (path: string): boolean => {
    const listing = listings.get(dirname(path)) ?? new Set(childrenOf(hierarchy, dirname(path)));
    listings.set(dirname(path), listing);
    return listing.has(path);
  };
  const replaced = new Set(fresh.flatMap(({ path, inode }) => [path, inode]));
  const stays = ({ path, inode }: Entry): boolean =>
    !replaced.has(path) &&
    !replaced.has(inode) &&
    (isContainer(path) ? isListed(path) : inodeOf(hierarchy, path) === inode);
  return [...old.filter(stays), ...fresh];
}
