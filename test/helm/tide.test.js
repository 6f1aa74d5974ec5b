// The chart's options on a real control plane. Each job's own command runs here, with its pod's files and token.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { parse, parseAllDocuments } from 'yaml';
import { cotenant } from '../rigs/cli.js';
import { CHART, installChart, NAME, NAMESPACE, RELEASE } from '../rigs/kubernetes/chart.js';
import { Kube } from '../rigs/kubernetes/kube.js';
import { PODS } from '../rigs/kubernetes/kube-scene.js';
import {
  APPS,
  addWorkload,
  allowScaleToZero,
  CRON_JOB,
  startTide,
  succeed,
  TIDE_CONTROLLERS,
  tidePod,
} from '../rigs/kubernetes/tide.js';
import { until } from '../rigs/wait.js';

const kube = new Kube({ forHelm: true, controllers: TIDE_CONTROLLERS });
const HPAS = '/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers';
const ORIGINAL = 'cotenant.dev/tide-original';
allowScaleToZero(kube);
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

const tideValues = (schedules, workloads, more) => ({
  config: { schedules },
  tide: { enabled: true, workloads, ...more },
});

async function installTide(schedules, workloads = WORKLOADS) {
  await installChart(kube, tideValues(schedules, workloads));
  return startTide(kube);
}

/** Runs the hook that Helm is waiting for, and returns what it printed. */
async function runHook(name, helm) {
  const job = await Promise.race([tidePod(kube, `job-name=${CRON_JOB}-${name}`), helm]);
  const { status, stdout, stderr } = await job.run();
  assert.equal(status, 0, stderr);
  await succeed(kube, job);
  await helm;
  return stdout;
}

function addAutoscaler(name, target, more) {
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: target };
  return kube.create(HPAS, { metadata: { name }, spec: { scaleTargetRef, minReplicas: 1, maxReplicas: 5, ...more } });
}
const originalOf = async (path) => (await kube.get(path)).metadata.annotations?.[ORIGINAL];
const originals = () =>
  Promise.all([`${APPS}/deployments/web`, `${APPS}/statefulsets/cache`, `${HPAS}/api`].map(originalOf));
const replicasOf = async (path) => (await kube.get(`${APPS}/${path}`)).spec.replicas;
const minimumOf = async (name) => (await kube.get(`${HPAS}/${name}`)).spec.minReplicas;
const levels = () => Promise.all([replicasOf('deployments/web'), replicasOf('statefulsets/cache'), minimumOf('api')]);

test('the options are off by default, and bad values are explained', async () => {
  assert.doesNotMatch(await kube.helm('template', CHART), /kind: (CronJob|PriorityClass)|node-manager|adoptFromPod/);
  const tide = (...workloads) => tideValues(BY_DAY, workloads);
  const starting = (start) => tideValues([{ ...BY_DAY[0], start, memory: '30%' }], WORKLOADS);
  const bad = [
    [tide(), /tide.workloads is empty/],
    [tide(workload('web', { during: { dya: 3 } })), /none named dya; its names are \[day night\]/],
    [tide(workload('web'), workload('web')), /default\/web is listed twice/],
    [tide(workload('web', { kind: 'Job' })), /workloads.0.kind/],
    [tide(workload('web', { replicas: -1 })), /workloads.0.replicas/],
    [tideValues(BY_DAY, WORKLOADS, { lead: '15' }), /lead/],
    [starting('0 0 * * 1'), /add a schedule named before-day/],
    [starting('0 */6 * * *'), /add a schedule named before-day/],
    [{ nodeManager: { enabled: true } }, /nodeManager.image is empty/],
    [{ nodeManager: { enabled: true, image: 'hadoop' } }, /nodeManager needs hadoopConf/],
    [{ nodeManager: { drainSeconds: '10m' } }, /drainSeconds/],
    [{ priorityClasses: { enabled: true, online: { value: 1 } } }, /online.value must be greater/],
  ];
  for (const [values, message] of bad)
    await assert.rejects(kube.helm('template', CHART, '--values', kube.write('bad.json', values)), { stderr: message });
});

test('the daemons get each share of memory a lead earlier than the tide does', async () => {
  const leadsOf = async (schedules, more) => {
    const file = kube.write('lead.json', tideValues(schedules, [workload('web')], more));
    const documents = parseAllDocuments(await kube.helm('template', RELEASE, CHART, '--values', file));
    const [daemons, tides] = [NAME, CRON_JOB].map((name) => {
      const { data } = documents.map((one) => one.toJS()).find((one) => one?.data && one.metadata.name === name);
      return data['config.yaml'];
    });
    assert.deepEqual(parse(tides).schedules, schedules);
    const { status, stderr } = await cotenant(['config', '--config', kube.write('config.yaml', daemons)]);
    assert.equal(status, 0, stderr);
    return parse(daemons).schedules.slice(schedules.length);
  };
  const share = { timeZone: 'Asia/Shanghai', memory: '30%' };
  const day = { name: 'day', start: '0 8 * * 1-5', drain: '1h', ...share };
  const schedules = [
    { ...day, cpu: '20%' },
    { start: '05 0,12 * * *', for: '1h', ...share },
    { name: 'sale', from: '2027-01-01T00:00', for: '1d', ...share },
    { name: 'launch', from: '2027-03-01 09:30:20+05:30', for: '1d', memory: '5%' },
    BY_DAY[1],
  ];
  assert.deepEqual(await leadsOf(schedules), [
    { ...day, name: 'before-day', start: '45 7 * * 1-5', end: day.start },
    { name: 'before-2', start: '50 23,11 * * *', end: '05 0,12 * * *', ...share },
    { name: 'before-sale', from: '2026-12-31T23:45', until: '2027-01-01T00:00', ...share },
    { name: 'before-launch', from: '2027-03-01T09:15:20+05:30', until: schedules[3].from, memory: '5%' },
  ]);
  assert.equal((await leadsOf([day, { ...schedules[2], from: '2027/01/01t00:00' }]))[1].from, '2026-12-31T23:45');
  assert.equal((await leadsOf([day], { lead: '135m' }))[0].start, '45 5 * * 1-5');
  assert.deepEqual(await leadsOf([day], { lead: '0m' }), []);
  const own = { name: 'before-day', start: '45 23 * * 0', for: '15m', ...share };
  assert.deepEqual(await leadsOf([{ ...day, start: '0 0 * * 1' }, own]), []);
});

test('an install in mid-window scales up, through the HPA where there is one, and may touch nothing else', async () => {
  for (const name of ['web', 'api', 'search']) await addWorkload(kube, 'deployments', name);
  await addWorkload(kube, 'statefulsets', 'cache');
  await addAutoscaler('api', 'api');
  const job = await installTide(BY_DAY);
  assert.match((await job.run('--dry-run')).stdout, /web: .* would go from 1 to 3 for the schedule day/);
  assert.deepEqual([await levels(), await originals()], [[1, 1, 1], Array(3).fill(undefined)]);
  assert.deepEqual([(await job.run()).status, await levels()], [0, [3, 3, 3]]);
  await until('the HPA to add pods', async () => (await kube.get(`${PODS}?labelSelector=app=api`)).items.length === 3);
  assert.equal((await job.run()).stdout.match(/stays at 3/g).length, 3);
  assert.deepEqual(await originals(), ['1', '1', '1']);
  await assert.rejects(kube.patch(`${APPS}/deployments/search`, { spec: { replicas: 2 } }, job.token), /403/);
  const others = [
    [`${APPS}/deployments/web`, { spec: { template: { spec: { serviceAccountName: 'other' } } } }],
    [`${APPS}/deployments/web`, { spec: { paused: true } }],
    [`${APPS}/statefulsets/cache`, { metadata: { annotations: { other: 'yes' } } }],
    [`${HPAS}/api`, { spec: { maxReplicas: 9 } }],
  ];
  for (const [path, change] of others) {
    const attempt = () => kube.patch(`${path}?dryRun=All`, change, job.token);
    await until('the admission policy', () => assert.rejects(attempt, /only the number of replicas/).then(() => true));
  }

  const misspelt = kube.write('workloads.json', { workloads: [workload('web', { during: { dya: 3 } })] });
  const { status, stderr } = await cotenant(['tide', misspelt, '--config', '/run/tide/config.yaml']);
  assert.deepEqual([status, /workloads.0.during: there is no schedule named dya/.test(stderr)], [2, true]);
});

test('at night they go down, and a workload that is missing, or has an HPA of another name, stops no other', async () => {
  await addAutoscaler('search-cpu', 'search');
  const job = await installTide(BY_NIGHT, [workload('gone'), workload('search', { replicas: 2 }), ...WORKLOADS]);
  const { status, stderr } = await job.run();
  assert.deepEqual([status, await levels(), await replicasOf('deployments/search')], [1, [0, 0, 1], 1]);
  assert.match(stderr, /default\/gone: .*HTTP 404.*\n.*default\/search: .*give this workload "hpa: search-cpu"/);
});

test('a workload that is dropped from the list gets its size back, and a rise stops at the HPA’s maximum', async () => {
  const search = workload('search', { hpa: 'search-cpu', replicas: 2, during: { day: 9 } });
  const upgrade = installChart(kube, tideValues(BY_DAY, [search, ...WORKLOADS.slice(1)]));
  assert.match(await runHook('dropped', upgrade), /^.*gone: nothing to restore\n.*web: .* goes from 0 to 1 .*\n$/);
  assert.deepEqual(await levels(), [1, 0, 1]);
  assert.deepEqual(await originals(), [undefined, '1', '1']);
  assert.match((await (await startTide(kube)).run()).stdout, /the HPA does not allow 9/);
  assert.equal(await minimumOf('search-cpu'), 5);

  await runHook('dropped', installChart(kube, { tide: { enabled: false } }));
  assert.deepEqual([await levels(), await minimumOf('search-cpu')], [[1, 1, 1], 1]);
  assert.deepEqual(await originals(), Array(3).fill(undefined));
});

test('an HPA whose minimum was 0 gets that back at night', async () => {
  await addWorkload(kube, 'deployments', 'queue');
  const external = { metric: { name: 'waiting' }, target: { type: 'Value', value: '1' } };
  await addAutoscaler('queue', 'queue', { minReplicas: 0, metrics: [{ type: 'External', external }] });
  const workloads = [...WORKLOADS, workload('queue')];
  await (await installTide(BY_DAY, workloads)).run();
  assert.equal(await minimumOf('queue'), 3);
  await (await installTide(BY_NIGHT, workloads)).run();
  assert.equal(await minimumOf('queue'), 0);
});

test('a restore can be tried, and a spoilt original is reported and kept', async () => {
  const job = await startTide(kube);
  const note = (value) => kube.patch(`${APPS}/deployments/web`, { metadata: { annotations: { [ORIGINAL]: value } } });
  await note('');
  const { status, stdout, stderr } = await job.run('--restore', '--dry-run');
  assert.match(stderr, /default\/web: its annotation .* is not a number/);
  assert.match(stdout, /cache: .* would go from 0 to 1 as before the tide/);
  assert.deepEqual([status, await levels(), await originals()], [1, [0, 0, 1], ['', '1', '1']]);
  await note('1');
});

test('an uninstall at night puts the sizes back, where no late job can undo that, and leaves no rights', async () => {
  await installChart(kube, {
    ...tideValues(BY_NIGHT, [...WORKLOADS, workload('queue')]),
    priorityClasses: { enabled: true },
  });
  const late = await startTide(kube);
  const uninstall = kube.helm('uninstall', RELEASE, '--namespace', NAMESPACE);
  const retiring = `/api/v1/namespaces/${NAMESPACE}/pods?labelSelector=job-name=${NAME}-retire`;
  await succeed(kube, await until('the first hook', async () => (await kube.get(retiring)).items[0]));
  await runHook('restore', uninstall);
  await assert.rejects(kube.patch(`${APPS}/deployments/web`, { spec: { replicas: 0 } }, late.token), /40[13]/);
  assert.deepEqual([await levels(), await minimumOf('queue')], [[1, 1, 1], 0]);
  assert.deepEqual(await originals(), Array(3).fill(undefined));
  const kinds = 'roles,rolebindings,serviceaccounts,configmaps,validatingadmissionpolicies';
  assert.doesNotMatch(await kube.kubectl('get', kinds, '--all-namespaces', '--output', 'name'), /tide/);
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
