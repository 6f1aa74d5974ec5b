// Workloads for the chart's tide, on a control plane that runs their controllers.
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { kubePath } from '../../../scripts/setup/kube.js';
import { cotenant } from '../cli.js';
import { until } from '../wait.js';
import { NAME, NAMESPACE, prepareContainer } from './chart.js';

export const TIDE_CONTROLLERS = ['cronjob', 'deployment', 'replicaset', 'statefulset', 'horizontalpodautoscaling'];
export const CRON_JOB = `${NAME}-tide`;
export const APPS = '/apis/apps/v1/namespaces/default';

/** Before the start. An HPA's minimum of 0 is behind a feature gate, which the server takes only as a flag. */
export function allowScaleToZero(kube) {
  const dir = join(kube.dir, 'gated');
  mkdirSync(dir);
  const script = `#!/bin/sh\nPATH='${kubePath()}' exec kube-apiserver --feature-gates=HPAScaleToZero=true "$@"\n`;
  writeFileSync(join(dir, 'kube-apiserver'), script, { mode: 0o755 });
  process.env.PATH = dir + delimiter + process.env.PATH;
}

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

let jobs = 0;
/** A job of the CronJob's, ahead of the clock. */
export async function startTide(kube) {
  await kube.kubectl('create', 'job', `run-${++jobs}`, '--from', `cronjob/${CRON_JOB}`, '--namespace', NAMESPACE);
  return tidePod(kube, `job-name=run-${jobs}`);
}

/** Reports the end of a job's pod, as kubelet would. */
export const succeed = (kube, { metadata }) =>
  kube.patch(`/api/v1/namespaces/${NAMESPACE}/pods/${metadata.name}/status`, { status: { phase: 'Succeeded' } });
