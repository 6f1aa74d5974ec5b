// ColocationPolicy, and what the fleet sees of a node.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { Cgroup } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR } from '../rigs/daemon.js';
import { ALLOCATIONS, batch, KubeScene, NODE, POLICIES, ratioOf } from '../rigs/kubernetes/kube-scene.js';
import { spin, startIn } from '../rigs/loads.js';
import { busyNode, quietYarn, untilFloor, untilQuota, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const scene = KubeScene.forTests();
const { kube } = scene;
const share = (cpu, more) => ({ share: { cpu }, ...more });
const untilMode = (daemon, mode) => until(mode, async () => (await daemon.status()).mode === mode);
const writes = (resource) =>
  kube.requests().filter((one) => one.resource === resource && /patch|create/.test(one.verb)).length;
const isLabelled = async () => 'cotenant.dev/pressure' in (await kube.get(NODE)).metadata.labels;

test('a policy applies live, over the ConfigMap and the file, by selector and priority', async () => {
  const yarn = quietYarn();
  await scene.setConfig({ 'colocation-config': ratioOf(70) });
  await scene.start({ 'share.cpu': '90%', 'batch.ratio.cpu': '10%' });
  await untilQuota(yarn, 1.4);
  await scene.setPolicy('elsewhere', share('10%', { priority: 9, nodeSelector: { matchLabels: { pool: 'gpu' } } }));
  await scene.setPolicy('all', { batch: { ratio: { cpu: '100%' } } });
  await untilQuota(yarn, 1.8);
  await scene.setPolicy('mixed', share('60%', { priority: 1, nodeSelector: { matchLabels: { pool: 'mixed' } } }));
  await untilQuota(yarn, 1.2);

  const from = new Date(Date.now() - 60_000).toISOString();
  await scene.setPolicy('mixed', { priority: 1, schedules: [{ name: 'sale', from, for: '1h', cpu: '25%' }] });
  await untilQuota(yarn, 0.5);
  await kube.patch(NODE, { metadata: { labels: { pool: 'gpu' } } });
  await untilQuota(yarn, 0.2);
  await kube.remove(POLICIES);
  await untilQuota(yarn, 1.4);
});

test('a policy sets the mode from the first moment, but never that of a dry run', async () => {
  const yarn = quietYarn();
  await scene.setPolicy('all', share('50%', { mode: 'observe' }));
  const daemon = await scene.start();
  assert.deepEqual([daemon.events('priority_changed'), (await daemon.status()).mode], [[], 'observe']);
  await scene.setPolicy('all', share('50%', { mode: 'throttle' }));
  await untilQuota(yarn, 1);
  await cotenant(['mode', 'enforce']);
  await scene.setPolicy('all', share('25%', { mode: 'throttle' }));
  await untilQuota(yarn, 0.5);
  await untilMode(daemon, 'enforce');
  await daemon.stop();

  const dry = await scene.start({}, { args: ['--dry-run'] });
  await until('its plan', async () => (await dry.status()).cpu.limitCores === 0.5);
  assert.deepEqual([(await dry.status()).mode, yarn.quotaCores], ['observe', Infinity]);
});

test('a policy changes a class’s tolerance time live', async () => {
  const { yarn } = busyNode();
  await scene.setPolicy('all', { batch: { enabled: false }, classes: { online: { toleranceTime: '1h' } } });
  const web = await scene.run('web');
  await scene.start({ 'cpu.prevent': false });
  spin(web.container, 2);
  await whileItRuns(web, 1000, () => assert.equal(yarn.quotaCores, Infinity));
  await scene.setPolicy('all', { batch: { enabled: false }, classes: { online: { toleranceTime: '2s' } } });
  await untilFloor(yarn);
});

test('the server refuses what its schema can judge', async () => {
  for (const [spec, pattern] of [
    [share('140%'), /spec\.share\.cpu/],
    [share(60), /spec\.share\.cpu/],
    [{ mode: 'gentle' }, /spec\.mode/],
    [{ classes: { training: { toleranceTime: '5' } } }, /toleranceTime/],
    [{ classes: { training: { toleranceTime: 5 } } }, /toleranceTime/],
    [{ schedules: [{ start: '0 8 * * *', cpu: '10%' }] }, /start needs a timeZone/],
    [{ schedules: [{ start: '0 8 * * *', timeZone: 'CST', cpu: '10%' }] }, /ambiguous/],
    [{ nodeSelector: { matchExpressions: [{ key: 'pool', operator: 'In' }] } }, /In and NotIn need values/],
  ]) {
    await assert.rejects(scene.setPolicy('bad', spec), pattern);
  }
});

test('a policy is read in the spellings of the file', async () => {
  const yarn = quietYarn();
  const classes = { online: { toleranceTime: 0 }, training: { toleranceTime: '1m30s' } };
  await scene.setPolicy('all', share('50 %', { mode: 'Enforce', batch: { report: 'None' }, classes }));
  await scene.start();
  await untilQuota(yarn, 1);
});

test('a policy that is bad in another way is reported, and its last good version stays, through a restart too', async () => {
  const yarn = quietYarn();
  await scene.setPolicy('all', share('50%'));
  const daemon = await scene.start();
  await untilQuota(yarn, 1);
  await scene.setPolicy(
    'all',
    share('10%', { schedules: [{ start: '0 8 * * *', timeZone: 'Mars/Olympus', cpu: '10%' }] }),
  );
  const { problems } = await scene.untilFleetSees('the problem', ({ health }) => health === 'Degraded');
  assert.match(problems[0], /^policy all: schedules\.0\.timeZone: expected a time zone.*its last good version stays$/);
  assert.equal(daemon.said(/Mars|time zone/).length, 1);
  await daemon.stop();
  await scene.start();
  await untilQuota(yarn, 1);
});

test('the cluster can name YARN’s cgroup, but never one that holds pods or anything else', async () => {
  const [usual, other] = [quietYarn(), quietYarn('/batch')];
  const pod = await scene.run('web');
  const [agent, loose] = [Cgroup.make('/agents/yarn-exporter'), Cgroup.make('/yarn-tools')];
  startIn(loose, ['sleep', 600]);
  await until('its process', () => loose.pids.length > 0);
  const daemon = await scene.start({ 'share.cpu': '50%' });
  for (const cgroupPath of [
    '/system.slice',
    '/kubepods',
    '/kubepods/burstable',
    pod.path,
    pod.container.path,
    '/agents',
    loose.path,
    '/yarn.service',
    '/absent-yarn',
    '/hadoop-yarn/cgroup.procs',
    `/yarn${'x'.repeat(300)}`,
  ]) {
    await scene.setPolicy('all', { cgroupPath });
    await until(
      `the objection to ${cgroupPath}`,
      () => daemon.said(RegExp(`cgroupPath ${cgroupPath} is ignored`)).length > 0,
    );
    assert.equal((await daemon.status()).cgroups.yarn, usual.path);
  }
  assert.deepEqual(
    [pod, agent, loose].map(({ quotaCores }) => quotaCores),
    [Infinity, Infinity, Infinity],
  );

  await kube.remove(POLICIES);
  await scene.setConfig({ 'colocation-config': ratioOf(100, 100, { cgroupPath: '/batch' }) });
  await untilQuota(other, 1);
  await untilQuota(usual, Infinity);
  Cgroup.make('/batch/database');
  await untilQuota(other, Infinity);
  await untilQuota(usual, 1);
});

test('kubectl shows the node, which is written only when it changes', async () => {
  const yarn = quietYarn();
  await scene.setPolicy('half', share('50%'));
  const daemon = await scene.start();
  await scene.untilFleetSees('the offer', ({ offer }) => offer === '50%');
  const [heading, row] = (await kube.kubectl('get', 'colocationnodes'))
    .split('\n')
    .map((line) => line.split(/\s+/).join(' '));
  assert.equal(heading, 'NAME HEALTH MODE CPU-LIMIT CPU-CEILING MEMORY-CEILING OFFER POLICY');
  assert.match(row, /^worker-1 Healthy enforce 1\.0 share (batch|headroom) 50% half$/);

  const before = writes('colocationnodes');
  spin(yarn.children[0], 1);
  await whileItRuns(yarn, 3000);
  assert.equal(writes('colocationnodes'), before);
  for (let percent = 5; percent <= 60; percent += 5) {
    await scene.setPolicy('half', share(`${percent}%`));
    await until('the limit', async () => (await daemon.status()).cpu.limitCores === percent / 50);
  }
  assert.ok(writes('colocationnodes') - before <= 8);
  await daemon.stop();
  await scene.untilFleetSees('the stop', ({ health }) => health === 'Stopped');
});

test('a harmed pod gets one Event, and lasting pressure a label on the node, which calm or a restore takes off', async () => {
  const { yarn } = busyNode();
  const web = await scene.run('web');
  const daemon = await scene.start({
    'cpu.prevent': false,
    'batch.enabled': false,
    'kubernetes.pressureLabelAfter': '2s',
  });
  const load = spin(web.container, 2);
  await until('the label', isLabelled);
  await load.stop();
  await untilQuota(yarn, Infinity);
  await until('the label to go', async () => !(await isLabelled()));
  spin(web.container, 2);
  await until('the label', isLabelled);
  const events = (await scene.events()).map(({ reason, involvedObject: { name, uid } }) => [reason, name, uid]);
  assert.deepEqual(events, [['YarnCpuPressure', 'web', web.uid]]);

  await daemon.stop('SIGKILL');
  const { status, stdout } = await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })]);
  assert.deepEqual([status, await isLabelled()], [0, false]);
  assert.match(stdout, /restored the marks on the node worker-1/);
});

test('its token can change nothing but its own marks on its own node', async () => {
  await kube.create('/api/v1/nodes', { metadata: { name: 'worker-2' } });
  const mark = { metadata: { labels: { 'cotenant.dev/pressure': 'true' } } };
  await assert.rejects(kube.patch('/api/v1/nodes/worker-2', mark, scene.token), /only to its own node/);
  for (const patch of [
    { spec: { unschedulable: true } },
    { metadata: { labels: { pool: null } } },
    { metadata: { annotations: { a: 'b' } } },
  ]) {
    await assert.rejects(kube.patch(NODE, patch, scene.token), /only its own label and annotations/);
  }
  await assert.rejects(
    kube.call('GET', '/api/v1/namespaces/koordinator-system/configmaps', undefined, scene.token),
    /403/,
  );
});

test('the role grants nothing that this file’s daemons did not use, and they were refused nothing', async () => {
  // Another program's entry makes it look for that program's lease.
  await scene.annotate({ [ALLOCATIONS]: { allocations: [{ name: 'hadoop-yarn', resources: batch('0', '0') }] } });
  const start = kube.requests().length;
  await scene.start();
  await until('the lease to be asked for', () => kube.requests().some(({ resource }) => resource === 'leases'));
  const manifests = parseAllDocuments(
    readFileSync(new URL('../../deploy/kubernetes/rbac.yaml', import.meta.url), 'utf8'),
  );
  const { rules } = manifests.map((one) => one.toJS()).find(({ kind }) => kind === 'ClusterRole');
  const granted = rules.flatMap(({ resources, verbs }) => verbs.map((verb) => `${verb} ${resources}`));
  // An apply that makes the object needs `create`, but is logged as a patch.
  const used = kube.requests().map(({ verb, resource, code }) => `${code === 201 ? 'create' : verb} ${resource}`);
  assert.deepEqual([...new Set(used)].sort(), granted.sort());
  assert.deepEqual(
    kube
      .requests()
      .slice(start)
      .filter(({ code }) => code === 403),
    [],
  );
});
