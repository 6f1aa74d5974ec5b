import * as v from 'valibot';
import { GROUP } from '../../model/kube.js';
import type { KubeApi } from './api.js';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const Review = v.object({ status: v.object({ allowed: v.boolean() }) });

/** Those that a list does not prove. A review is not stored, and anyone may ask for one. */
export async function missingRights(api: KubeApi, nodeName: string): Promise<string[]> {
  const missing: string[] = [];
  for (const resourceAttributes of [
    { verb: 'watch', resource: 'pods' },
    { verb: 'watch', resource: 'nodes', name: nodeName },
    { verb: 'patch', resource: 'nodes', name: nodeName },
    { verb: 'create', resource: 'events' },
    { verb: 'create', resource: 'colocationnodes', group: GROUP },
    { verb: 'patch', resource: 'colocationnodes', group: GROUP, name: nodeName },
  ]) {
    const review = await api.whenReady(REVIEWS, () => api.write('create', REVIEWS, { spec: { resourceAttributes } }));
    const { status } = v.parse(Review, review);
    if (!status.allowed) missing.push(`${resourceAttributes.verb} ${resourceAttributes.resource}`);
  }
  return missing;
}
