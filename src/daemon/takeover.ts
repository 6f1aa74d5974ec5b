import type { Hierarchies, Topology } from '../model/topology.js';
import type { JournalFile } from '../state/journal-file.js';
import type { Log } from '../telemetry/log.js';
import { Restore } from './restore.js';

interface Parts {
  hierarchies: Hierarchies;
  journal: JournalFile;
  log: Log;
}

/** An earlier run's limit on memory or disk would be taken for the original. */
export async function liftEarlierLimits(
  parts: Parts,
  restore = new Restore(parts.hierarchies, parts.journal),
): Promise<void> {
  await restore.limits();
  for (const failure of restore.failed) parts.log.error({}, `could not restore ${failure}`);
}

/** The control thread inherits the journal's entries for YARN's present cgroups. Any others are put back. */
export async function takeOver(parts: Parts, { yarn }: Topology): Promise<void> {
  const { hierarchies, journal, log } = parts;
  if (journal.isEmpty) return;
  log.info({ journal: journal.file }, 'taking over the originals that an earlier run journalled');
  const present = yarn ? [yarn, ...yarn.cappedChildren].map(({ inode }) => inode) : [];
  const restore = new Restore(hierarchies, journal);
  await restore.cgroups(journal.contents.cgroups.filter(({ inode }) => !present.includes(inode)));
  await liftEarlierLimits(parts, restore);
}

/** For a daemon that only observes, and follows one that acted. */
export async function undoEarlierRun({ hierarchies, journal, log }: Parts): Promise<void> {
  const restore = new Restore(hierarchies, journal);
  await restore.everything();
  log.info({ restored: restore.restored }, 'the mode is observe, so what the last run left in force is put back');
  for (const failure of restore.failed) log.error({}, `could not restore ${failure}`);
}
