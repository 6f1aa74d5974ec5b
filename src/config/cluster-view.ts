import * as v from 'valibot';
import type { KoordinatorSettings, KubeNode, KubePod } from '../model/kube.js';
import { dictionary } from './fields.js';
import { Policy } from './policy.js';

/** All that Kubernetes has told this node. */
export interface ClusterView {
  nodeName: string;
  node: KubeNode | null;
  pods: KubePod[];
  koordinator: KoordinatorSettings;
  /** The good ones that select the node, the one in force first. */
  policies: Policy[];
}

const amounts = v.object({ cpu: v.number(), memory: v.number() });
const labels = dictionary(v.string(), 'labels');
const textOrNull = v.nullable(v.string());

/** For reading it back from a file. */
export const ClusterView: v.GenericSchema<unknown, ClusterView> = v.object({
  nodeName: v.string(),
  node: v.nullable(v.object({ uid: v.string(), labels, allocatable: amounts, origin: v.nullable(amounts) })),
  pods: v.array(
    v.object({
      namespace: v.string(),
      name: v.string(),
      uid: v.string(),
      cgroupUid: v.string(),
      labels,
      priorityClass: textOrNull,
      priority: v.number(),
      isBestEffort: v.boolean(),
      isOptedOut: v.boolean(),
      isWaiting: v.boolean(),
      requests: amounts,
      batchRequests: amounts,
      nodeManager: v.nullable(v.object({ host: textOrNull, nodeId: textOrNull })),
    }),
  ),
  koordinator: v.object({
    ratio: v.partial(amounts),
    cgroupPath: textOrNull,
    batchApplications: v.array(v.string()),
    setsTierQuota: v.boolean(),
    memoryEvictThreshold: v.nullish(v.number(), null),
  }),
  policies: v.array(Policy),
});
