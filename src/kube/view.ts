import { type Amounts, POD_CLASSES } from '../model/ceilings.js';
import {
  type Condition,
  type Gauges,
  note,
  one,
  problem,
  type Row,
  type Series,
  type View,
  within,
} from '../model/interfaces/view.js';
import type { KubeStatus } from '../model/kube.js';
import { formatBytes, formatCores } from '../model/units.js';

const SHOWN_PODS = 5;

const poolFigures = ({ pool }: KubeStatus, resource: keyof Amounts): Series => [
  [{ figure: 'pool' }, pool?.size[resource]],
  [{ figure: 'requested' }, pool?.requested[resource]],
];

const KUBE_GAUGES: Gauges<KubeStatus> = [
  ['kubernetes_connected', '1 while the API server is being watched.', [], (k) => one(k.state === 'connected')],
  ['kubernetes_relists_total', 'Times that a watch could not be resumed.', [], (k) => one(k.relists)],
  ['kubernetes_writes_failing', '1 while the API server refuses a write.', [], (k) => one(k.writeError !== null)],
  ['kubernetes_bad_inputs', 'Policies and other inputs that are being ignored.', [], (k) => one(k.problems.length)],
  [
    'kubernetes_pods',
    'This node’s pods.',
    ['class'],
    ({ pods }) => POD_CLASSES.map((name) => [{ class: name }, pods.filter((pod) => pod.class === name).length]),
  ],
  ['koordlet_miscounts_yarn', '1 if koordlet takes YARN for online load.', [], (k) => one(k.koordletWarning !== null)],
  ['batch_cores', 'The batch pool, and what training pods request.', ['figure'], (k) => poolFigures(k, 'cpu')],
  ['batch_memory_bytes', 'The same for memory.', ['figure'], (k) => poolFigures(k, 'memory')],
  ['batch_pool_stale', '1 while Koordinator’s pool reads zero.', [], (k) => one(k.pool?.isStale)],
];

function rows({ kubernetes }: { kubernetes: KubeStatus }): Row[] {
  const { state, error, writeError, nodeName, policy, pool, pods } = kubernetes;
  const both = ({ cpu, memory }: Amounts): string => `${formatCores(cpu)} and ${formatBytes(memory)}`;
  const list = (what: string, some: typeof pods): string | false => {
    const more = some.length > SHOWN_PODS ? ` and ${some.length - SHOWN_PODS} more` : '';
    const names = some.slice(0, SHOWN_PODS).map(({ name }) => name);
    return some.length > 0 && `${what}: ${names.join(', ')}${more}`;
  };
  const lines = [
    state === 'off'
      ? 'none configured'
      : `${state}${error ? `: ${error}` : ''}; node ${nodeName}; policy ${policy ?? 'none'}`,
    writeError && `cannot write: ${writeError}`,
    ...POD_CLASSES.map((name) =>
      list(
        name,
        pods.filter((pod) => pod.protected && pod.class === name),
      ),
    ),
    list(
      'not protected',
      pods.filter((pod) => !pod.protected),
    ),
    pool && `batch pool (${pool.source}): ${both(pool.size)}, of which pods request ${both(pool.requested)}`,
  ];
  return lines.flatMap((text): Row[] => (text ? [['Cluster', text]] : []));
}

function connection({ state, error, nodeName, policy }: KubeStatus): Condition[] {
  if (state === 'off') return note('kubernetes', 'no Kubernetes API is configured, so a pod’s class is its QoS tier’s');
  if (error) return problem('kubernetes', `going by the last known state of Kubernetes: ${error}`, 'warn');
  return note('kubernetes', state === 'connected' && `watching ${nodeName}; the policy is ${policy ?? 'none'}`);
}

export const KUBE_VIEW: View<{ kubernetes: KubeStatus }> = {
  part: 'kubernetes',
  gauges: within(KUBE_GAUGES, ({ kubernetes }) => (kubernetes.state === 'off' ? null : kubernetes)),
  conditions: ({ kubernetes }) => [
    ...connection(kubernetes),
    ...problem(
      'pool',
      kubernetes.pool?.isStale && 'Koordinator’s batch pool reads zero, so no new containers are placed',
    ),
    ...kubernetes.problems.flatMap((message) => problem('inputs', message)),
    ...problem('koordlet', kubernetes.koordletWarning, 'warn'),
    // As a problem, this would change the ColocationNode's status, and so call for one more write.
    ...note('writes', kubernetes.writeError && `Kubernetes cannot be written to: ${kubernetes.writeError}`, 'warn'),
  ],
  rows,
};
