// Watching this node's pods, and what the daemon makes of them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import { KubeApi } from '../../dist/kube/client/api.js';
import { listAll } from '../../dist/kube/client/informer.js';
import { podsOn } from '../../dist/kube/watch/pods.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { PORT } from '../rigs/kubernetes/kube.js';
import { batch, KubeScene, NODE_MANAGER_LABEL, NODE_NAME, PODS } from '../rigs/kubernetes/kube-scene.js';
import { spin } from '../rigs/loads.js';
import { busyNode, untilFloor, untilQuota, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const scene = KubeScene.forTests();
const { kube } = scene;
const REACT = { 'cpu.prevent': false, 'batch.enabled': false };
const podsOf = async (daemon) => (await daemon.status()).kubernetes.pods;
const untilPods = (daemon, ...names) =>
  until(
    `the pods ${names}`,
    async () => String((await podsOf(daemon)).map(({ name }) => name.slice(8)).sort()) === String(names),
  );
const untilState = (daemon, state) => until(state, async () => (await daemon.status()).kubernetes.state === state);

/** A way to the server that can be cut. */
async function wire(t) {
  const sockets = new Set();
  const line = { isCut: false, drop: () => [...sockets].map((socket) => socket.destroy()) };
  const server = createServer((client) => {
    if (line.isCut) return client.destroy();
    const upstream = connect(PORT, '127.0.0.1');
    for (const socket of [client, upstream])
      sockets.add(socket.on('error', () => {}).on('close', () => client.destroy()));
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close() && line.drop());
  return Object.assign(line, { url: `https://127.0.0.1:${server.address().port}` });
}

test('pods are classed, and matched to their cgroups, static ones too', async () => {
  for (const [name, value] of [
    ['koord-batch', 5500],
    ['research', 10],
  ]) {
    await kube.create('/apis/scheduling.k8s.io/v1/priorityclasses', { metadata: { name }, value });
  }
  const web = await scene.run('web');
  const mirror = await scene.run('mirror', { annotations: { 'kubernetes.io/config.mirror': 'ab'.repeat(16) } });
  await scene.bind('by-qos', { labels: { 'koordinator.sh/qosClass': 'BE' } });
  await scene.bind('by-koord-priority', { priorityClassName: 'koord-batch' });
  await scene.bind('by-own-priority', { priorityClassName: 'research' });
  await scene.bind('by-selector', { labels: { team: 'ml' } });
  await scene.bind('best-effort', { requests: {} });
  await scene.bind('best-effort-service', { requests: {}, labels: { 'koordinator.sh/qosClass': 'LS' } });
  await scene.bind('elsewhere', { nodeName: 'worker-2' });
  const daemon = await scene.start({
    'classes.training': { selectors: ['team in (ml)'], priorityClasses: ['research'] },
  });
  assert.deepEqual(
    Object.fromEntries((await podsOf(daemon)).map((pod) => [pod.name.slice(8), [pod.class, ...pod.cgroups]])),
    {
      web: ['online', web.path],
      mirror: ['online', mirror.path],
      'by-qos': ['training'],
      'by-koord-priority': ['training'],
      'by-own-priority': ['training'],
      'by-selector': ['training'],
      'best-effort': ['training'],
      'best-effort-service': ['online'],
    },
  );
  assert.equal(await daemon.metric('cotenant_kubernetes_pods{class="training"}'), 5);
});

test('a harmed pod is named in the log and in status', async () => {
  const { yarn } = busyNode();
  const daemon = await scene.start(REACT);
  const web = await scene.run('web');
  await until('its cgroup', async () => (await podsOf(daemon))[0].cgroups.length > 0);
  spin(web.container, 2);
  await untilFloor(yarn);
  await until('the log', () => daemon.said(/YARN is taking CPU from default\/web /).length > 0);
  const [{ pod, podName }] = daemon.events('pressure_started')[0].verdicts;
  assert.deepEqual([pod, podName], [web.path, 'default/web']);
  await until('status', async () => /^Harmed +default\/web lost/m.test((await cotenant(['status'])).stdout));
});

for (const [name, options, settings, undo] of [
  ['opts out', { annotations: { 'cotenant.dev/protect': 'false' } }, {}, { annotations: null }],
  ['is the NodeManager’s', { labels: NODE_MANAGER_LABEL }, {}, { labels: null }],
  [
    'is of a class with a long tolerance time',
    { labels: { 'cotenant.dev/class': 'training' } },
    { toleranceTime: '1h' },
    { labels: null },
  ],
  [
    'is of a class with a high threshold',
    { labels: { 'cotenant.dev/class': 'training' } },
    { cpuTolerance: '90%' },
    { labels: null },
  ],
]) {
  test(`YARN is not throttled for a pod that ${name}, until that changes`, async () => {
    const { yarn } = busyNode();
    const pod = await scene.run('lenient', options);
    const daemon = await scene.start({ ...REACT, 'classes.training': settings });
    spin(pod.container, 2);
    await whileItRuns(pod, 1500);
    // A pod that has only just woken has lost all of its time so far.
    await untilQuota(yarn, Infinity);
    if (!settings.cpuTolerance) assert.deepEqual(daemon.events('pressure_started'), []);
    await kube.patch(`${PODS}/lenient`, { metadata: undo });
    await untilFloor(yarn);
  });
}

test('in a pod it uses the service account, and follows a token that is rotated', async (t) => {
  const [line, folder] = [await wire(t), '/var/run/secrets/kubernetes.io/serviceaccount'];
  mkdirSync(folder, { recursive: true });
  copyFileSync(kube.authority.ca, `${folder}/ca.crt`);
  writeFileSync(`${folder}/token`, scene.token);
  const env = [
    'KUBERNETES_SERVICE_HOST=127.0.0.1',
    `KUBERNETES_SERVICE_PORT=${new URL(line.url).port}`,
    `NODE_NAME=${NODE_NAME}`,
  ];
  const daemon = await startDaemon({}, { prefix: ['env', ...env] });
  await untilState(daemon, 'connected');

  writeFileSync(`${folder}/token`, 'no-longer-good');
  line.drop();
  await until('the refusal', async () => /HTTP 401/.test((await daemon.status()).kubernetes.error));
  await scene.bind('late');
  const rotated = await kube.tokenFor(NODE_NAME);
  writeFileSync(`${folder}/token`, `${rotated}\n`);
  await untilPods(daemon, 'late');
  const shown = JSON.stringify([daemon.logs, await daemon.status()]);
  assert.ok(![scene.token, rotated, 'no-longer-good'].some((token) => shown.includes(token)));
});

test('through a restart of the server, and one of its own meanwhile, it goes by what it last knew, then relists', async (t) => {
  const { yarn, pod } = busyNode();
  const line = await wire(t);
  const settings = {
    'cpu.prevent': false,
    'kubernetes.kubeconfig': kube.kubeconfig('wired', { token: scene.token }, line.url),
  };
  await scene.setPool('2k', '8Gi');
  await scene.bind('trainer', { requests: batch('1500', '1Gi') });
  const daemon = await scene.start(settings);
  await untilQuota(yarn, 0.5);

  // The deletion is then older than anything that the new server can replay.
  line.isCut = true;
  line.drop();
  await kube.remove(`${PODS}/trainer`);
  await scene.bind('other', { requests: batch('500', '1Gi') });
  await kube.kill('kube-apiserver');
  await untilState(daemon, 'away');
  assert.deepEqual([yarn.quotaCores, await daemon.metric('cotenant_kubernetes_connected')], [0.5, 0]);
  const load = spin(pod.container, 2);
  await untilFloor(yarn);
  await load.stop();
  await kube.startApiServer();
  line.isCut = false;
  await untilQuota(yarn, 1.5);
  assert.ok((await daemon.metric('cotenant_kubernetes_relists_total')) > 0);

  await until('its state to be kept', () => readFileSync(`${STATE_DIR}/kubernetes.json`, 'utf8').includes('"other"'));
  line.isCut = true;
  await daemon.stop('SIGKILL');
  yarn.bandwidth = [Infinity, 100_000];
  await untilState(await startDaemon({ ...scene.settings, ...settings }), 'away');
  await untilQuota(yarn, 1.5);
});

/** How often the server has listed pods from its cache, and from etcd, since it started. */
async function podLists() {
  const lines = (await kube.get('/metrics')).split('\n').filter((line) => /resource(_prefix)?="\/?pods"/.test(line));
  const sumOf = (name) =>
    lines.filter((line) => line.startsWith(`${name}{`)).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  return { cache: sumOf('apiserver_cache_list_total'), etcd: sumOf('apiserver_storage_list_total') };
}

test('a relist comes from the server’s cache, and asks in the way that keeps older servers there too', async (t) => {
  const line = await wire(t);
  await scene.bind('before');
  const daemon = await scene.start({
    'kubernetes.kubeconfig': kube.kubeconfig('wired', { token: scene.token }, line.url),
  });
  line.isCut = true;
  line.drop();
  await kube.remove(`${PODS}/before`);
  await scene.bind('after');
  await kube.kill('kube-apiserver');
  await kube.startApiServer();
  await until('its cache', () => kube.get(`${PODS}?resourceVersion=0&fieldSelector=spec.nodeName=none`));
  const before = await podLists();
  assert.ok(before.etcd > 0, 'the list that filled the cache is counted');
  line.isCut = false;
  await untilPods(daemon, 'after');
  assert.deepEqual(await podLists(), { cache: before.cache + 1, etcd: before.etcd });
  const { uri } = kube.requests().findLast(({ verb, resource }) => verb === 'list' && resource === 'pods');
  assert.match(uri, /resourceVersion=[1-9]\d*&resourceVersionMatch=NotOlderThan$/);
  assert.doesNotMatch(uri, /limit/);
});

test('a version that the server has not reached is told from an overload, and its Retry-After is obeyed', async () => {
  const api = new KubeApi(kube.adminConfig);
  await assert.rejects(listAll(api, podsOn(NODE_NAME), '999999999'), { code: 'VERSION_AHEAD', message: /HTTP 504/ });
  assert.ok(api.refusals.waitMs('/api/v1/pods') > 0);
});

test('the pool follows a pod’s resize as kubelet carries it out, and not one that is infeasible', async () => {
  const { yarn } = busyNode();
  await scene.setPool('2k', '8Gi');
  await scene.bind('trainer', { requests: { cpu: '1' }, labels: { 'koordinator.sh/priority-class': 'koord-batch' } });
  const path = `${PODS}/trainer`;
  const resize = (cpu) => {
    const patch = { spec: { containers: [{ name: 'main', resources: { requests: { cpu } } }] } };
    return kube.kubectl('patch', 'pod', 'trainer', '--subresource=resize', '--patch', JSON.stringify(patch));
  };
  const report = (allocated, actual, conditions = []) => {
    const granted = { allocatedResources: { cpu: allocated }, resources: { requests: { cpu: actual } } };
    const containerStatuses = [{ name: 'main', image: 'none', imageID: '', ready: true, restartCount: 0, ...granted }];
    return kube.patch(`${path}/status`, { status: { phase: 'Running', containerStatuses, conditions } });
  };
  await report('1', '1');
  await scene.start({ 'cpu.prevent': false });
  await untilQuota(yarn, 1);
  await resize('1500m');
  await untilQuota(yarn, 0.5);
  await report('1', '1', [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }]);
  await untilQuota(yarn, 1);
  await resize('250m');
  await report('250m', '750m');
  await untilQuota(yarn, 1.25);
  await report('250m', '250m');
  await untilQuota(yarn, 1.75);
});

test('large pods are listed in pages, and next to nothing is kept of them, or of finished ones', async () => {
  const annotations = { bulk: 'x'.repeat(200_000) };
  for (let index = 0; index < 60; index++) await scene.bind(`large-${index}`, { annotations });
  const lists = () => kube.requests().filter(({ verb, resource }) => verb === 'list' && resource === 'pods').length;
  const before = lists();
  const daemon = await scene.start();
  await until('three pages after the whole list', () => lists() - before >= 4);
  await until('its state to be kept', () => readFileSync(`${STATE_DIR}/kubernetes.json`, 'utf8').includes('large-59'));
  assert.ok(readFileSync(`${STATE_DIR}/kubernetes.json`).length < 60 * 1000);
  await kube.patch(`${PODS}/large-0/status`, { status: { phase: 'Succeeded' } });
  await until('it to be forgotten', async () => (await podsOf(daemon)).length === 59);
});

test('check explains what is wrong with the way to the server', async () => {
  const findings = async (settings) => {
    const { stdout } = await cotenant([
      'check',
      '--json',
      ...setArgs({ stateDir: STATE_DIR, ...scene.settings, ...settings }),
    ]);
    const own = JSON.parse(stdout).checks.filter(({ name }) => name === 'kubernetes');
    return own.map(({ status, detail, fix }) => `${status} ${detail} → ${fix}`).join('\n');
  };
  const as = (user) => ({ 'kubernetes.kubeconfig': kube.kubeconfig('other', user) });
  const { cert, key } = kube.authority.issue('stranger');
  assert.match(await findings(), /^ok worker-1 has 0 pods; the policy is none.*$/);
  assert.match(
    await findings({ 'kubernetes.nodeName': 'other' }),
    /^fail there is no node other; set kubernetes.nodeName/m,
  );
  assert.match(await findings(as({ token: 'wrong' })), /^fail .*HTTP 401.*→ the token/);
  assert.match(
    await findings(as({ 'client-certificate': cert, 'client-key': key })),
    /^fail .*403.*"stranger".*→ apply/,
  );
  const exec = { command: '/absent/login', apiVersion: 'client.authentication.k8s.io/v1beta1' };
  assert.match(await findings(as({ exec: { ...exec, apiVersion: undefined } })), /^fail .*exec\.apiVersion/);
  assert.match(await findings(as({ exec })), /^fail .*the login plugin \/absent\/login/);
  assert.match(await findings({ 'kubernetes.kubeconfig': '/absent' }), /^fail .*ENOENT.*→ check kubernetes.kubeconfig/);
});
