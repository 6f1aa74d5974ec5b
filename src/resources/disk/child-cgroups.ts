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
import { codeOf, isGone, unlessGone } from '../../model/errors.js';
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

/** One write of the journal does for all. A child whose parent has gone is left out. */
export async function makeChildren(
  tree: Hierarchy,
  journal: Journal<ChildCgroupJournal>,
  controller: ChildCgroup['controller'],
  paths: readonly string[],
): Promise<void> {
  const children = paths.map((path) => ({ controller, path }));
  await journal.update(({ childCgroups }) => ({
    childCgroups: [...childCgroups, ...children.filter((child) => !childCgroups.some((one) => isSame(one, child)))],
  }));
  for (const path of paths) {
    await mkdir(fileOf(tree, path)).catch((error: unknown) => {
      if (codeOf(error) !== 'EEXIST' && !isGone(error)) throw error;
    });
  }
}

/** Only from its parent, which also keeps a reused pid out. */
export async function moveToChild(tree: Hierarchy, path: string, pids: readonly number[]): Promise<void> {
  for (const pid of pids) if (cgroupOf(pid, tree) === dirname(path)) await move(tree, path, pid);
}

function liftQuota({ cpu }: Hierarchies, { controller, path }: ChildCgroup): void {
  if (controller === 'cpu')
    unlessGone(() => writeFileSync(fileOf(cpu, path, 'cpu.cfs_quota_us'), '-1', { flag: 'r+' }));
}

/** Returns whether it has gone. The kernel does not move a process that is exiting, so that one is given the CPU to. */
async function tryToRemove(hierarchies: Hierarchies, { controller, path }: ChildCgroup): Promise<boolean> {
  const tree = hierarchies[controller];
  if (!tree) return true;
  liftQuota(hierarchies, { controller, path });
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
  const unwanted = journal.contents.childCgroups.filter(
    (one) => one.controller === controller && !kept.includes(one.path),
  );
  for (const child of unwanted) liftQuota(hierarchies, child);
  const gone: ChildCgroup[] = [];
  for (const child of unwanted) if (await tryToRemove(hierarchies, child)) gone.push(child);
  if (gone.length > 0)
    await journal.update(({ childCgroups }) => ({ childCgroups: childCgroups.filter((one) => !gone.includes(one)) }));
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
