import type { KubeStatus } from '../model/kube.js';
import type { Status } from '../model/status.js';
import { type Amounts, POD_CLASSES } from '../model/steering.js';
import { formatBytes, formatCores } from '../model/units.js';
import { type Gauges, one, type Series } from './series.js';

const SHOWN_PODS = 5;

const poolFigures = ({ pool }: KubeStatus, resource: keyof Amounts): Series => [
  [{ figure: 'pool' }, pool?.size[resource]],
  [{ figure: 'requested' }, pool?.requested[resource]],
];

export const KUBE_GAUGES: Gauges<KubeStatus> = [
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

export const STEERING_GAUGES: Gauges<Status> = [
  ['hold_until_seconds', 'When the operator’s hold ends.', [], (s) => one(s.hold && Date.parse(s.hold.until) / 1e3)],
  ['forecast_pods_cores', 'What the pods are expected to use.', [], (s) => one(s.forecast.podsCores?.value)],
  [
    'forecast_error_cores',
    'Mean error over the last ten minutes.',
    ['method'],
    ({ forecast: { podsCores } }) => [
      [{ method: 'chosen' }, podsCores?.error],
      [{ method: 'same_as_now' }, podsCores?.sameAsNowError],
    ],
  ],
];

export function steeringRows({ kubernetes, forecast: { podsCores } }: Status): [label: string, text: string][] {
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
  const rows = lines.flatMap((text): [string, string][] => (text ? [['Cluster', text]] : []));
  return podsCores
    ? [...rows, ['Forecast', `pods will use ${formatCores(podsCores.value)}: ${podsCores.method}`]]
    : rows;
}
