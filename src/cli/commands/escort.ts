import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isNamespacedName } from '../../config/schema.js';
import { operatorsKubeconfig } from '../../config/settings.js';
import { KubeApi } from '../../kube/client/api.js';
import { annotateNodeId } from '../../kube/watch/pods.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { Drain } from '../../yarn/capacity/drain.js';
import { syncSettings } from '../../yarn/capacity/settings.js';
import type { Command } from '../command.js';

/** In `stateDir`. The NodeManager's preStop hook waits while it exists. */
const HOLD_FILE = 'escorting';
const PAUSE_MS = { calm: 10_000, failing: 2000 };
const REMEMBERED_LINES = 2;

/** A fault and a count, said by turns, would otherwise fill the log. */
function withoutRepeats(): (news: string) => void {
  let recent: string[] = [];
  return (news) => {
    if (recent.includes(news)) return;
    recent = [news, ...recent].slice(0, REMEMBERED_LINES);
    console.log(news);
  };
}

/** Runs beside a NodeManager in its pod. A DaemonSet's template cannot know the id, and kubelet cannot drain. */
export const command: Command = async ({ config, stated, operands: [pod] }) => {
  if (!pod || !isNamespacedName(pod)) throw new UsageError('escort needs its pod, as in "escort yarn/nm-x7k2p"');
  if (config.yarn.resourceManagers.length === 0)
    throw new UsageError('escort needs yarn.confDir or yarn.resourceManagers');
  const api = new KubeApi(operatorsKubeconfig(config));
  const say = withoutRepeats();
  const drain = new Drain(syncSettings(config, stated), say);
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  const holdFile = join(config.stateDir, HOLD_FILE);
  await writeFile(holdFile, '');

  let annotated = '';
  let isOpen = false;
  const attend = async (): Promise<void> => {
    const nodeId = await drain.nodeId();
    // Neither server's absence may hold up the other's business.
    const results = await Promise.allSettled([
      isOpen || drain.undo(nodeId).then(() => (isOpen = true)),
      nodeId === annotated || annotateNodeId(api, pod, nodeId).then(() => (annotated = nodeId)),
    ]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    say(`escorting ${nodeId}`);
  };
  while (!stop.signal.aborted) {
    let pauseMs = PAUSE_MS.calm;
    await attend().catch((error: unknown) => {
      say(`waiting: ${messageOf(error)}`);
      pauseMs = PAUSE_MS.failing;
    });
    await sleep(pauseMs, undefined, { signal: stop.signal }).catch(() => {});
  }
  await drain.run();
  await rm(holdFile, { force: true });
  return 0;
};
