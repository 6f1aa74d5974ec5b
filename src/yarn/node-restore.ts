import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../model/errors.js';
import type { NodeOriginal } from '../model/journal.js';
import { isClosed, isClosedOnlyByDrain } from '../policy/drain.js';
import { harmlessTimeoutMs, isSameSize } from '../policy/resize.js';
import { Cluster } from './cluster.js';
import { identifyNode } from './node-manager.js';

const READ_BACKS = 30;
const READ_BACK_MS = 100;
const RETIRED_STATES = ['DECOMMISSIONED', 'SHUTDOWN'];

/** Gives the node its size back and confirms it. Returns false if there is no longer such a node, or it is draining. */
export async function restoreNode(original: NodeOriginal): Promise<boolean> {
  const { nodeId, size } = original;
  const cluster = new Cluster(original);
  let hasEnded = false;
  const identity = await identifyNode(cluster.nodeManager).catch((error: unknown) => {
    hasEnded = codeOf(error) === 'ECONNREFUSED';
  });
  // A NodeManager that restarts registers with its configured size.
  if (identity && identity.startedAt !== original.nodeManagerStartedAt) return false;

  const manager = await cluster.findActive();
  const node = await manager.readNode(nodeId).catch((error: unknown) => {
    if (codeOf(error) !== 'HTTP_404') throw error;
  });
  if (!node?.isResizable) {
    // One that lives will register again under the shrunken size, so the original must not be forgotten.
    if (hasEnded || RETIRED_STATES.includes(node?.state ?? '')) return false;
    throw new Error(`${nodeId} is ${node?.state ?? 'not registered'} at ${manager.url}, and cannot be resized now`);
  }
  if (isClosed(node.total) && isClosedOnlyByDrain(await manager.readAllocation())) return false;

  await manager.resize(node, size, harmlessTimeoutMs(node, size));
  for (let attempt = 0; attempt < READ_BACKS; attempt++) {
    if (isSameSize((await manager.readNode(nodeId)).total, size)) return true;
    await sleep(READ_BACK_MS);
  }
  throw new Error(`${manager.url} accepted the original size of ${nodeId}, but does not show it`);
}
