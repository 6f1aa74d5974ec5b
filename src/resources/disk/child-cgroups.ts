// On v1, a process that shares its cgroup is limited in a child of that cgroup, where its owner's limits still hold.

import { writeFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { cgroupOf } from '../../cgroup/membership.js';
import { move, removeIfEmpty } from '../../cgroup/moves.js';
import { fileOf, isDaemonsChild, membersOf } from '../../cgroup/tree.js';
import { CgroupPath, type JournalSection } from '../../journal/section.js';
import { codeOf, unlessGone } from '../../model/errors.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';

const MOST_PASSES = 20;

export interface ChildCgroup {
  controller: 'cpu' | 'blkio';
  path: string;
}

export interface ChildCgroupJournal {
  childCgroups: ChildCgroup[];
}

const isSame = (a: ChildCgroup, b: ChildCgroup): boolean => a.controller === b.controller && a.path === b.path;

export async function makeChild(
  tree: Hierarchy,
  journal: Journal<ChildCgroupJournal>,
  child: ChildCgroup,
): Promise<void> {
  await journal.update(({ childCgroups }) => ({
    childCgroups: childCgroups.some((one) => isSame(one, child)) ? childCgroups : [...childCgroups, child],
  }));
  await mkdir(fileOf(tree, child.path)).catch((error: unknown) => {
    if (codeOf(error) !== 'EEXIST') throw error;
  });
}

/** Only from its parent, which also keeps a reused pid out. */
export async function moveToChild(tree: Hierarchy, path: string, pids: readonly number[]): Promise<void> {
  for (const pid of pids) if (cgroupOf(pid, tree) === dirname(path)) await move(tree, path, pid);
}

/** Returns whether it has gone. The kernel does not move a process that is exiting, so that one is given the CPU to. */
async function tryToRemove(hierarchies: Hierarchies, { controller, path }: ChildCgroup): Promise<boolean> {
  const tree = hierarchies[controller];
  if (!tree) return true;
  if (controller === 'cpu')
    unlessGone(() => writeFileSync(fileOf(tree, path, 'cpu.cfs_quota_us'), '-1', { flag: 'r+' }));
  for (const pid of membersOf(tree, path, 'processes'))
    if (cgroupOf(pid, tree) === path) await move(tree, dirname(path), pid);
  return removeIfEmpty(tree, path);
}

async function removeChild(hierarchies: Hierarchies, child: ChildCgroup): Promise<void> {
  for (let pass = 0; !(await tryToRemove(hierarchies, child)); pass++) {
    if (pass === MOST_PASSES) throw new Error(`${child.path} still holds processes`);
    await sleep(10 * pass);
  }
}

/** Removes those of one controller, but for `kept`. One that is still in use waits for the next call. */
export async function keepChildren(
  hierarchies: Hierarchies,
  journal: Journal<ChildCgroupJournal>,
  controller: ChildCgroup['controller'],
  kept: readonly string[],
): Promise<void> {
  for (const child of journal.contents.childCgroups) {
    if (child.controller !== controller || kept.includes(child.path)) continue;
    if (!(await tryToRemove(hierarchies, child))) continue;
    await journal.update(({ childCgroups }) => ({ childCgroups: childCgroups.filter((one) => !isSame(one, child)) }));
  }
}

const Child = v.object({ controller: v.picklist(['cpu', 'blkio']), path: v.pipe(CgroupPath, v.check(isDaemonsChild)) });

export const CHILD_CGROUP_SECTION: JournalSection<ChildCgroupJournal> = {
  schema: { childCgroups: v.optional(v.array(Child), []) },
  empty: { childCgroups: [] },

  async undo(restore) {
    const done = await restore.each(restore.contents.childCgroups, async (child) => {
      await removeChild(restore.hierarchies, child);
      return `the processes of ${child.path}`;
    });
    await restore.forget(({ childCgroups }) => ({ childCgroups: childCgroups.filter((one) => !done.includes(one)) }));
  },

  async lift(restore) {
    await restore.each(restore.contents.childCgroups, (child) => removeChild(restore.hierarchies, child));
  },
};
