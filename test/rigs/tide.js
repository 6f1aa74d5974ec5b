// Workloads for the chart's tide, on a control plane that runs their controllers.
import { NAME, NAMESPACE, prepareContainer } from './chart.js';
import { cotenant } from './cli.js';
import { until } from './wait.js';

export const TIDE_CONTROLLERS = ['cronjob', 'deployment', 'replicaset', 'statefulset', 'horizontalpodautoscaling'];
export const CRON_JOB = `${NAME}-tide`;
export const APPS = '/apis/apps/v1/namespaces/default';

export function addWorkload(kube, plural, name) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: 'none' }] } };
  const spec = { replicas: 1, selector: { matchLabels: { app: name } }, template };
  return kube.create(`${APPS}/${plural}`, { metadata: { name }, spec });
}

/** The first pod that fits the label selector, with a function that runs its command as kubelet would. */
export async function tidePod(kube, selector, timeoutMs) {
  const pods = `/api/v1/namespaces/${NAMESPACE}/pods?labelSelector=${selector}`;
  const pod = await until('a pod of the tide', async () => (await kube.get(pods)).items[0], timeoutMs);
  const { args, env, token } = await prepareContainer(kube, pod, 'tide');
  return { ...pod, token, run: (...more) => cotenant([...args, ...more], { env }) };
}
