import { constants } from 'node:fs';
import { rmdir, writeFile } from 'node:fs/promises';
import { codeOf, isGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';
import { fileOf, subtreeOf } from './tree.js';

// Asynchronous, because these calls wait for an RCU grace period.

export async function move(hierarchy: Hierarchy, path: string, pid: number): Promise<void> {
  try {
    await writeFile(fileOf(hierarchy, path, 'cgroup.procs'), String(pid), { flag: constants.O_WRONLY });
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

/** Returns false if the cgroup is still in use. */
export async function removeIfEmpty(hierarchy: Hierarchy, path: string): Promise<boolean> {
  try {
    await rmdir(fileOf(hierarchy, path));
  } catch (error) {
    if (codeOf(error) === 'EBUSY') return false;
    if (!isGone(error)) throw error;
  }
  return true;
}

/** The same, with all that is beneath it. */
export async function removeTree(hierarchy: Hierarchy, top: string): Promise<boolean> {
  for (const path of subtreeOf(hierarchy, top).toReversed()) if (!(await removeIfEmpty(hierarchy, path))) return false;
  return true;
}
