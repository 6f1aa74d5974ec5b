import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { FIRST_FAULT } from '../../http/client.js';
import type { Amounts } from '../../model/ceilings.js';
import { codeOf } from '../../model/errors.js';
import { KubeApi } from '../client/api.js';
import { listWhenReady } from '../client/informer.js';
import type { KubeconfigPaths } from '../client/kubeconfig.js';
import { asBatchResources, batchAmountsOf, embedded, ResourceList } from '../client/resources.js';
import { ALLOCATIONS, type NodeRecord, nodeNamed, PRESSURE_LABEL, REPORTED } from '../watch/node.js';

const ENTRY = { name: 'hadoop-yarn', priority: 'koord-batch' };
const CLEAR_ATTEMPTS = 5;
const CLEAR_MS = 10_000;

// Loose, so that other parties' entries go back as they came.
const Allocations = embedded(
  v.looseObject({ allocations: v.nullish(v.array(v.looseObject({ name: v.unknown() })), []) }),
);

/** What the daemon writes on the Node. */
export interface Marks {
  allocation: Amounts | null;
  isPressed: boolean;
}

export const NO_MARKS: Marks = { allocation: null, isPressed: false };

/** Other writers put the list through Go, which respells its numbers. */
function amountsIn(resources: unknown): Amounts {
  const list = v.safeParse(ResourceList, resources);
  return batchAmountsOf(list.success ? list.output : {});
}

function listIn({ allocations = '{}' }: NodeRecord): v.InferOutput<typeof Allocations> | undefined {
  const parsed = v.safeParse(Allocations, allocations, FIRST_FAULT);
  return parsed.success ? parsed.output : undefined;
}

export const hasBadAllocations = (record: NodeRecord): boolean => listIn(record) === undefined;

/** YARN's entry, if there is one. */
export function entryIn(record: NodeRecord): { amounts: Amounts; isOurs: boolean } | undefined {
  const entry = listIn(record)?.allocations.find(({ name }) => name === ENTRY.name);
  if (!entry) return undefined;
  const amounts = amountsIn(entry.resources);
  const reported = v.safeParse(embedded(v.unknown()), record.reported);
  return { amounts, isOurs: reported.success && isDeepStrictEqual(amountsIn(reported.output), amounts) };
}

function annotationsFor(record: NodeRecord, allocation: Amounts | null): Record<string, string | null> {
  const list = listIn(record);
  const present = entryIn(record);
  const resources = allocation && asBatchResources(allocation);
  const isThere = resources
    ? present?.isOurs && isDeepStrictEqual(present.amounts, amountsIn(resources))
    : !present && record.reported === undefined;
  // A list that cannot be read may hold others' entries.
  if (!list || isThere) return {};
  const others = list.allocations.filter(({ name }) => name !== ENTRY.name);
  const allocations = [...others, ...(resources ? [{ ...ENTRY, resources }] : [])];
  return {
    [ALLOCATIONS]: allocations.length > 0 ? JSON.stringify({ ...list, allocations }) : null,
    [REPORTED]: resources && JSON.stringify(resources),
  };
}

/** Null if the Node has these marks already. Another program's entry for YARN stays, unless it `isLeftOver`. */
export function patchFor(record: NodeRecord, { allocation, isPressed }: Marks, isLeftOver: boolean): object | null {
  const isAnothers = entryIn(record)?.isOurs === false && !isLeftOver;
  const disowned = record.reported === undefined ? {} : { [REPORTED]: null };
  const annotations = isAnothers ? disowned : annotationsFor(record, allocation);
  const hasLabel = PRESSURE_LABEL in record.node.labels;
  const labels = hasLabel === isPressed ? {} : { [PRESSURE_LABEL]: isPressed ? 'true' : null };
  if (Object.keys({ ...annotations, ...labels }).length === 0) return null;
  // The list is one string, so a write that raced with another's would drop that one's entry.
  return { metadata: { resourceVersion: record.resourceVersion, annotations, labels } };
}

const pathOf = (nodeName: string): string => `/api/v1/nodes/${nodeName}`;

export const patchNode = (api: KubeApi, nodeName: string, patch: object): Promise<unknown> =>
  api.write('merge', pathOf(nodeName), patch);

/** Returns whether there were any. */
export async function clearMarks({
  nodeName,
  kubeconfig,
}: {
  nodeName: string;
  kubeconfig?: KubeconfigPaths;
}): Promise<boolean> {
  const api = new KubeApi(kubeconfig, AbortSignal.timeout(CLEAR_MS));
  for (let attempt = 1; ; attempt++) {
    const [record] = (await listWhenReady(api, nodeNamed(nodeName))).items.values();
    const patch = record && patchFor(record, NO_MARKS, false);
    try {
      if (patch) await api.whenReady(pathOf(nodeName), () => patchNode(api, nodeName, patch));
      return Boolean(patch);
    } catch (error) {
      if (codeOf(error) !== 'HTTP_409' || attempt === CLEAR_ATTEMPTS) throw error;
    }
  }
}
