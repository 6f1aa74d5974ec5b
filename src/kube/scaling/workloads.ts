import * as v from 'valibot';
import type { Workload } from '../../config/tide.js';
import { codeOf, fault, messageOf } from '../../model/errors.js';
import { GROUP } from '../../model/kube.js';
import type { KubeApi } from '../client/api.js';
import { listWhenReady } from '../client/informer.js';

/** The tide's journal. It is written and removed in the same patch as the number, so neither can be without the other. */
const ORIGINAL = `${GROUP}/tide-original`;

const Metadata = v.object({ name: v.string(), annotations: v.optional(v.record(v.string(), v.string()), {}) });
const Scalable = v.object({ metadata: Metadata, spec: v.object({ replicas: v.number() }) });
const Autoscaler = v.object({
  metadata: Metadata,
  spec: v.object({
    scaleTargetRef: v.object({ kind: v.string(), name: v.string() }),
    minReplicas: v.optional(v.number(), 1),
    maxReplicas: v.number(),
  }),
});

/** The one number by which a workload is scaled. */
export interface ScaleTarget {
  /** As in "the minimum of the HPA web". */
  name: string;
  value: number;
  /** What it was before the tide first changed it. */
  original: number | undefined;
  least: number;
  most: number;
  set(value: number): Promise<unknown>;
  /** Sets it, and forgets the original. */
  release(value: number): Promise<unknown>;
}

const merge = (api: KubeApi, path: string, body: object): Promise<unknown> =>
  api.whenReady(path, () => api.write('merge', path, body));

function journalled(
  { annotations: { [ORIGINAL]: noted } }: v.InferOutput<typeof Metadata>,
  key: 'replicas' | 'minReplicas',
  value: number,
  patch: (body: object) => Promise<unknown>,
): Pick<ScaleTarget, 'value' | 'original' | 'set' | 'release'> {
  if (noted !== undefined && !/^\d{1,9}$/.test(noted))
    throw new Error(`its annotation ${ORIGINAL} is not a number of replicas; correct it, or remove it`);
  const write = (to: number, note: string | null): Promise<unknown> =>
    patch({ metadata: { annotations: { [ORIGINAL]: note } }, spec: { [key]: to } });
  return {
    value,
    original: noted === undefined ? undefined : Number(noted),
    set: (to) => write(to, noted ?? String(value)),
    release: (to) => write(to, null),
  };
}

/** Its HPA's minimum where it has one, since that would undo any other change. What is missing has the code HTTP_404. */
export async function findScaleTarget(api: KubeApi, { namespace, kind, name, hpa }: Workload): Promise<ScaleTarget> {
  const path = `/apis/autoscaling/v2/namespaces/${namespace}/horizontalpodautoscalers`;
  const { items } = await listWhenReady(api, { path, query: {}, keep: (object) => v.parse(Autoscaler, object) });
  const found = items
    .values()
    .find(
      ({ metadata, spec: { scaleTargetRef: target } }) =>
        target.kind === kind && target.name === name && metadata.name === (hpa ?? metadata.name),
    );
  if (found) {
    const { metadata, spec } = found;
    const dial = journalled(metadata, 'minReplicas', spec.minReplicas, (body) =>
      merge(api, `${path}/${metadata.name}`, body).catch((error: unknown) => {
        if (codeOf(error) !== 'HTTP_403' || metadata.name === (hpa ?? name)) throw error;
        throw new Error(`${messageOf(error)}; give this workload "hpa: ${metadata.name}"`);
      }),
    );
    // Few clusters and few HPAs allow 0, and only having had it shows that.
    const least = Math.min(1, dial.value, dial.original ?? 1);
    return { ...dial, name: `the minimum of the HPA ${metadata.name}`, least, most: spec.maxReplicas };
  }
  if (hpa) throw fault('HTTP_404', `there is no HPA named ${hpa} that scales it`);
  // Not its `scale`, which cannot carry an annotation.
  const own = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
  const { metadata, spec } = v.parse(Scalable, await api.whenReady(own, () => api.get(own)));
  const dial = journalled(metadata, 'replicas', spec.replicas, (body) => merge(api, own, body));
  return { ...dial, name: 'the number of replicas', least: 0, most: Number.POSITIVE_INFINITY };
}
