// The chart on a real API server, with its controllers and no kubelet.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import { cotenant } from '../rigs/cli.js';
import { CHART, DAEMON_SET, installChart, NAME, NAMESPACE } from '../rigs/kubernetes/chart.js';
import { Kube } from '../rigs/kubernetes/kube.js';
import { until } from '../rigs/wait.js';

const kube = new Kube({ forHelm: true });
const OWN = `/api/v1/namespaces/${NAMESPACE}`;
const OPERATOR = `/apis/monitoring.coreos.com/v1/namespaces/${NAMESPACE}`;
before(() => kube.start());
after(() => kube.stop());

/** The kind alone, since the Prometheus operator does not run. */
function defineKind(kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return kube.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: `${plural}.monitoring.coreos.com` },
    spec: {
      group: 'monitoring.coreos.com',
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
}

async function kubeconfigOf(account, spec = {}) {
  const { token } = (await kube.create(`${OWN}/serviceaccounts/${account}/token`, { spec })).status;
  return { token, KUBECONFIG: kube.kubeconfig(account, { token }) };
}

test('it passes helm’s lint, has the program’s version, and refuses bad values', async () => {
  assert.match(await kube.helm('lint', CHART), /0 chart\(s\) failed/);
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  assert.equal(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8')).appVersion, version);
  const bad = { 'mode=enforced': /mode/, 'mdoe=enforce': /mdoe/, 'config.mode=enforce': /mode/, 'port=0': /port/ };
  for (const [value, message] of Object.entries(bad))
    await assert.rejects(kube.helm('template', CHART, '--set', value), ({ stderr }) => message.test(stderr));
});

test('the daemon’s keys are checked before an install, and taken in any of their spellings', async () => {
  for (const value of ['config.cpu.prevnt=no', 'config.cpu.floor=5', 'config.yarn.capacity.memory=1048576'])
    await assert.rejects(kube.helm('template', CHART, '--set', value), /config[./](cpu|yarn)/);
  const day = { name: 'day', start: '0 8 * * *', for: '1h30m', timeZone: 'UTC', memory: '20%' };
  const values = kube.write('spelt.json', {
    mode: 'Throttle',
    priorityClasses: { enabled: true },
    tide: { enabled: true, lead: '1h30m', workloads: [{ namespace: 'a', name: 'b', replicas: 1, during: { day: 2 } }] },
    config: {
      network: { interface: 'eth0', bandwidth: 1e10 },
      classes: { online: { priorityClasses: 'a, b' } },
      schedules: [day],
    },
  });
  const made = await kube.helm('template', CHART, '--values', values, '--show-only', 'templates/config.yaml');
  const { stdout, stderr } = await cotenant([
    'config',
    '--config',
    kube.write('spelt.yaml', parse(made).data['config.yaml']),
  ]);
  assert.equal(stderr, '');
  const { mode, network, classes, schedules } = parse(stdout);
  assert.deepEqual(
    [mode, network.bandwidth, classes.online.priorityClasses, schedules[1].start],
    ['throttle', '10Gbit', ['a', 'b', 'cotenant-online'], '30 6 * * *'],
  );
});

test('it installs in the mode observe, and its daemon may mark its own node and no other', async () => {
  for (const name of ['worker-1', 'worker-2']) await kube.addNode(name);
  assert.match(await installChart(kube, {}), /mode observe, and changes nothing/);
  await until('a pod for each node', async () => (await kube.get(`${OWN}/pods`)).items.length === 2);
  const file = kube.write('config.yaml', (await kube.get(`${OWN}/configmaps/${NAME}`)).data['config.yaml']);
  const { stdout, stderr } = await cotenant(['config', '--config', file]);
  assert.deepEqual([parse(stdout).mode, stderr], ['observe', '']);
  const { memory, cpuset } = parse(stdout);
  for (const path of [memory.kubeletConfig, cpuset.kubeletState])
    assert.match(path, /^\/proc\/1\/root\/var\/lib\/kubelet\//);

  const { token } = await kubeconfigOf(NAME, { boundObjectRef: { apiVersion: 'v1', kind: 'Node', name: 'worker-1' } });
  const mark = (name) =>
    kube.patch(`/api/v1/nodes/${name}`, { metadata: { labels: { 'cotenant.dev/pressure': 'true' } } }, token);
  await until('the admission policy', () =>
    mark('worker-2').then(
      () => false,
      ({ message }) => /only to its own node/.test(message),
    ),
  );
  await mark('worker-1');
  await kube.call('GET', DAEMON_SET, undefined, token);
  await assert.rejects(kube.call('DELETE', DAEMON_SET, undefined, token), /403/);
});

test('its options add the monitor, the rules and the dashboards, unchanged', async () => {
  await Promise.all(['PodMonitor', 'PrometheusRule'].map(defineKind));
  await until('the kinds', () =>
    Promise.all(['podmonitors', 'prometheusrules'].map((kind) => kube.get(`${OPERATOR}/${kind}`))),
  );
  const on = { enabled: true };
  await installChart(kube, {
    podMonitor: on,
    prometheusRule: on,
    dashboards: on,
    hadoopConf: { hostPath: '/etc/yarn' },
  });
  const { template } = (await kube.get(DAEMON_SET)).spec;
  const { selector, podMetricsEndpoints } = (await kube.get(`${OPERATOR}/podmonitors/${NAME}`)).spec;
  assert.deepEqual(
    [selector.matchLabels, podMetricsEndpoints[0].port],
    [template.metadata.labels, template.spec.containers[0].ports[0].name],
  );
  const rules = (await kube.get(`${OPERATOR}/prometheusrules/${NAME}`)).spec;
  const groupsOf = (name) => parse(readFileSync(`deploy/prometheus/${name}.yaml`, 'utf8')).groups;
  assert.deepEqual(rules, { groups: ['alerts', 'recording'].flatMap(groupsOf) });
  const { data } = await kube.get(`${OWN}/configmaps/${NAME}-dashboards`);
  for (const name of ['fleet', 'harvest', 'node'])
    assert.equal(data[`cotenant-${name}.json`], readFileSync(`deploy/grafana/${name}.json`, 'utf8'));
  assert.match((await kube.get(`${OWN}/configmaps/${NAME}`)).data['config.yaml'], /confDir: \/etc\/yarn/);
});

test('retire, with the rights of the uninstall’s job, returns only once the last pod has gone', async () => {
  const { KUBECONFIG } = await kubeconfigOf(`${NAME}-retire`);
  const pods = async () => (await kube.get(`${OWN}/pods`)).items;
  await until('the pods to be bound', async () => (await pods()).every(({ spec }) => spec.nodeName));
  let isDone = false;
  const retired = cotenant(['retire', `${NAMESPACE}/${NAME}`], { env: { KUBECONFIG } }).finally(() => (isDone = true));
  await until('the deletion', async () => (await kube.get(DAEMON_SET)).metadata.deletionTimestamp);
  await until('the pods to be ending', async () => (await pods()).every(({ metadata }) => metadata.deletionTimestamp));
  assert.deepEqual([isDone, (await pods()).length > 0], [false, true]);
  await kube.remove(`${OWN}/pods`);
  assert.equal((await retired).status, 0);
});
