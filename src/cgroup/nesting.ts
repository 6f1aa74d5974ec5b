import { randomBytes } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { mkdir, open, readdir, readFile, rmdir } from 'node:fs/promises';
import { codeOf, isGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';
import { move } from './moves.js';
import { childrenOf, fileOf, isLeaf, SIGHT, subtreeOf } from './tree.js';

// A job could hide from a kill, or on v1 block YARN's quota with one of its own, where a path does not reach.

const MOST_MOVES = 4096;
const STRAYS = 'container_strays';

const depthOf = (path: string): number => path.split('/').length;

/** A name that is not UTF-8 is read as another. */
const isMisread = (hierarchy: Hierarchy, path: string): boolean =>
  path.includes('\uFFFD') && !existsSync(fileOf(hierarchy, path));

function isOutOfSight(hierarchy: Hierarchy, child: string): boolean {
  if (isLeaf(hierarchy, child)) return false;
  const paths = subtreeOf(hierarchy, child, SIGHT.levels + 1);
  return (
    paths.length > SIGHT.folders ||
    paths.some((path) => isMisread(hierarchy, path) || depthOf(path) - depthOf(child) > SIGHT.levels)
  );
}

/** Empties and removes the folders in this one that are `chosen`, by descriptor and by bytes. */
async function drain(
  folder: string | Buffer,
  moveOut: (pid: number) => Promise<void>,
  isChosen: (name: Buffer) => boolean = () => true,
): Promise<void> {
  const handle = await open(folder, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const here = `/proc/self/fd/${handle.fd}/`;
    for (const name of await readdir(here, { encoding: 'buffer' })) {
      const child = Buffer.concat([Buffer.from(here), name]);
      const procs = Buffer.concat([child, Buffer.from('/cgroup.procs')]);
      if (!existsSync(procs) || !isChosen(name)) continue;
      await drain(child, moveOut);
      for (let moves = 0; moves < MOST_MOVES; moves++) {
        // Read before each move, since a pid may be reused. A threaded cgroup has no such list, and hides nothing.
        const pid = Number.parseInt(await readFile(procs, 'utf8').catch(() => ''), 10);
        if (!pid) break;
        await moveOut(pid);
      }
      // One that is filled again is found again.
      await rmdir(child).catch(() => {});
    }
  } finally {
    await handle.close();
  }
}

async function flatten(hierarchy: Hierarchy, path: string): Promise<void> {
  const spare = `flat-${randomBytes(4).toString('hex')}`;
  const moveOut = (pid: number): Promise<void> =>
    move(hierarchy, path, pid).catch(async (error: unknown) => {
      // On v2, a cgroup that hands controllers down can hold no process.
      if (codeOf(error) !== 'EBUSY') throw error;
      await mkdir(fileOf(hierarchy, path, spare), { recursive: true });
      await move(hierarchy, `${path}/${spare}`, pid);
    });
  await drain(fileOf(hierarchy, path), moveOut, (name) => String(name) !== spare);
}

/** Brings what is out of sight up into its container. Returns the cgroups beneath which it did so. */
export async function flattenNesting(hierarchy: Hierarchy, yarnPath: string): Promise<string[]> {
  const children = childrenOf(hierarchy, yarnPath);
  const misread = children.filter((child) => isMisread(hierarchy, child));
  const deep = children.filter((child) => !misread.includes(child) && isOutOfSight(hierarchy, child));
  const failures: unknown[] = [];
  const attempt = (action: Promise<void>): Promise<unknown> =>
    action.catch((error) => isGone(error) || failures.push(error));
  for (const child of deep) await attempt(flatten(hierarchy, child));
  if (misread.length > 0) {
    const moveOut = async (pid: number): Promise<void> => {
      await mkdir(fileOf(hierarchy, yarnPath, STRAYS), { recursive: true });
      await move(hierarchy, `${yarnPath}/${STRAYS}`, pid);
    };
    await attempt(drain(fileOf(hierarchy, yarnPath), moveOut, (name) => misread.includes(`${yarnPath}/${name}`)));
  }
  if (failures.length > 0) throw failures[0];
  return misread.length > 0 ? [...deep, yarnPath] : deep;
}
