import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { type JournalSection, Whole } from '../../journal/section.js';
import { codeOf } from '../../model/errors.js';
import { formatSize } from '../../model/hadoop.js';
import { Cluster } from '../client/cluster.js';
import { identifyNode } from '../client/node-manager.js';
import type { NodeJournal, NodeOriginal } from './model.js';
import { isDraining } from './policy/drain.js';
import { harmlessTimeoutMs, isSameSize } from './policy/resize.js';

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
  if (isDraining(node, !isSameSize(node.total, size))) return false;

  await manager.resize(node, size, harmlessTimeoutMs(node, size));
  for (let attempt = 0; attempt < READ_BACKS; attempt++) {
    if (isSameSize((await manager.readNode(nodeId)).total, size)) return true;
    await sleep(READ_BACK_MS);
  }
  throw new Error(`${manager.url} accepted the original size of ${nodeId}, but does not show it`);
}

const optionalText = v.optional(v.string());

const Original = v.object({
  nodeId: v.string(),
  nodeManagerStartedAt: v.number(),
  size: v.object({ vcores: Whole, memoryMb: Whole }),
  nodeManager: v.string(),
  resourceManagers: v.array(v.string()),
  user: v.string(),
  adminAddresses: v.optional(v.array(v.string())),
  kerberos: v.optional(
    v.object({ keytab: optionalText, principal: optionalText, resourceManagerPrincipal: optionalText }),
  ),
  tls: v.optional(
    v.object({
      ca: optionalText,
      cert: optionalText,
      key: optionalText,
      truststore: optionalText,
      truststorePasswordFile: optionalText,
    }),
  ),
});

export const NODE_SECTION: JournalSection<NodeJournal> = {
  schema: { node: v.nullable(Original) },
  empty: { node: null },
  isRemote: true,

  async undo(restore) {
    const isDone = await restore.one(
      restore.contents.node,
      async (one) => (await restoreNode(one)) && `the size of ${one.nodeId}: ${formatSize(one.size)}`,
      'the node’s size',
    );
    if (isDone) await restore.forget(() => ({ node: null }));
  },
};
