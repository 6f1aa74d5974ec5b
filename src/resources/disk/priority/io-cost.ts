// v2's work-conserving controller, which needs no scheduler and covers writeback.

import { writeFile } from 'node:fs/promises';
import * as v from 'valibot';
import { fileOf, readFile } from '../../../cgroup/tree.js';
import type { JournalSection } from '../../../journal/section.js';
import { isGone } from '../../../model/errors.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { Hierarchy } from '../../../model/topology.js';

const QOS = 'io.cost.qos';

export interface IoCostJournal {
  /** The devices on which the daemon turned it on. */
  ioCost: string[];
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

export const IO_COST_SECTION: JournalSection<IoCostJournal> = {
  schema: { ioCost: v.optional(v.array(v.pipe(v.string(), v.regex(/^\d+:\d+$/))), []) },
  empty: { ioCost: [] },

  async undo(restore) {
    const { blkio } = restore.hierarchies;
    const off = await restore.each(
      restore.contents.ioCost.map((id) => ({ id })),
      async ({ id }) => blkio && switchIoCost(blkio, id, false).then(() => `io.cost on ${id}`),
      'io.cost',
    );
    await restore.forget(({ ioCost }) => ({ ioCost: ioCost.filter((id) => !off.some((one) => one.id === id)) }));
  },
};
