import { isAlive, readRealUid } from '../../kernel/processes.js';
import { hasLinuxExecutor, readLogDirs } from '../../yarn/client/node-manager.js';
import type { HadoopRest } from '../../yarn/client/rest.js';
import { findNodeManager } from '../../yarn/node-manager/process.js';
import type { LogPlaces } from './directory.js';

async function findPlaces(nodeManager: HadoopRest, likelyPids: number[]): Promise<LogPlaces> {
  const url = nodeManager.baseUrl;
  const dirs = await readLogDirs(nodeManager);
  if (dirs.length === 0) throw new Error('yarn.nodemanager.log-dirs has no absolute path');
  const changesUser = await hasLinuxExecutor(nodeManager);
  // A search of a thousand processes takes most of a second of CPU time.
  const process = (await findNodeManager(url, likelyPids)) ?? (await findNodeManager(url));
  const uid = process && readRealUid(process.pid);
  if (!process || uid === undefined) throw new Error(`no visible NodeManager process holds the port of ${url}`);
  return { process, dirs, trustedUids: changesUser ? [0, uid] : [0] };
}

/** Asks once for each process of the NodeManager's, since its settings last as long. */
export function placesOf(nodeManager: HadoopRest, likelyPids: () => number[]): () => Promise<LogPlaces> {
  let known: LogPlaces | undefined;
  return async () => {
    if (!known || !isAlive(known.process)) known = await findPlaces(nodeManager, likelyPids());
    return known;
  };
}
