// A node of 1024 MiB has a headroom of 256, and evicts at once for 128 of that unless it is stated.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { sabotaged } from '../faults/sabotage.js';
import { Cgroup, isV2, makeContainer } from '../rigs/cgroups.js';
import { cotenant, problems, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { pretendKubelet } from '../rigs/kubernetes/kubelet-stand-in.js';
import { spin, startIn } from '../rigs/loads.js';
import { fill, heapOf, hold, LIMIT_FILE, limitOf, living, MEMORY_LOAD, MIB, smallNode } from '../rigs/memory.js';
import { cleanUpAfterEach, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

const GENTLY = { perSecond: 100 };
const STATED = { 'memory.headroom': '256Mi' };
const scoreOf = ({ pid }) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));
const untilCalm = (daemon) =>
  until('the pressure to end', () => daemon.events('pressure_ended').some(({ resource }) => resource === 'memory'));
const untilOneDies = (containers) => until('an eviction', () => living(containers).includes(false));

test('a growing pod gets its memory from as few containers as will do, in order, and each dies whole', async () => {
  const { pod, yarn } = smallNode(1024);
  const [opportunistic, old, young] = await fill(yarn, [160, 160, 160]);
  const [master] = await fill(yarn, [160], { prefix: ['env', 'APPLICATION_WEB_PROXY_BASE=/proxy/application_1'] });
  opportunistic.cgroup.weight = isV2 ? 1 : 2;
  const helper = startIn(young.cgroup, ['setsid', 'sh', '-c', 'trap "" TERM; while :; do sleep 1 & wait; done']);
  const stranger = hold(Cgroup.make(`${yarn.path}/not-a-container`), 16);
  const daemon = await startDaemon();
  await until('the containers to be known', () => scoreOf(master) === 1000);
  assert.deepEqual(daemon.events('container_evicted'), []);

  const claim = hold(pod.container, 420, GENTLY);
  assert.notEqual(await claim.held, null);
  await until('the headroom', () => heapOf(yarn) < 400 * MIB && young.cgroup.pids.length === 0);
  await untilCalm(daemon);
  for (const { exited } of [helper, young]) assert.deepEqual(await exited, [null, 'SIGKILL']);
  assert.deepEqual(living([opportunistic, old, young, master, stranger, claim]), [
    false,
    true,
    false,
    true,
    true,
    true,
  ]);
  // Each eviction may be an episode of its own, and is logged after its kill.
  await until('both evictions in the log', () => daemon.events('container_evicted').length >= 2);
  assert.deepEqual(
    daemon.events('container_evicted').map(({ container, route }) => [`${yarn.path}/${container}`, route]),
    [opportunistic, young].map(({ cgroup }) => [cgroup.path, 'local']),
  );
  assert.equal(await daemon.metric('cotenant_memory_node_bytes'), 1024 * MIB);
  assert.ok((await daemon.metric('cotenant_pressure_events_total{resource="memory"}')) >= 1);
  assert.match((await cotenant(['status'])).stdout, /headroom: \d+ MiB \(binds\)/);
});

test('a pod that settles within the default headroom closes the node, and costs no container', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [160, 160]);
  const daemon = await startDaemon();
  await hold(pod.container, 500, GENTLY).held;
  await until('a closed node', async () => (await daemon.status()).memory.admission === 'closed');
  spin(pod.container, 1);
  await whileItRuns(pod.container, 1500);
  assert.deepEqual([living(containers), daemon.events('container_evicted')], [[true, true], []]);
});

test('only enforce evicts, or sets a limit that could kill; observe and a stop put everything back', async () => {
  const { pod, yarn } = smallNode(1024);
  yarn.write(LIMIT_FILE, 1000 * MIB);
  const containers = await fill(yarn, [160, 160], { prefix: ['choom', '-n', '300', '--'] });
  const daemon = await startDaemon({ ...STATED, mode: 'throttle' });
  await hold(pod.container, 480, GENTLY).held;
  await until('the shortage', () => daemon.events('eviction_withheld').length > 0);
  // On v1 the kernel would kill what outgrows a limit.
  if (isV2) await until('the limit', () => limitOf(yarn) < 1000 * MIB);
  else await until('the reason', async () => /kill/.test((await daemon.status()).memory.limitObstacle));
  const grower = hold(containers[0].cgroup, 128, GENTLY);
  assert.notEqual(await grower.held, null);
  assert.equal(limitOf(yarn) === 1000 * MIB, !isV2);
  await grower.stop();
  await until('the scores', () => containers.every((container) => scoreOf(container) === 1000));

  await cotenant(['mode', 'observe']);
  await until('the originals', () => limitOf(yarn) === 1000 * MIB && containers.every((one) => scoreOf(one) === 300));
  assert.deepEqual(living(containers), [true, true]);

  assert.equal((await cotenant(['mode', 'enforce'])).stdout, 'enforce\n');
  await untilOneDies(containers);
  assert.deepEqual(living(containers), [true, false], JSON.stringify(daemon.logs));
  await until('the score', () => scoreOf(containers[0]) === 1000);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([limitOf(yarn), scoreOf(containers[0])], [1000 * MIB, 300]);
});

test('a limit follows a heap that grows', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [160, 160]);
  await startDaemon({ ...STATED, 'eviction.localKills': false });
  await hold(pod.container, 480, GENTLY).held;
  await until('the limit', () => limitOf(yarn) < Infinity);
  assert.notEqual(await hold(containers[0].cgroup, 128, GENTLY).held, null);
  await until('room to grow', () => limitOf(yarn) > heapOf(yarn) + 32 * MIB);
});

test('a victim that is slow to exit gets the CPU for it alone, and the rest of YARN stays held', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [100, 300]);
  spin(containers[0].cgroup, 4);
  const daemon = await startDaemon({ 'cpu.floor': '1%' }, { command: sabotaged({ place: 'release' }) });
  await cotenant(['hold', '--cpu', '1%', '--for', '1h']);
  await until('the floor, with its long period', () => String(yarn.bandwidth) === '10000,500000');
  const pin = startIn(new Cgroup('/system.slice'), [MEMORY_LOAD, 'pin', containers[1].pid]);
  try {
    await once(pin.stdout, 'data');
    hold(pod.container, 520, GENTLY);
    const quotas = new Set();
    const isMoved = () => Cgroup.of(containers[1].pid).path === Cgroup.of(daemon.pid).path;
    await until('the victim to be moved', () => quotas.add(yarn.quotaCores) && isMoved(), 60_000, 1);
    assert.deepEqual([[...quotas], yarn.quotaCores], [[0.02], 0.02]);
    assert.ok(containers[1].cgroup.weight > containers[0].cgroup.weight);
    assert.equal(Cgroup.of(containers[0].pid).path, containers[0].cgroup.path);
  } finally {
    await pin.stop();
  }
  await until('the victim’s own weight', () => containers[1].cgroup.weight === containers[0].cgroup.weight);
});

test('without local kills nothing dies, and after SIGKILL a restore lifts the limit', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [320]);
  await hold(pod.container, 480).held;
  const daemon = await startDaemon({ ...STATED, 'eviction.localKills': false });
  await until('the limit', () => limitOf(yarn) < Infinity && scoreOf(containers[0]) === 1000);
  await until('the refusal', () => daemon.said(/not evicted: .*eviction.localKills is false/).length > 0);
  await daemon.stop('SIGKILL');

  const restore = (...flags) => cotenant(['restore', ...flags, ...setArgs({ stateDir: STATE_DIR })]);
  assert.match((await restore('--throttle-only')).stdout, /memory limit of \/node\/hadoop-yarn/);
  assert.deepEqual([limitOf(yarn), scoreOf(containers[0])], [Infinity, 1000]);
  assert.equal((await restore()).status, 0);
  assert.equal(scoreOf(containers[0]), scoreOf(process));
});

test('the memory of a victim that cannot exit is freed for it, so no other has to die', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [160, 160]);
  const pin = startIn(new Cgroup('/system.slice'), [MEMORY_LOAD, 'pin', containers[1].pid]);
  try {
    await once(pin.stdout, 'data');
    await hold(pod.container, 600).held;
    const daemon = await startDaemon();
    await until('its memory', () => heapOf(containers[1].cgroup) < 16 * MIB);
    await untilCalm(daemon);
    assert.match(readFileSync(`/proc/${containers[1].pid}/status`, 'utf8'), /^State:\tt \(tracing stop\)$/m);
    // Where the release takes long, the daemon has also moved the victim to its own cgroup, to give it the CPU.
    const isMoved = Cgroup.of(containers[1].pid).path === Cgroup.of(daemon.pid).path;
    assert.deepEqual(containers[1].cgroup.pids, isMoved ? [] : [containers[1].pid]);
    assert.deepEqual([containers[0].isAlive, daemon.events('container_evicted').length], [true, 1]);
  } finally {
    await pin.stop();
  }
});

test('check shows the arithmetic, with kubelet’s threshold from its own file', async () => {
  smallNode(3072);
  const file = join(tmpdir(), 'kubelet.yaml');
  writeFileSync(file, 'kind: KubeletConfiguration\nevictionHard:\n  memory.available: 500Mi\n');
  const settings = { stateDir: STATE_DIR, 'memory.kubeletConfig': file, 'memory.koordletThreshold': '90%' };
  const { checks } = JSON.parse((await cotenant(['check', '--json', ...setArgs(settings)])).stdout);
  const { status, detail } = checks.find(({ name }) => name === 'headroom');
  assert.equal(status, 'ok');
  assert.match(
    detail,
    /^3072 MiB \(the limit of \/node\) − 256 MiB of headroom − 500 MiB .*koordlet’s 307 MiB\) = 2316 MiB/,
  );
  const { stdout } = await cotenant(['check', ...setArgs({ ...settings, 'memory.kubeletConfig': `${file}.absent` })]);
  assert.match(stdout, /^warn +headroom .*kubelet\.yaml\.absent: cannot be read: ENOENT/m);
});

test('a threshold of kubelet’s that cannot be read is a problem, until it can', async () => {
  smallNode(3072);
  const file = join(tmpdir(), 'late-kubelet.yaml');
  await startDaemon({ 'memory.kubeletConfig': file });
  await until('the problem', async () => (await problems()).length > 0);
  const [{ part, message }] = await problems();
  assert.deepEqual([part, message.split(':')[0]], ['memory', 'kubelet’s eviction threshold is unknown']);
  writeFileSync(file, 'kind: KubeletConfiguration\nevictionHard:\n  memory.available: 500Mi\n');
  await until('its end', async () => (await problems()).length === 0);
});

test('kubelet’s threshold comes from its running process, and follows a restart, but not a pod of that name', async () => {
  const { pod } = smallNode(3072);
  const start = (cgroup, size) => pretendKubelet(cgroup, `--eviction-hard=memory.available<${size}`);
  start(pod.container, '900Mi');
  const first = start(Cgroup.make('/kubelet.service'), '300Mi');
  const daemon = await startDaemon();
  const untilReserve = (mebibytes) =>
    until('the reserve', async () => (await daemon.status()).memory.reserveBytes === (256 + mebibytes) * MIB);
  await untilReserve(300);
  await first.stop();
  start(new Cgroup('/kubelet.service'), '400Mi');
  await untilReserve(400);
});

if (!isV2) {
  test('containers are evicted where YARN has a CPU cgroup and no memory cgroup', async () => {
    const { pod, yarn } = smallNode(1024);
    const containers = [];
    for (const cgroup of [makeContainer(yarn.path), makeContainer(yarn.path), makeContainer(yarn.path)]) {
      const nodeManagers = join(dirname(Cgroup.make('/node/node-manager').file('memory.stat')), 'cgroup.procs');
      const prefix = ['sh', '-ec', `echo $$ >${nodeManagers}; exec "$@"`, 'sh'];
      containers.push(hold(cgroup, 160, { prefix }));
      await containers.at(-1).held;
      rmdirSync(dirname(cgroup.file('memory.stat')));
    }
    rmdirSync(dirname(yarn.file('memory.stat')));
    const daemon = await startDaemon();
    assert.match((await daemon.status()).memory.limitObstacle, /no memory cgroup/);
    assert.notEqual(await hold(pod.container, 440, GENTLY).held, null);
    await untilOneDies(containers);
    await untilCalm(daemon);
    assert.deepEqual(living(containers), [true, true, false]);
  });

  test('under elastic memory control the limit is left alone, and containers are still evicted', async () => {
    const { pod, yarn } = smallNode(1024);
    const containers = await fill(yarn, [160, 160]);
    // As the NodeManager does.
    yarn.write('memory.oom_control', 1);
    yarn.write(LIMIT_FILE, 1000 * MIB);
    await hold(pod.container, 600).held;
    const daemon = await startDaemon();
    await untilOneDies(containers);
    assert.deepEqual(living(containers), [true, false]);
    assert.equal(limitOf(yarn), 1000 * MIB);
    assert.deepEqual(daemon.said(/memory limit/), []);
    assert.match((await daemon.status()).memory.limitObstacle, /elastic/);
  });
}
