import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { codeOf } from '../model/errors.js';
import { monotonicMs } from '../model/units.js';
import type { KubeApi } from './client/api.js';

const POLL_MS = 1000;
// Well over the pods' grace period, and under the five minutes that Helm gives a hook.
const PATIENCE_MS = 180_000;

const any = v.optional(v.unknown());
const volumes = v.optional(v.array(v.looseObject({ name: v.string() })));
const Stored = v.object({
  metadata: v.object({ uid: v.string(), deletionTimestamp: v.optional(v.string()) }),
  spec: v.object({
    template: v.looseObject({ spec: v.looseObject({ nodeSelector: any, affinity: any, tolerations: any, volumes }) }),
  }),
  status: v.optional(v.object({ numberUnavailable: v.optional(v.number()) })),
});
export type DaemonSet = v.InferOutput<typeof Stored>;

const pathOf = (name: string): string => `/apis/apps/v1/namespaces/${name.replace('/', '/daemonsets/')}`;

/** `name` is NAMESPACE/NAME. Undefined if there is none. */
export async function readDaemonSet(api: KubeApi, name: string): Promise<DaemonSet | undefined> {
  try {
    return v.parse(Stored, await api.get(pathOf(name)));
  } catch (error) {
    if (codeOf(error) === 'HTTP_404') return undefined;
    throw error;
  }
}

/** Whether a pod that began under `before`, and is now being ended, is sure to be followed by one that has its journal. */
export function isRollingOut(before: DaemonSet, now: DaemonSet): boolean {
  const placeOf = ({ metadata, spec }: DaemonSet): unknown[] => {
    const { nodeSelector, affinity, tolerations, volumes } = spec.template.spec;
    const state = volumes?.find(({ name }) => name === 'state');
    return [metadata.uid, metadata.deletionTimestamp, nodeSelector, affinity, tolerations, state];
  };
  const isNew = !isDeepStrictEqual(before.spec.template, now.spec.template);
  return isNew && !now.metadata.deletionTimestamp && isDeepStrictEqual(placeOf(before), placeOf(now));
}

/** Waits until it has gone, which it does after the last of its pods. Returns whether each of them ran, and stopped. */
export async function deleteDaemonSet(api: KubeApi, name: string): Promise<boolean> {
  const found = await api.whenReady(pathOf(name), () => readDaemonSet(api, name));
  if (!found) return true;
  await api.whenReady(pathOf(name), () => api.delete(pathOf(name), { propagationPolicy: 'Foreground' }));
  // The pod of a node that is down never goes.
  for (const untilMs = monotonicMs() + PATIENCE_MS; monotonicMs() < untilMs; await sleep(POLL_MS)) {
    // A server that is away for a moment is no reason to give up.
    if (!(await readDaemonSet(api, name).catch(() => true))) return !found.status?.numberUnavailable;
  }
  return false;
}
