import * as v from 'valibot';
import type { HadoopRest } from './rest.js';

const Info = v.object({
  nodeInfo: v.object({
    id: v.pipe(v.string(), v.regex(/^[\w.:[\]-]+:\d+$/)),
    nmStartupTime: v.optional(v.number(), 0),
  }),
});

export interface NodeIdentity {
  nodeId: string;
  /** A restart puts the node back to its configured size, which may be a new one. */
  startedAt: number;
}

/** The sizes in the same reply echo the last resize, so they are of no use. */
export async function identifyNode(nodeManager: HadoopRest): Promise<NodeIdentity> {
  const { nodeInfo } = await nodeManager.get('/ws/v1/node/info', Info);
  return { nodeId: nodeInfo.id, startedAt: nodeInfo.nmStartupTime };
}
