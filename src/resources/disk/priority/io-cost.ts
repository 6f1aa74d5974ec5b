// v2's work-conserving controller, which needs no scheduler and covers writeback.

import { writeFile } from 'node:fs/promises';
import * as v from 'valibot';
import { parseCount } from '../../../cgroup/formats.js';
import { OpenCgroup } from '../../../cgroup/open-cgroup.js';
import { fileOf, inodeOf, readFile } from '../../../cgroup/tree.js';
import { CGROUP_ENTRIES, type JournalSection, Whole } from '../../../journal/section.js';
import { isGone } from '../../../model/errors.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { Cgroup, Hierarchy } from '../../../model/topology.js';

const QOS = 'io.cost.qos';
const LEAST_WEIGHT = 1;

export interface IoCostJournal {
  /** The devices on which the daemon turned it on. */
  ioCost: string[];
  ioWeight: (Cgroup & { weight: number }) | null;
}

/** The devices on which it is on. Undefined where the kernel, or this view of the cgroups, does not have it. */
export function readIoCost(blkio: Hierarchy | undefined): string[] | undefined {
  const text = blkio?.version === 2 ? readFile(blkio, '/', QOS) : undefined;
  return text === undefined ? undefined : (text.match(/^\d+:\d+(?= enable=1)/gm) ?? []);
}

/** It waits for the device's queue to empty. One that has gone needs nothing. */
async function switchIoCost(blkio: Hierarchy, id: string, isOn: boolean): Promise<void> {
  await writeFile(fileOf(blkio, '/', QOS), `${id} enable=${Number(isOn)}`, { flag: 'r+' }).catch((error: unknown) => {
    if (!isGone(error)) throw error;
  });
}

/** Turns it on for `wanted`, and off again where the daemon had turned it on for others. */
export async function keepIoCost(blkio: Hierarchy, journal: Journal<IoCostJournal>, wanted: string[]): Promise<void> {
  for (const id of journal.contents.ioCost.filter((one) => !wanted.includes(one))) {
    await switchIoCost(blkio, id, false);
    await journal.update(({ ioCost }) => ({ ioCost: ioCost.filter((one) => one !== id) }));
  }
  for (const id of wanted.filter((one) => !readIoCost(blkio)?.includes(one))) {
    await journal.update(({ ioCost }) => ({ ioCost: [...new Set([...ioCost, id])] }));
    await switchIoCost(blkio, id, true);
  }
}

const weightOf = (blkio: Hierarchy, path: string): number | undefined =>
  parseCount(/^default (\d+)/.exec(readFile(blkio, path, 'io.weight') ?? '')?.[1]);

/** Returns whether it wrote it. */
function writeWeight(blkio: Hierarchy, cgroup: Cgroup, weight: number): boolean {
  const directory = weightOf(blkio, cgroup.path) === weight ? undefined : OpenCgroup.open(blkio, cgroup);
  try {
    directory?.write('io.weight', `default ${weight}`);
    return directory !== undefined;
  } finally {
    directory?.close();
  }
}

/** Only from the least, since any other is its owner's. */
export const restoreWeight = (blkio: Hierarchy, original: NonNullable<IoCostJournal['ioWeight']>): boolean =>
  weightOf(blkio, original.path) === LEAST_WEIGHT && writeWeight(blkio, original, original.weight);

/** Returns false if the cgroup has no weight. */
export async function lowerWeight(blkio: Hierarchy, journal: Journal<IoCostJournal>, path: string): Promise<boolean> {
  const [inode, weight] = [inodeOf(blkio, path), weightOf(blkio, path)];
  if (inode === undefined || weight === undefined) return false;
  if (weight === LEAST_WEIGHT) return true;
  const earlier = journal.contents.ioWeight;
  if (earlier && earlier.inode !== inode) restoreWeight(blkio, earlier);
  await journal.update(() => ({ ioWeight: { path, inode, weight } }));
  return writeWeight(blkio, { path, inode }, LEAST_WEIGHT);
}

export const IO_COST_SECTION: JournalSection<IoCostJournal> = {
  schema: {
    ioCost: v.optional(v.array(v.pipe(v.string(), v.regex(/^\d+:\d+$/))), []),
    ioWeight: v.optional(v.nullable(v.object({ ...CGROUP_ENTRIES, weight: Whole })), null),
  },
  empty: { ioCost: [], ioWeight: null },

  async undo(restore) {
    const { blkio } = restore.hierarchies;
    const isWeightBack = await restore.one(
      restore.contents.ioWeight,
      async (one) => blkio && restoreWeight(blkio, one) && `the I/O weight of ${one.path}`,
    );
    const off = await restore.each(
      restore.contents.ioCost.map((id) => ({ id })),
      async ({ id }) => blkio && switchIoCost(blkio, id, false).then(() => `io.cost on ${id}`),
      'io.cost',
    );
    await restore.forget(({ ioCost, ioWeight }) => ({
      ioCost: ioCost.filter((id) => !off.some((one) => one.id === id)),
      ioWeight: isWeightBack ? null : ioWeight,
    }));
  },
};
