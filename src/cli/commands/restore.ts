import { readHierarchies } from '../../cgroup/mounts.js';
import { restoreLostNode } from '../../daemon/lost-node.js';
import { liftThrottle, openJournal, undoAll } from '../../daemon/restore.js';
import { lockNode } from '../../host/node-lock.js';
import { Restore } from '../../journal/restore.js';
import { UsageError } from '../../model/errors.js';
import { leaveOvercommit } from '../../yarn/capacity/journal.js';
import { type Command, type Invocation, printJson, requireRoot } from '../command.js';

function print(outcome: { restored: string[]; failed: string[] }, ifNothing: string, asJson?: boolean): number {
  const { restored, failed } = outcome;
  if (asJson) printJson(outcome);
  else if (restored.length + failed.length === 0) console.log(`nothing to restore ${ifNothing}`);
  else for (const what of restored) console.log(`restored ${what}`);
  for (const failure of failed) console.error(`cotenant: could not restore ${failure}`);
  return failed.length === 0 ? 0 : 1;
}

async function byName(name: string, { flags, load }: Invocation): Promise<number> {
  if (flags['throttle-only']) throw new UsageError('--throttle-only does not go with --node');
  if (!/^[a-z\d][\w.-]*$/.test(name))
    throw new UsageError(`--node: expected a node’s name, such as worker-1, got "${name}"`);
  const outcome = await restoreLostNode(name, load({ readsHadoop: true }));
  for (const what of outcome.skipped) console.error(`cotenant: not restoring ${what}`);
  return outcome.skipped.length === 2 ? 2 : print(outcome, `for ${name}`, flags.json);
}

export const command: Command = async (invocation) => {
  const { config, flags } = invocation;
  if (flags.node !== undefined) return byName(flags.node.trim().toLowerCase(), invocation);
  requireRoot('restore');
  lockNode();
  const journal = openJournal(config.stateDir);
  const restore = new Restore(readHierarchies(), journal);
  await (flags['throttle-only'] ? liftThrottle(restore, config) : undoAll(restore));
  if (flags['throttle-only']) await leaveOvercommit(restore);
  return print({ restored: restore.restored, failed: restore.failed }, `from ${journal.file}`, flags.json);
};
