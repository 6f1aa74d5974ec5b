// The shipped pod template before the real scheduler. No two nodes tie, so its random choice never comes into play.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { Kube } from '../rigs/kubernetes/kube.js';
import { PODS } from '../rigs/kubernetes/kube-scene.js';
import { until } from '../rigs/wait.js';

const TEMPLATE = parse(readFileSync('deploy/spark/executor.yaml', 'utf8'));
const PLAIN = { spec: { containers: [{ name: 'executor' }] } };
const PRESSED = { 'cotenant.dev/pressure': 'true' };
const kube = new Kube();
before(async () => (await kube.start()).startScheduler());
after(() => kube.stop());

let pods = 0;
let clusters = 0;

/** Resolves to its node. */
async function place({ spec }, labels, cores, nodeSelector) {
  const name = `pod-${++pods}`;
  const resources = { requests: { cpu: String(cores), memory: `${4 * cores}Gi` } };
  const containers = [{ ...spec.containers[0], image: 'none', resources }];
  await kube.create(PODS, { metadata: { name, labels }, spec: { ...spec, containers, nodeSelector } });
  return until(`${name} to be placed`, async () => (await kube.get(`${PODS}/${name}`)).spec.nodeName);
}

/** New nodes of 16 cores, with this many taken. Returns a function that starts executors on them, and counts by node. */
async function clusterOf(takenCores, labelsOf = {}) {
  const cluster = `cluster-${++clusters}`;
  for (const [name, cores] of Object.entries(takenCores)) {
    await kube.addNode(`${cluster}.${name}`, { cpu: '16', memory: '64Gi', labels: { cluster, ...labelsOf[name] } });
    // Through the scheduler, which proves that it knows of both the node and its load.
    await place(PLAIN, {}, cores, { 'kubernetes.io/hostname': `${cluster}.${name}` });
  }
  return async (template, count, application = 'first') => {
    const labels = { 'spark-role': 'executor', 'spark-app-selector': `${cluster}-${application}` };
    const counts = {};
    for (let index = 0; index < count; index++) {
      const [, name] = (await place(template, labels, 1, { cluster })).split('.');
      counts[name] = (counts[name] ?? 0) + 1;
    }
    return counts;
  };
}

const MIXED = { full: 16, busy: 10, idle: 1 };

test('without the template, four executors pile up on the idle node', async () => {
  assert.deepEqual(await (await clusterOf(MIXED))(PLAIN, 4), { idle: 4 });
});

test('with it, they split two and two', async () => {
  assert.deepEqual(await (await clusterOf(MIXED))(TEMPLATE, 4), { idle: 2, busy: 2 });
});

test('they still start when only one node has room, even one under pressure', async () => {
  const start = await clusterOf({ ...MIXED, busy: 16 }, { idle: PRESSED });
  assert.deepEqual(await start(TEMPLATE, 4), { idle: 4 });
});

test('one application’s executors do not repel another’s', async () => {
  const start = await clusterOf(MIXED);
  assert.deepEqual([await start(TEMPLATE, 1), await start(TEMPLATE, 1, 'second')], [{ idle: 1 }, { idle: 1 }]);
});

test('a node under pressure is passed over, however idle, until the calm ones each have an executor', async () => {
  const start = await clusterOf({ busy: 10, busier: 12, idle: 1 }, { idle: PRESSED });
  assert.deepEqual(await start(TEMPLATE, 2), { busy: 1, busier: 1 });
  assert.deepEqual(await start(TEMPLATE, 1), { idle: 1 });
});
