import * as v from 'valibot';
import { FIRST_FAULT } from '../../http/client.js';
import { GROUP, type KubePod } from '../../model/kube.js';
import type { KubeApi } from '../client/api.js';
import type { Collection } from '../client/informer.js';
import { batchAmountsOf, plainAmountsOf, Texts } from '../client/resources.js';
import { RequestsInSpec, RequestsInStatus, requestsOf } from './pod-requests.js';

export const NODE_ID = 'yarn.hadoop.apache.org/node-id';

const Pod = v.object({
  metadata: v.object({ namespace: v.string(), name: v.string(), uid: v.string(), labels: Texts, annotations: Texts }),
  spec: v.object({
    ...RequestsInSpec.entries,
    priorityClassName: v.optional(v.string()),
    priority: v.optional(v.pipe(v.number(), v.safeInteger()), 0),
  }),
  status: v.optional(
    v.object({
      ...RequestsInStatus.entries,
      phase: v.optional(v.string()),
      qosClass: v.optional(v.string()),
      podIP: v.optional(v.string()),
    }),
    {},
  ),
});
type Pod = v.InferOutput<typeof Pod>;

function nodeManagerIn({ metadata, status }: Pod): KubePod['nodeManager'] {
  if (metadata.labels['app.kubernetes.io/component'] !== 'node-manager') return null;
  const nodeId = metadata.annotations[NODE_ID]?.trim() || null;
  return { host: status.podIP ?? null, nodeId };
}

export function keepPod(object: unknown): KubePod {
  const pod = v.parse(Pod, object, FIRST_FAULT);
  const { namespace, name, uid, labels, annotations } = pod.metadata;
  const { phase = 'Pending', qosClass } = pod.status;
  return {
    namespace,
    name,
    uid,
    // kubelet names a static pod's cgroup by the hash of its file, which the pod's mirror carries.
    cgroupUid: annotations['kubernetes.io/config.mirror'] ?? uid,
    labels,
    priorityClass: pod.spec.priorityClassName ?? null,
    priority: pod.spec.priority,
    isBestEffort: qosClass === 'BestEffort',
    isOptedOut: [labels, annotations].some((marks) => marks[`${GROUP}/protect`]?.toLowerCase() === 'false'),
    isWaiting: phase === 'Pending',
    requests: requestsOf(pod.spec, pod.status, plainAmountsOf),
    batchRequests: requestsOf(pod.spec, pod.status, batchAmountsOf),
    nodeManager: nodeManagerIn(pod),
  };
}

export const podsOn = (nodeName: string): Collection<KubePod> => ({
  path: '/api/v1/pods',
  // Finished pods can pile up by the thousand.
  query: { fieldSelector: `spec.nodeName=${nodeName},status.phase!=Succeeded,status.phase!=Failed` },
  keep: keepPod,
});

/** `pod` is NAMESPACE/NAME. Through its status, since the right to that cannot change what a pod runs. */
export const annotateNodeId = (api: KubeApi, pod: string, nodeId: string): Promise<unknown> =>
  api.write('merge', `/api/v1/namespaces/${pod.replace('/', '/pods/')}/status`, {
    metadata: { annotations: { [NODE_ID]: nodeId } },
  });
