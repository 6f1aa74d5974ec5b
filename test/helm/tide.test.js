// The chart's options on a real control plane. Each job's own command runs here, with its pod's files and token.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { CHART, installChart, NAME, NAMESPACE } from '../rigs/chart.js';
import { cotenant } from '../rigs/cli.js';
import { Kube } from '../rigs/kube.js';
import { PODS } from '../rigs/kube-scene.js';
import { APPS, addWorkload, CRON_JOB, TIDE_CONTROLLERS, tidePod } from '../rigs/tide.js';
import { until } from '../rigs/wait.js';

const kube = new Kube({ forHelm: true, controllers: TIDE_CONTROLLERS });
const HPAS = '/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers';
before(() => kube.start());
after(() => kube.stop());

/** Schedules that take turns, in a zone that is not the machine's, where the day began this many hours ago. */
function dayAndNight(hoursAgo) {
  const startOf = (hours) => `0 ${new Date(Date.now() + (8 - hours) * 3_600_000).getUTCHours()} * * *`;
  return [
    { name: 'day', start: startOf(hoursAgo), timeZone: 'Asia/Shanghai', cpu: '20%' },
    { name: 'night', start: startOf(hoursAgo - 12), timeZone: 'Asia/Shanghai', cpu: '60%' },
  ];
}
const [BY_DAY, BY_NIGHT] = [dayAndNight(3), dayAndNight(15)];
const workload = (name, more) => ({ namespace: 'default', name, replicas: 0, during: { day: 3 }, ...more });
const WORKLOADS = [workload('web'), workload('cache', { kind: 'StatefulSet' }), workload('api')];

let jobs = 0;
async function installTide(schedules, tide) {
  await installChart(kube, { config: { schedules }, tide: { enabled: true, workloads: WORKLOADS, ...tide } });
  await kube.kubectl('create', 'job', `run-${++jobs}`, '--from', `cronjob/${CRON_JOB}`, '--namespace', NAMESPACE);
  return tidePod(kube, `job-name=run-${jobs}`);
}

function addAutoscaler(name, target) {
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: target };
  return kube.create(HPAS, { metadata: { name }, spec: { scaleTargetRef, minReplicas: 1, maxReplicas: 5 } });
}
const replicasOf = async (path) => (await kube.get(`${APPS}/${path}`)).spec.replicas;
const minimumOf = async (name) => (await kube.get(`${HPAS}/${name}`)).spec.minReplicas;
const levels = () => Promise.all([replicasOf('deployments/web'), replicasOf('statefulsets/cache'), minimumOf('api')]);

test('the options are off by default, and bad values are explained', async () => {
  assert.doesNotMatch(await kube.helm('template', CHART), /kind: (CronJob|PriorityClass)|node-manager|adoptFromPod/);
  const tide = (...workloads) => ({ config: { schedules: BY_DAY }, tide: { enabled: true, workloads } });
  const bad = [
    [tide(), /tide.workloads is empty/],
    [tide(workload('web', { during: { dya: 3 } })), /none named dya; its names are \[day night\]/],
    [tide(workload('web'), workload('web')), /default\/web is listed twice/],
    [tide(workload('web', { kind: 'Job' })), /workloads.0.kind/],
    [tide(workload('web', { replicas: -1 })), /workloads.0.replicas/],
    [{ nodeManager: { enabled: true } }, /nodeManager.image is empty/],
    [{ nodeManager: { enabled: true, image: 'hadoop' } }, /nodeManager needs hadoopConf/],
    [{ nodeManager: { drainSeconds: '10m' } }, /drainSeconds/],
    [{ priorityClasses: { enabled: true, online: { value: 1 } } }, /online.value must be greater/],
  ];
  for (const [values, message] of bad)
    await assert.rejects(kube.helm('template', CHART, '--values', kube.write('bad.json', values)), { stderr: message });
});

test('an install in mid-window scales up, through the HPA where there is one, and may touch nothing else', async () => {
  for (const name of ['web', 'api', 'search']) await addWorkload(kube, 'deployments', name);
  await addWorkload(kube, 'statefulsets', 'cache');
  await addAutoscaler('api', 'api');
  const job = await installTide(BY_DAY);
  assert.match((await job.run('--dry-run')).stdout, /web: .* would go from 1 to 3 for the schedule day/);
  assert.deepEqual(await levels(), [1, 1, 1]);
  assert.deepEqual([(await job.run()).status, await levels()], [0, [3, 3, 3]]);
  await until('the HPA to add pods', async () => (await kube.get(`${PODS}?labelSelector=app=api`)).items.length === 3);
  assert.equal((await job.run()).stdout.match(/stays at 3/g).length, 3);
  for (const path of ['search/scale', 'web'])
    await assert.rejects(kube.patch(`${APPS}/deployments/${path}`, { spec: { replicas: 2 } }, job.token), /403/);

  const misspelt = kube.write('workloads.json', { workloads: [workload('web', { during: { dya: 3 } })] });
  const { status, stderr } = await cotenant(['tide', misspelt, '--config', '/run/tide/config.yaml']);
  assert.deepEqual([status, /workloads.0.during: there is no schedule named dya/.test(stderr)], [2, true]);
});

test('at night they go down, and a workload that is missing, or has an HPA of another name, stops no other', async () => {
  await addAutoscaler('search-cpu', 'search');
  const job = await installTide(BY_NIGHT, {
    workloads: [workload('gone'), workload('search', { replicas: 2 }), ...WORKLOADS],
  });
  const { status, stderr } = await job.run();
  assert.deepEqual([status, await levels(), await replicasOf('deployments/search')], [1, [0, 0, 1], 1]);
  assert.match(stderr, /default\/gone: .*HTTP 404.*\n.*default\/search: .*give this workload "hpa: search-cpu"/);
});

test('a rise waits for the delay, and stops at the HPA’s maximum', async () => {
  const workloads = [workload('search', { hpa: 'search-cpu', replicas: 2, during: { day: 9 } })];
  assert.match((await (await installTide(BY_DAY, { workloads, delay: '8h' })).run()).stdout, /to 2 while YARN leaves/);
  assert.match((await (await installTide(BY_DAY, { workloads })).run()).stdout, /the HPA does not allow 9/);
  assert.equal(await minimumOf('search-cpu'), 5);
});

test('an online pod takes an offline pod’s place, and the daemon knows both classes', async () => {
  const config = { classes: { training: { priorityClasses: ['research'] } } };
  await installChart(kube, { config, priorityClasses: { enabled: true } });
  const { data } = await kube.get(`/api/v1/namespaces/${NAMESPACE}/configmaps/${NAME}`);
  const { stdout } = await cotenant(['config', '--config', kube.write('config.yaml', data['config.yaml'])]);
  assert.deepEqual(parse(stdout).classes, {
    online: { priorityClasses: ['cotenant-online'] },
    training: { priorityClasses: ['research', 'cotenant-offline'] },
  });

  await kube.addNode('worker-1');
  const containers = [{ name: 'main', image: 'none', resources: { requests: { cpu: '1500m' } } }];
  const add = (name) =>
    until(`the class ${name}`, () =>
      kube.create(PODS, { metadata: { name }, spec: { priorityClassName: `cotenant-${name}`, containers } }),
    );
  assert.equal((await add('offline')).spec.preemptionPolicy, 'Never');
  await until('its place', async () => (await kube.get(`${PODS}/offline`)).spec.nodeName);
  await add('online');
  await until('the preemption', async () => (await kube.get(`${PODS}/offline`)).metadata.deletionTimestamp);
  await kube.remove(`${PODS}/offline`);
  await until('the online pod’s place', async () => (await kube.get(`${PODS}/online`)).spec.nodeName);
});
