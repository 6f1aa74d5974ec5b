import { inodeOf } from '../cgroup/tree.js';
import type { Journal } from '../model/journal.js';
import type { Cgroup, Hierarchies, Hierarchy } from '../model/topology.js';
import type { Originals } from './control-messages.js';

/** Adds entries or replaces them, and drops those whose cgroup has gone. */
export function merged<Entry extends Cgroup>(hierarchy: Hierarchy | undefined, old: Entry[], fresh?: Entry[]): Entry[] {
  if (!fresh || !hierarchy) return old;
  const stays = ({ path, inode }: Entry): boolean =>
    !fresh.some((one) => one.inode === inode) && inodeOf(hierarchy, path) === inode;
  return [...old.filter(stays), ...fresh];
}

export function journalOriginals(journal: Journal, hierarchies: Hierarchies, originals: Originals): Promise<void> {
  return journal.update(({ cgroups, memory, disks }) => ({
    cgroups: merged(hierarchies.cpu, cgroups, originals.cgroups),
    memory: merged(hierarchies.memory, memory, originals.memory),
    disks: merged(hierarchies.blkio, disks, originals.disks),
  }));
}
