// io.cost ranks cgroups by weight. So do bfq and cfq, under which the idle class ranks only the threads of one cgroup.

import * as v from 'valibot';
import { parseCount } from '../../../cgroup/formats.js';
import { OpenCgroup } from '../../../cgroup/open-cgroup.js';
import { inodeOf, readFile } from '../../../cgroup/tree.js';
import { CGROUP_ENTRIES, type JournalSection, merged, Whole } from '../../../journal/section.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { Cgroup, Hierarchy } from '../../../model/topology.js';
import { LEAST_WEIGHTS, type WeightFile } from './mechanism.js';

interface Weights extends Cgroup {
  weights: Partial<Record<WeightFile, number>>;
}

export interface WeightJournal {
  ioWeights: Weights[];
}

const FILES = Object.keys(LEAST_WEIGHTS) as WeightFile[];

/** Undefined if the cgroup has no such file. */
export const weightOf = (blkio: Hierarchy, path: string, file: WeightFile): number | undefined =>
  parseCount(/^(?:default )?(\d+)/.exec(readFile(blkio, path, file) ?? '')?.[1]);

function writeWeight(blkio: Hierarchy, cgroup: Cgroup, file: WeightFile, weight: number): boolean {
  const directory = OpenCgroup.open(blkio, cgroup);
  try {
    directory?.write(file, weight);
    return directory !== undefined;
  } finally {
    directory?.close();
  }
}

/** All but `kept`, and only from the least, since any other is its owner's. Returns whether it wrote any. */
function restoreWeights(blkio: Hierarchy, original: Weights, kept: readonly WeightFile[] = []): boolean {
  const restore = (file: WeightFile): boolean => {
    const weight = original.weights[file];
    const isLowered =
      weight !== undefined && !kept.includes(file) && weightOf(blkio, original.path, file) === LEAST_WEIGHTS[file];
    return isLowered && writeWeight(blkio, original, file, weight);
  };
  return FILES.map(restore).includes(true);
}

/** Has YARN's cgroup at the least weight in `files`, and puts every other back. */
export async function keepWeights(
  blkio: Hierarchy,
  journal: Journal<WeightJournal>,
  path: string | undefined,
  files: readonly WeightFile[],
): Promise<void> {
  const inode = path === undefined ? undefined : inodeOf(blkio, path);
  for (const one of journal.contents.ioWeights) restoreWeights(blkio, one, one.inode === inode ? files : []);
  if (path === undefined || inode === undefined) return;
  for (const file of files) {
    const weight = weightOf(blkio, path, file);
    if (weight === undefined || weight === LEAST_WEIGHTS[file]) continue;
    await journal.update(({ ioWeights }) => {
      const weights = { ...ioWeights.find((one) => one.inode === inode)?.weights, [file]: weight };
      return { ioWeights: merged(blkio, ioWeights, [{ path, inode, weights }]) };
    });
    writeWeight(blkio, { path, inode }, file, LEAST_WEIGHTS[file]);
  }
}

export const WEIGHT_SECTION: JournalSection<WeightJournal> = {
  schema: {
    ioWeights: v.optional(v.array(v.object({ ...CGROUP_ENTRIES, weights: v.record(v.picklist(FILES), Whole) })), []),
  },
  empty: { ioWeights: [] },

  async undo(restore) {
    const { blkio } = restore.hierarchies;
    const done = await restore.each(
      restore.contents.ioWeights,
      async (one) => blkio && restoreWeights(blkio, one) && `the I/O weight of ${one.path}`,
    );
    await restore.forget(({ ioWeights }) => ({ ioWeights: ioWeights.filter((one) => !done.includes(one)) }));
  },
};
