// The chart's NodeManager pod, with a real RM, NodeManager and daemon. The test does kubelet's part, in kubelet's order.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { cotenant, MAIN, setArgs } from '../../rigs/cli.js';
import { STATE_DIR, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { installChart, NAME, NAMESPACE, prepareContainer } from '../../rigs/kubernetes/chart.js';
import { Kube } from '../../rigs/kubernetes/kube.js';
import { APPS, addWorkload, startTide } from '../../rigs/kubernetes/tide.js';
import { SHRINK } from '../../rigs/servers/cluster-scene.js';
import { until } from '../../rigs/wait.js';

const kube = new Kube({ forHelm: true });
const PODS = '/api/v1/namespaces/yarn/pods';
const NODE_ID = 'yarn.hadoop.apache.org/node-id';
const PREEMPTED = -102;
const escorts = [];
let yarn;
let pod;
let settings;

const install = (nodeManager, { schedules, tide } = {}) =>
  installChart(kube, {
    mode: 'enforce',
    config: { kubernetes: { nodeManagerNamespace: 'yarn' }, schedules },
    tide,
    hadoopConf: { hostPath: yarn.confDir },
    priorityClasses: { enabled: true },
    nodeManager: { enabled: true, image: 'rig.invalid/hadoop:1', ...nodeManager },
  });
const memoryMb = async () => (await yarn.node()).totalResource.memory;
const untilMemory = (expected) => until(`the RM to have ${expected} MB`, async () => (await memoryMb()) === expected);
const runHook = ({ containers: [{ lifecycle }] }) =>
  promisify(execFile)(lifecycle.preStop.exec.command[0], lifecycle.preStop.exec.command.slice(1));

async function startEscort() {
  const { args, env, token } = await prepareContainer(kube, pod, 'escort');
  // A file like a keytab, which is only its owner's to read, and no more powers than the container has.
  chownSync(args.at(-1), 65534, 65534);
  chmodSync(args.at(-1), 0o400);
  const { add = [] } = pod.spec.containers[1].securityContext.capabilities;
  const powers = `--bounding-set=${['-all', ...add.map((name) => `+${name.toLowerCase()}`)]}`;
  const child = spawn('setpriv', [powers, '--inh-caps=-all', process.execPath, MAIN, ...args], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const escort = { child, token, log: '', status: once(child, 'close').then(([status]) => status) };
  child.stdout.on('data', (chunk) => (escort.log += chunk));
  escorts.push(escort);
  await until('the escort', () => assert.match(escort.log, /escorting/) ?? true);
  return escort;
}

before(async () => {
  [yarn] = await Promise.all([startYarn(), kube.start()]);
  await kube.create('/api/v1/namespaces', { metadata: { name: 'yarn' } });
  await kube.addNode('worker-1', { labels: { 'cotenant.dev/node-manager': 'true' } });
  await kube.addNode('worker-2');
  await install();
  pod = await until('the pod', async () => (await kube.get(PODS)).items.find(({ spec }) => spec.nodeName));
  const own = `/api/v1/namespaces/${NAMESPACE}`;
  const config = parse((await kube.get(`${own}/configmaps/${NAME}`)).data['config.yaml']);
  const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Node', name: 'worker-1' } };
  const { token } = (await kube.create(`${own}/serviceaccounts/${NAME}/token`, { spec })).status;
  const kubernetes = { ...config.kubernetes, kubeconfig: kube.kubeconfig('daemon', { token }), nodeName: 'worker-1' };
  settings = { mode: config.mode, stateDir: STATE_DIR, yarn: config.yarn, kubernetes, ...SHRINK };
});
after(async () => {
  for (const { child } of escorts) child.kill('SIGKILL');
  await stopDaemons();
  await Promise.all([yarn?.stop(), kube.stop()]);
});

async function findings(name, more) {
  const { stdout } = await cotenant(['check', '--json', ...setArgs({ ...settings, ...more })]);
  return JSON.parse(stdout).checks.flatMap((one) => (one.name === name ? `${one.status} ${one.detail}` : []));
}

test('it runs on the labelled node alone, and its escort gives it the id that the daemon looks for', async () => {
  const { items } = await kube.get(PODS);
  assert.deepEqual(
    items.map(({ spec }) => [spec.nodeName, spec.priorityClassName]),
    [['worker-1', 'cotenant-online']],
  );
  assert.doesNotMatch(JSON.stringify(pod.spec.containers[0].volumeMounts), /serviceaccount/);
  assert.match(String(await findings('nodemanager-pod')), /^warn .* has no annotation/);

  const { token } = await startEscort();
  assert.equal((await kube.get(`${PODS}/${pod.metadata.name}`)).metadata.annotations[NODE_ID], yarn.nodeId);
  assert.deepEqual(await findings('nodemanager-pod'), [`ok yarn/${pod.metadata.name} is ${yarn.nodeId}`]);
  const elsewhere = { 'kubernetes.nodeManagerNamespace': 'other' };
  assert.match(String(await findings('nodemanager-pod', elsewhere)), /^warn .* is not in other/);

  await kube.create(PODS, {
    metadata: { name: 'other' },
    spec: { nodeName: 'worker-2', containers: [{ name: 'main', image: 'none' }] },
  });
  await assert.rejects(kube.patch(`${PODS}/other/status`, { metadata: { labels: { a: 'b' } } }, token), /its own pod/);
  await assert.rejects(kube.patch(`${PODS}/${pod.metadata.name}`, { metadata: { labels: { a: 'b' } } }, token), /403/);
});

test('check tells when a policy takes the place of the schedules that the tide follows', async () => {
  const schedules = [{ name: 'day', start: '0 8 * * *', timeZone: 'UTC', cpu: '20%' }];
  const path = '/apis/cotenant.dev/v1alpha1/colocationpolicies';
  assert.deepEqual(await findings('schedules', { schedules }), []);
  const policy = { apiVersion: 'cotenant.dev/v1alpha1', kind: 'ColocationPolicy', metadata: { name: 'mixed' } };
  await kube.create(path, { ...policy, spec: { schedules } });
  assert.match(String(await findings('schedules', { schedules })), /^warn the policy mixed replaces/);
  await kube.remove(path);
});

test('a drain keeps nothing new and kills nothing old, while the daemon stands back, even through its restart', async () => {
  // An expired deadline, under which a careless shrink would kill.
  await yarn.resize({ memoryMb: 8191, timeoutMs: 0 });
  const daemon = await startDaemon(settings);
  await untilMemory(3072);
  const isOurs = ({ name }) => name === `yarn/${pod.metadata.name}`;
  assert.equal((await daemon.status()).kubernetes.pods.find(isOurs).protected, false);
  const job = await yarn.submit();
  const gates = [0, 1].map((index) => join(kube.dir, `gate-${index}`));
  for (const gate of gates) job.request({ command: `until [ -e ${gate} ]; do sleep 0.2; done`, memoryMb: 1536 });
  await until('the containers', () => job.started.length === 2);
  // Before the drain, since the RM would then reject them: it has no other node.
  job.request({ command: 'sleep 600' });
  job.request({ command: 'sleep 600', count: 2, memoryMb: 1536 });
  await until('three more to wait for room', async () => (await yarn.clusterMetrics()).containersPending === 3);

  const [escort] = escorts;
  let isHeld = true;
  const hook = runHook(pod.spec).finally(() => (isHeld = false));
  escort.child.kill('SIGTERM');
  const untilStoodBack = (one) =>
    until('the daemon', async () => /is draining/.test((await one.status()).yarn.warning));
  await untilStoodBack(daemon);
  assert.equal(await daemon.metric('cotenant_yarn_operator_conflict'), 0);
  assert.deepEqual([await daemon.stop(), await memoryMb()], [0, 3070]);
  const successor = await startDaemon(settings);
  await untilStoodBack(successor);

  // The RM nearly always fills a place before the escort can follow. This makes it always.
  escort.child.kill('SIGSTOP');
  writeFileSync(gates[0], '');
  await until('the smaller one to take its place', () => job.started.length === 3);
  escort.child.kill('SIGCONT');
  await until('the newcomer to be preempted', () => job.finished.length === 2);
  await untilMemory(1534);
  assert.equal(isHeld, true);
  writeFileSync(gates[1], '');
  await hook;
  await until('the job to hear', () => job.finished.length === 3);
  assert.deepEqual(
    [await escort.status, job.started.length, job.finished.map(({ exitStatus }) => exitStatus)],
    [0, 3, [0, PREEMPTED, 0]],
  );
  assert.deepEqual(successor.events('node_resized'), []);

  process.kill(yarn.nodeManagerPid, 'SIGTERM');
  await until('the NodeManager to stop', () => !yarn.nodeManagerRunning);
  await yarn.startNodeManager();
  await untilMemory(3072);
  await until('those that waited', () => job.started.length === 5);
  await job.stop();
  assert.equal(await successor.stop(), 0);
  await untilMemory(8192);
});

/** Leaves the journal of a daemon that has not seen the node closed. Returns the size after a restore. */
async function restoreClosed() {
  const daemon = await startDaemon(settings);
  await untilMemory(3072);
  await daemon.stop('SIGKILL');
  await yarn.resize({ memoryMb: 1, vcores: 1 });
  await untilMemory(1);
  assert.equal((await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })])).status, 0);
  return memoryMb();
}

test('a daemon that has not noticed a drain does not open the node again', async () => {
  assert.equal(await restoreClosed(), 1);
  await yarn.resize({ memoryMb: 8192, vcores: 8 });
  await untilMemory(8192);
});

test('the hook gives up on a container that outlasts the drain, and a new escort opens the node again', async () => {
  const job = await yarn.submit();
  job.request({ command: 'sleep 600' });
  await until('the container', () => job.started.length === 1);
  const escort = await startEscort();
  escort.child.kill('SIGTERM');
  await untilMemory(510);
  await install({ drainSeconds: 2, updateStrategy: { type: 'OnDelete' } });
  await runHook((await kube.get(`/apis/apps/v1/namespaces/yarn/daemonsets/${NAME}-node-manager`)).spec.template.spec);
  assert.deepEqual([escort.child.exitCode, job.finished], [null, []]);
  escort.child.kill('SIGKILL');
  await startEscort();
  await untilMemory(8192);
  await job.stop();
});

test('YARN has left in the lead, while the tide still holds the pods back', async () => {
  await addWorkload(kube, 'deployments', 'web');
  const tide = { enabled: true, workloads: [{ namespace: 'default', name: 'web', replicas: 1, during: { day: 4 } }] };
  const replicasWithDayIn = async (minutes) => {
    const from = new Date(Date.now() + minutes * 60_000).toISOString();
    // With no ramp, only the lead can make YARN leave early.
    await install({}, { schedules: [{ name: 'day', from, for: '1d', drain: '0s', memory: '25%' }], tide });
    assert.equal((await (await startTide(kube)).run()).status, 0);
    return (await kube.get(`${APPS}/deployments/web`)).spec.replicas;
  };
  const job = await yarn.submit();
  for (let count = 0; count < 2; count++) job.request({ command: 'sleep 600', memoryMb: 2048 });
  await until('the containers', () => job.started.length === 2);
  assert.equal(await replicasWithDayIn(14), 1);

  const { schedules } = parse(
    (await kube.get(`/api/v1/namespaces/${NAMESPACE}/configmaps/${NAME}`)).data['config.yaml'],
  );
  const { 'yarn.capacity': _, ...full } = settings;
  const daemon = await startDaemon({ ...full, ...MAY_SHRINK, schedules, 'eviction.grace': '1s' });
  await until('a preemption', () => job.finished.length > 0);
  assert.deepEqual(
    (await daemon.untilEvents('container_evicted')).map(({ reason, route }) => [reason, route]),
    [['planned', 'rm']],
  );
  await until('YARN to fit its share', async () => (await yarn.node()).usedMemoryMB <= 2048);
  assert.match((await (await startTide(kube)).run()).stdout, /stays at 1/);
  assert.equal(await replicasWithDayIn(0), 4);
  await job.stop();
  // Its DaemonSet has changed meanwhile, so it takes this for an upgrade, and leaves the node small.
  assert.equal(await daemon.stop(), 0);
});

test('neither an RM nor a NodeManager that is down holds up a stop', async () => {
  const [first, second] = [escorts.at(-1), await startEscort()];
  await yarn.stopResourceManager();
  first.child.kill('SIGTERM');
  assert.equal(await first.status, 0);
  assert.match(first.log, /cannot be closed.*the node is empty/s);
  await yarn.stopNodeManager();
  second.child.kill('SIGTERM');
  assert.deepEqual([await second.status, existsSync('/run/escort/state/escorting')], [0, false]);
  assert.match(second.log, /the NodeManager is not running/);
});

test('where the scheduler’s minimum is as small as a closed node, the daemon stays above it, so a drain is still known', async () => {
  await yarn.stop();
  yarn = await startYarn({ properties: { 'yarn.scheduler.minimum-allocation-mb': 1 } });
  settings = { ...settings, yarn: { confDir: yarn.confDir } };
  const { 'yarn.minimumOffer': _, ...withoutStatedFloor } = settings;
  const daemon = await startDaemon(withoutStatedFloor);
  const floor = await until('the floor', async () => (await daemon.status()).yarn.floor);
  assert.equal(floor.size.memoryMb, 2);
  await daemon.stop();
  await untilMemory(8192);
  assert.equal(await restoreClosed(), 1);
});
