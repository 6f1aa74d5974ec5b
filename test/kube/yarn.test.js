// From a training pod to the real ResourceManager, and back to the scheduler.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cgroup } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { clearState } from '../rigs/daemon.js';
import {
  ALLOCATIONS,
  batch,
  KubeScene,
  NODE,
  NODE_MANAGER_LABEL,
  NODE_NAME,
  PODS,
} from '../rigs/kubernetes/kube-scene.js';
import { untilQuota } from '../rigs/scene.js';
import { ClusterScene, FULL } from '../rigs/servers/cluster-scene.js';
import { until } from '../rigs/wait.js';

const PREEMPTED = -102;
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/koordinator-system/leases';
const OTHER_PARTY = { name: 'ray', priority: 'koord-free', resources: batch('1k', '1Gi'), note: 'kept' };
// The rig's own size is more than the sandbox has, and a ceiling in bytes would be scaled by that.
const FITTING = { 'yarn.capacity.memory': '4Gi' };
const hadoop = new ClusterScene();
const scene = KubeScene.forTests({ keepsCgroups: true });
const { kube } = scene;
const yarn = new Cgroup('/hadoop-yarn');

const start = (settings) => scene.start({ ...hadoop.settings, ...settings });
const untilState = (daemon, state) => until(state, async () => (await daemon.status()).yarn.state === state);
const untilEntry = (resources) =>
  until(`the entry ${JSON.stringify(resources)}`, async () => {
    assert.deepEqual(await scene.allocations(), [
      OTHER_PARTY,
      { name: 'hadoop-yarn', priority: 'koord-batch', resources },
    ]);
    return true;
  });

async function setLease(renewedAtMs) {
  const renewTime = new Date(renewedAtMs).toISOString().replace('Z', '000Z');
  await kube.remove(LEASES);
  await kube.create(LEASES, { metadata: { name: 'koordinator-yarn-operator' }, spec: { renewTime } });
}

test('binding a training pod lowers YARN’s limit and then the RM’s figure, and deleting it gives both back', async () => {
  await scene.setPool('2k', '8Gi');
  await hadoop.runContainers(1);
  const daemon = await start(FITTING);
  await until('adoption', () => yarn.children.length === 1);
  await scene.bind('trainer', { requests: batch('1k', '7Gi') });
  await untilQuota(yarn, 1);
  await hadoop.untilSize('8 vcores, 1024 MB');
  const at = (pattern) => daemon.logs.findIndex(({ msg }) => pattern.test(msg));
  await until('the log', () => at(/resize .* to 8 vcores, 1024 MB/) > 0);
  assert.ok(at(/CPU limit is 1 core/) < at(/resize .* to 8 vcores, 1024 MB/));
  await kube.remove(`${PODS}/trainer`);
  await untilQuota(yarn, Infinity);
  await hadoop.untilSize('8 vcores, 4096 MB');
  assert.deepEqual(hadoop.job.finished, []);
});

test('after the grace, the RM preempts what a waiting pod’s request leaves no room for', async () => {
  await scene.setPool('2k', '8Gi');
  await hadoop.runContainers(4, { memoryMb: 1024 });
  await start({ ...FITTING, 'eviction.grace': '1s' });
  await scene.bind('trainer', { requests: batch('100', '6Gi') });
  await until('the preemptions', () => hadoop.job.finished.length === 2);
  await until('the books', async () => (await hadoop.yarn.node()).usedMemoryMB === 2048);
  assert.deepEqual(
    hadoop.job.finished.map(({ exitStatus }) => exitStatus),
    [PREEMPTED, PREEMPTED],
  );
});

test('a small waiting pod does not hurry the shrink that a fallen pool causes', async () => {
  await scene.setPool('2k', '1Gi');
  await scene.bind('stuck', { requests: batch('100', '1Mi') });
  await hadoop.runContainers(4, { memoryMb: 1024 });
  const daemon = await start({ ...FITTING, 'eviction.grace': '1s' });
  await until('a preemption', () => hadoop.job.finished.length > 0);
  await until('the books', async () => (await hadoop.yarn.node()).usedMemoryMB === 3072);
  assert.equal((await daemon.untilEvents('container_evicted')).length, 1);
});

test('a hold on memory shrinks the node, and its release grows it', async () => {
  await start();
  await cotenant(['hold', '--memory', '25%', '--for', '1h']);
  await hadoop.untilSize('8 vcores, 2048 MB');
  await cotenant(['hold', '--release']);
  await hadoop.untilSize(FULL);
});

test('a pool that reads zero stops placement and raises the alarm, but neither starves nor evicts', async () => {
  await scene.setPool('2k', '8Gi');
  await hadoop.runContainers(3);
  const daemon = await start({ 'eviction.grace': '0s' });
  await scene.setPool('0', '0');
  await hadoop.untilSize('8 vcores, 1535 MB');
  hadoop.job.request({ command: 'sleep 600' });
  await until('the request to wait', async () => (await hadoop.yarn.clusterMetrics()).containersPending === 1);
  await scene.untilFleetSees('the alarm', ({ problems }) => /pool reads zero/.test(problems));
  await untilState(daemon, 'synced');
  assert.deepEqual([await daemon.metric('cotenant_batch_pool_stale'), yarn.quotaCores], [1, Infinity]);
  assert.deepEqual([hadoop.job.started.length, hadoop.job.finished, daemon.events('container_evicted')], [3, [], []]);
  await scene.setPool('2k', '8Gi');
  await until('the container', () => hadoop.job.started.length === 4);
});

test('a pod that asks for 90% of the pool is scheduled onto a node full of YARN work, unless all of that is reported', async () => {
  kube.startScheduler();
  await scene.setPool('2k', '8Gi');
  await scene.annotate({ [ALLOCATIONS]: { allocations: [OTHER_PARTY] } });
  await hadoop.runContainers(2, { memoryMb: 4096 });
  // As koord-manager does.
  const publish = async () => {
    const [cpu, memory] = Object.values((await scene.allocations())[1].resources).map(Number);
    const left = batch(String(Math.max(0, 2000 - cpu)), String(8 * 2 ** 30 - memory));
    await kube.patch(`${NODE}/status`, { status: { allocatable: left, capacity: left } });
  };
  const pod = () => kube.get(`${PODS}/large`);

  const whole = await start({ 'batch.report': 'allocation' });
  await untilEntry(batch('2000', String(8 * 2 ** 30)));
  await publish();
  await scene.bind('large', { nodeName: undefined, requests: batch('1800', String(Math.floor(0.9 * 8 * 2 ** 30))) });
  await until('the scheduler to refuse it', async () => (await pod()).status.conditions[0].reason === 'Unschedulable');
  assert.equal(await whole.stop(), 0);
  assert.deepEqual(await scene.allocations(), [OTHER_PARTY]);

  await start();
  await untilEntry(batch('60', String(512 * 2 ** 20)));
  await publish();
  await until('it to be scheduled', async () => (await pod()).spec.nodeName === 'worker-1');
  await untilQuota(yarn, 0.2);
});

test('while yarn-operator resizes the node the RM is sent nothing, and once it has gone the daemon takes over', async () => {
  await setLease(Date.now() + 600_000);
  await scene.setPool('1500', '6Gi');
  const daemon = await start();
  await hadoop.untilSize('8 vcores, 6144 MB');

  // What it does at each change of the Node: its own size, and then its own entry.
  const entry = { name: 'hadoop-yarn', priority: 'koord-batch', resources: batch('0', '0') };
  const resizes = daemon.events('node_resized').length;
  await hadoop.yarn.resize({ vcores: 2, memoryMb: 6443 });
  await scene.annotate({ [ALLOCATIONS]: { allocations: [entry] } });
  await untilState(daemon, 'yielding');
  await scene.bind('trainer', { requests: batch('1k', '1Gi') });
  await until('a new offer', async () => (await daemon.status()).yarn.offer.memoryMb === 2048);
  await scene.untilFleetSees('the alarm', ({ problems }) => /yarn-operator is resizing/.test(problems));
  assert.equal(await daemon.metric('cotenant_yarn_operator_conflict'), 1);
  assert.deepEqual([daemon.events('node_resized').length, await scene.allocations()], [resizes, [entry]]);

  await setLease(Date.now() - 600_000);
  await hadoop.untilSize('8 vcores, 2048 MB');
  await until('its entry to go', async () => (await scene.allocations()).length === 0);
});

test('a size that yarn-operator left before the start is not taken for the full one', async () => {
  await setLease(Date.now() - 600_000);
  await scene.setPool('1500', '6Gi');
  await hadoop.yarn.resize({ vcores: 2, memoryMb: 6443 });
  const daemon = await start();
  await untilState(daemon, 'yielding');
  await hadoop.untilSize('8 vcores, 6144 MB');
  assert.equal(await daemon.stop(), 0);
  await hadoop.untilSize(FULL);
});

test('restore --node clears the marks and the size of a node whose journal is lost', async () => {
  await scene.setPool('2k', '8Gi');
  await scene.annotate({ [ALLOCATIONS]: { allocations: [OTHER_PARTY] } });
  await hadoop.runContainers(1);
  const daemon = await start({ ...FITTING, 'batch.report': 'allocation' });
  await until('the entry', async () => (await scene.allocations()).length === 2);
  await hadoop.untilSize('8 vcores, 4096 MB');
  const named = RegExp(`YARN jobs .* ${hadoop.job.id} "shell-job" \\(\\w+, in \\S*default\\)`);
  await until('the application to be named', async () => named.test((await cotenant(['status'])).stdout));
  await daemon.stop('SIGKILL');
  clearState();
  await kube.patch(NODE, { metadata: { labels: { 'cotenant.dev/pressure': 'true' } } });

  const settings = { 'yarn.resourceManagers': hadoop.yarn.rmUrls, 'kubernetes.kubeconfig': kube.adminConfig };
  const restore = (name) => cotenant(['restore', '--node', name, ...setArgs(settings)]);
  const stranger = await restore('worker-2');
  assert.match(
    `${stranger.status} ${stranger.stderr}`,
    /^1 .*Kubernetes has no such node\n.*no running node of that name/,
  );
  // In the RM the node has another name, which its NodeManager's pod tells.
  const annotations = { 'yarn.hadoop.apache.org/node-id': hadoop.yarn.nodeId };
  await scene.bind('node-manager', { labels: NODE_MANAGER_LABEL, annotations });
  const moveTo = (podIP) => kube.patch(`${PODS}/node-manager/status`, { status: { podIP, podIPs: [{ ip: podIP }] } });
  await moveTo('127.0.0.2');
  assert.match((await restore(NODE_NAME)).stderr, /no running node of that name/);
  await kube.patch(NODE, { metadata: { labels: { 'cotenant.dev/pressure': 'true' } } });
  await moveTo('127.0.0.1');
  assert.match((await restore(NODE_NAME)).stdout, /restored the marks on the node worker-1\nrestored the size of /);
  await hadoop.untilSize(FULL);
  assert.deepEqual(
    [await scene.allocations(), (await kube.get(NODE)).metadata.labels],
    [[OTHER_PARTY], { pool: 'mixed' }],
  );
  assert.match((await restore(NODE_NAME)).stdout, /^restored the size of \S+ 8 vcores, 8192 MB\n$/);
  await yarn.remove();
});
