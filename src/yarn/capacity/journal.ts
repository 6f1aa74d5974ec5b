import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import type { Restore } from '../../journal/restore.js';
import { type JournalSection, Whole } from '../../journal/section.js';
import { codeOf } from '../../model/errors.js';
import { formatSize } from '../../model/hadoop.js';
import { Cluster } from '../client/cluster.js';
import { identifyNode } from '../client/node-manager.js';
import type { NodeReport } from '../client/node-report.js';
import type { ResourceManager } from '../client/resource-manager.js';
import type { NodeJournal, NodeOriginal } from './model.js';
import { isDraining } from './policy/drain.js';
import { FAR_DEADLINE_MS, harmlessTimeoutMs, isSameSize, NO_DEADLINE, PREEMPT_NOW } from './policy/resize.js';
import { hasMark } from './policy/size-marks.js';

const READ_BACKS = 30;
const READ_BACK_MS = 100;
const RETIRED_STATES = ['DECOMMISSIONED', 'SHUTDOWN'];
// The next daemon starts only after this, and the pods are not protected meanwhile.
const LEAVE_MS = 2000;

/** Undefined if there is no longer such a node, or it is draining. */
async function findNode(
  original: NodeOriginal,
  signal?: AbortSignal,
): Promise<{ manager: ResourceManager; node: NodeReport } | undefined> {
  const { nodeId, size } = original;
  const cluster = new Cluster(original, signal);
  let hasEnded = false;
  const identity = await identifyNode(cluster.nodeManager).catch((error: unknown) => {
    hasEnded = codeOf(error) === 'ECONNREFUSED';
  });
  // A NodeManager that restarts registers with its configured size.
  if (identity && identity.startedAt !== original.nodeManagerStartedAt) return undefined;

  const manager = await cluster.findActive();
  const node = await manager.readNode(nodeId).catch((error: unknown) => {
    if (codeOf(error) !== 'HTTP_404') throw error;
  });
  if (!node?.isResizable) {
    // One that lives will register again under the shrunken size, so the original must not be forgotten.
    if (hasEnded || RETIRED_STATES.includes(node?.state ?? '')) return undefined;
    throw new Error(`${nodeId} is ${node?.state ?? 'not registered'} at ${manager.url}, and cannot be resized now`);
  }
  return isDraining(node, !isSameSize(node.total, size)) ? undefined : { manager, node };
}

/** Gives the node its size back and confirms it. Returns false if there is no longer such a node, or it is draining. */
export async function restoreNode(original: NodeOriginal, { hasJournal = true } = {}): Promise<boolean> {
  const { nodeId, size, overcommitMs } = original;
  const found = await findNode(original);
  if (!found) return false;
  const { manager, node } = found;
  // Nobody would take back what overcommit has placed, once the containers grow.
  const isOvercommitted = hasJournal ? overcommitMs !== undefined : hasMark(node.total.memoryMb, 'overcommitted');
  if (isOvercommitted && node.used.memoryMb > size.memoryMb) {
    const vcores = Math.max(size.vcores, node.used.vcores);
    await manager.resize(node, { vcores, memoryMb: size.memoryMb + 1 }, PREEMPT_NOW);
  }
  await manager.resize(node, size, harmlessTimeoutMs(node, size));
  for (let attempt = 0; attempt < READ_BACKS; attempt++) {
    if (isSameSize((await manager.readNode(nodeId)).total, size)) return true;
    await sleep(READ_BACK_MS);
  }
  throw new Error(`${manager.url} accepted the original size of ${nodeId}, but does not show it`);
}

/**
 * For a crash or an upgrade. An overcommitted node gets its own size with a deadline, at which the RM preempts what is
 * beyond that. The next daemon replaces the deadline, so the containers stay unless none comes.
 */
export async function leaveOvercommit(restore: Restore<NodeJournal>): Promise<void> {
  const leave = async (original: NodeOriginal): Promise<string | undefined> => {
    const { nodeId, size, overcommitMs } = original;
    if (overcommitMs === undefined) return undefined;
    const found = await findNode(original, AbortSignal.timeout(LEAVE_MS));
    if (!found) return undefined;
    const { manager, node } = found;
    if (node.total.memoryMb <= size.memoryMb || !hasMark(node.total.memoryMb, 'overcommitted')) return undefined;
    const own = { vcores: Math.max(node.total.vcores, node.used.vcores), memoryMb: size.memoryMb };
    const isOver = node.used.memoryMb > size.memoryMb;
    await manager.resize(node, own, isOver ? Math.min(overcommitMs, FAR_DEADLINE_MS) : NO_DEADLINE);
    return `the memory of ${nodeId}, which was overcommitted: ${size.memoryMb} MB`;
  };
  await restore.one(restore.contents.node, leave, 'the node’s memory');
}

const optionalText = v.optional(v.string());

const Original = v.object({
  nodeId: v.string(),
  nodeManagerStartedAt: v.number(),
  size: v.object({ vcores: Whole, memoryMb: Whole }),
  overcommitMs: v.optional(Whole),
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
