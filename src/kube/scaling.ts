import * as v from 'valibot';
import type { Workload } from '../config/tide.js';
import { codeOf, messageOf } from '../model/errors.js';
import type { KubeApi } from './api.js';
import { listAll } from './informer.js';

// The server leaves out a zero.
const Scale = v.object({ spec: v.optional(v.object({ replicas: v.optional(v.number(), 0) }), {}) });
const Autoscaler = v.object({
  metadata: v.object({ name: v.string() }),
  spec: v.object({
    scaleTargetRef: v.object({ kind: v.string(), name: v.string() }),
    minReplicas: v.optional(v.number(), 1),
    maxReplicas: v.number(),
  }),
});

/** The one number by which a workload is scaled. */
export interface Dial {
  /** As in "the minimum of the HPA web". */
  name: string;
  value: number;
  least: number;
  most: number;
  set(value: number): Promise<unknown>;
}

/** Its HPA's minimum where it has one, since that would undo any other change. */
export async function findDial(api: KubeApi, { namespace, kind, name, hpa }: Workload): Promise<Dial> {
  const path = `/apis/autoscaling/v2/namespaces/${namespace}/horizontalpodautoscalers`;
  const { items } = await listAll(api, { path, query: {}, keep: (object) => v.parse(Autoscaler, object) });
  const found = items
    .values()
    .find(
      ({ metadata, spec: { scaleTargetRef: target } }) =>
        target.kind === kind && target.name === name && metadata.name === (hpa ?? metadata.name),
    );
  if (found) {
    const { metadata, spec } = found;
    const set = (minReplicas: number): Promise<unknown> =>
      api.write('merge', `${path}/${metadata.name}`, { spec: { minReplicas } }).catch((error: unknown) => {
        if (codeOf(error) !== 'HTTP_403' || metadata.name === (hpa ?? name)) throw error;
        throw new Error(`${messageOf(error)}; give this workload "hpa: ${metadata.name}"`);
      });
    const range = { least: Math.min(1, spec.minReplicas), most: spec.maxReplicas };
    return { name: `the minimum of the HPA ${metadata.name}`, value: spec.minReplicas, ...range, set };
  }
  if (hpa) throw new Error(`there is no HPA named ${hpa} that scales it`);
  const scale = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}/scale`;
  return {
    name: 'the number of replicas',
    value: v.parse(Scale, await api.get(scale)).spec.replicas,
    least: 0,
    most: Number.POSITIVE_INFINITY,
    set: (replicas) => api.write('merge', scale, { spec: { replicas } }),
  };
}
