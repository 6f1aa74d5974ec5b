import * as v from 'valibot';
import type { Restore } from '../../journal/restore.js';
import { CGROUP_ENTRIES, type JournalSection, Whole } from '../../journal/section.js';
import type { Hierarchy } from '../../model/topology.js';
import { MemoryFiles } from './files.js';
import type { MemoryOriginals } from './model.js';
import { restoreSwap } from './swap-guard.js';

/** Returns whether it wrote. The daemon only ever lowers a limit, so one that is higher is someone else's. */
function restoreMemory(memory: Hierarchy, { path, inode, limitBytes, swap = [] }: MemoryOriginals): boolean {
  const files = MemoryFiles.open(memory, path, inode);
  if (!files) return false;
  try {
    const none = Number.POSITIVE_INFINITY;
    const isLowered = (files.readLimit() ?? none) < (limitBytes ?? none) && !files.isElastic();
    if (isLowered) files.raiseLimit(limitBytes);
    return restoreSwap(memory, swap) || isLowered;
  } finally {
    files.close();
  }
}

export interface MemoryJournal {
  memory: MemoryOriginals[];
}

function liftLimits(restore: Restore<MemoryJournal>): Promise<MemoryOriginals[]> {
  const { memory } = restore.hierarchies;
  return restore.each(
    restore.contents.memory,
    async (one) => memory && restoreMemory(memory, one) && `the memory limit of ${one.path}`,
  );
}

const Swap = v.array(
  v.object({
    ...CGROUP_ENTRIES,
    value: v.pipe(v.string(), v.regex(/^(max|\d{1,20})$/)),
    isInherited: v.optional(v.boolean()),
  }),
);

export const MEMORY_SECTION: JournalSection<MemoryJournal> = {
  schema: { memory: v.array(v.object({ ...CGROUP_ENTRIES, limitBytes: v.nullable(Whole), swap: v.optional(Swap) })) },
  empty: { memory: [] },

  async undo(restore) {
    const done = await liftLimits(restore);
    await restore.forget(({ memory }) => ({ memory: memory.filter((one) => !done.includes(one)) }));
  },

  async lift(restore) {
    await liftLimits(restore);
  },
};
