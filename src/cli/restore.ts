import { readHierarchies } from '../cgroup/mounts.js';
import { Restore } from '../daemon/restore.js';
import { JournalFile } from '../state/journal-file.js';
import { lockNode } from '../state/node-lock.js';
import { type Command, printJson, requireRoot } from './command.js';

export const command: Command = async ({ config, flags }) => {
  requireRoot('restore');
  lockNode();
  const journal = new JournalFile(config.stateDir);
  const restore = new Restore(readHierarchies(), journal);
  await (flags['throttle-only'] ? restore.throttleOnly() : restore.everything());

  const { restored, failed } = restore;
  if (flags.json) printJson({ restored, failed });
  else if (restored.length + failed.length === 0) console.log(`nothing to restore from ${journal.file}`);
  else for (const what of restored) console.log(`restored ${what}`);
  for (const failure of failed) console.error(`cotenant: could not restore ${failure}`);
  return failed.length === 0 ? 0 : 1;
};
