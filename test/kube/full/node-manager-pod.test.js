// A real NodeManager in pid, mount and network namespaces of its own, under a pod's cgroup.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { Cgroup } from '../../rigs/cgroups.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { batch, KubeScene, NODE_MANAGER_LABEL, PODS } from '../../rigs/kubernetes/kube-scene.js';
import { untilQuota } from '../../rigs/scene.js';
import { SHRINK } from '../../rigs/servers/cluster-scene.js';
import { until } from '../../rigs/wait.js';
import { ref } from '../../unit/config/hadoop/conf-files.js';

const scene = KubeScene.forTests();
const { kube } = scene;
const HOST = '10.77.0.1';
const ip = (line) => execFileSync('ip', line.split(' '));
ip(`addr add ${HOST}/32 dev lo`);

/** The sandbox's own network namespace is the node's. Returns the pod, and the argv that enters it. */
async function startPod(number, nodeId = `10.77.${number}.2:8041`) {
  const [name, address] = [`nm-${number}`, `10.77.${number}.2`];
  ip(`netns add ${name}`);
  ip(`link add ${name} type veth peer name eth0 netns ${name}`);
  for (const line of [`link set ${name} up`, `addr add 10.77.${number}.1/24 dev ${name}`]) ip(line);
  for (const line of [
    'link set lo up',
    'link set eth0 up',
    `addr add ${address}/24 dev eth0`,
    `route add default via 10.77.${number}.1`,
  ]) {
    ip(`-n ${name} ${line}`);
  }
  const annotations = { 'yarn.hadoop.apache.org/node-id': nodeId };
  const pod = await scene.run(name, { labels: NODE_MANAGER_LABEL, annotations, requests: batch('500', '1Gi') });
  await kube.patch(`${PODS}/${name}/status`, { status: { podIP: address, podIPs: [{ ip: address }] } });
  const namespaces = [
    'nsenter',
    `--net=/run/netns/${name}`,
    'unshare',
    '--pid',
    '--fork',
    '--kill-child',
    '--mount-proc',
  ];
  return { name, address, pod, prefix: [...pod.container.enter, ...namespaces, 'env', `POD_IP=${address}`] };
}

test('it is found by its label and node id, and shares the pool, before and after its pod is replaced', async (t) => {
  await scene.setPool('2k', '8Gi');
  const first = await startPod(1);
  const own = ref('env.POD_IP');
  const yarn = await startYarn({
    nodeManagerPrefix: first.prefix,
    nodeManagerHost: first.address,
    properties: {
      'yarn.resourcemanager.hostname': HOST,
      'yarn.resourcemanager.bind-host': '0.0.0.0',
      'yarn.nodemanager.hostname': own,
      'yarn.nodemanager.bind-host': own,
      'yarn.nodemanager.address': `${own}:8041`,
    },
  });
  t.after(() => yarn.stop());
  const daemon = await scene.start({ 'yarn.resourceManagers': [yarn.rmUrl], 'yarn.adoptFromPod': true, ...MAY_SHRINK });
  const untilSize = (vCores, memory) =>
    until(`${yarn.nodeId} to have ${vCores} vcores and ${memory} MB`, async () => {
      const { totalResource } = await yarn.node();
      return totalResource.vCores === vCores && totalResource.memory === memory;
    });

  async function doTheMainJob({ name, address, pod }) {
    const job = await yarn.submit();
    job.request({ command: 'sleep 600' });
    const container = new Cgroup(`/hadoop-yarn/${(await until('the container', () => job.started[0])).id}`);
    await until('its adoption', () => container.pids.length > 0);
    await scene.bind('trainer', { requests: batch('1k', '2Gi') });
    await untilQuota(new Cgroup('/hadoop-yarn'), 1);
    await untilSize(8, 4096);
    const status = await daemon.status();
    assert.deepEqual(
      [status.yarn.nodeId, Cgroup.of(status.adoption.nodeManagerPid).path],
      [`${address}:8041`, pod.container.path],
    );
    assert.equal(status.kubernetes.pods.find((one) => one.name === `default/${name}`).protected, false);
    return job;
  }

  const job = await doTheMainJob(first);
  await yarn.stopNodeManager();
  await first.pod.remove();
  for (const name of [first.name, 'trainer']) await kube.remove(`${PODS}/${name}`);
  await job.stop();
  const second = await startPod(2);
  yarn.nmUrl = `http://${second.address}:8042`;
  await yarn.startNodeManager(second.prefix);
  await doTheMainJob(second);

  const annotations = { 'yarn.hadoop.apache.org/node-id': 'elsewhere:8041' };
  await kube.patch(`${PODS}/${second.name}`, { metadata: { annotations } });
  await until('the doubt', () => daemon.said(/its pod’s node-id is elsewhere:8041/).length > 0);
  assert.equal(await daemon.stop(), 0);
  await untilSize(8, 8192);
});

test('a pod that names another machine’s node is believed only in the operator’s namespace', async (t) => {
  // The other machine is a network namespace too, and its NodeManager is in no pod of this node.
  const other = await startPod(3);
  await kube.remove(`${PODS}/${other.name}`);
  const properties = { 'yarn.resourcemanager.hostname': HOST, 'yarn.resourcemanager.bind-host': '0.0.0.0' };
  const yarn = await startYarn({ nodeManagerPrefix: other.prefix, nodeManagerHost: other.address, properties });
  t.after(() => yarn.stop());
  const liar = await startPod(4, yarn.nodeId);
  const reply = JSON.stringify({ nodeInfo: { id: yarn.nodeId } });
  const serve = `require('http').createServer((_, to) => to.end(process.argv[1])).listen(8042, '${liar.address}', () => console.log('up'))`;
  const server = spawn('nsenter', [`--net=/run/netns/${liar.name}`, process.execPath, '-e', serve, reply]);
  t.after(() => server.kill());
  await once(server.stdout, 'data');

  const settings = { 'yarn.resourceManagers': [yarn.rmUrl], ...SHRINK };
  const memoryMb = async () => (await yarn.node()).totalResource.memory;
  const wary = await scene.start(settings);
  await until('the refusal', () => wary.said(/10\.77\.3\.2:8041 is neither on this host nor at that pod/).length > 0);
  await until('a round of the sync', async () => (await wary.status()).yarn.state === 'failing');
  assert.deepEqual([(await wary.status()).yarn.nodeId, await memoryMb()], [null, 8192]);
  await wary.stop();

  const trusting = await scene.start({ ...settings, 'kubernetes.nodeManagerNamespace': 'default' });
  await until('the resize', async () => (await memoryMb()) === 3072);
  await trusting.stop();
});
