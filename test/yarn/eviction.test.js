// Real containers with real heaps, on a node of 1536 MiB with a headroom of 256.
import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, afterEach, before, test } from 'node:test';
import { Cgroup } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { clearState, startDaemon, stopDaemons } from '../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../rigs/hadoop.js';
import { busyJvmArgv } from '../rigs/loads/starved.js';
import { spin } from '../rigs/loads.js';
import { heapOf, hold, MEMORY_LOAD, MIB, smallNode, UNTIL_ADOPTED } from '../rigs/memory.js';
import { until } from '../rigs/wait.js';

const PREEMPTED = -102;
const KILLED = 137;
let cluster;
let node;
let job;

const start = (settings) => startDaemon({ 'yarn.resourceManagers': [cluster.rmUrl], ...MAY_SHRINK, ...settings });
const ids = (containers) => containers.map(({ id }) => id);
const untilBooked = (memoryMb) =>
  until(`the RM to have booked ${memoryMb} MB`, async () => (await cluster.node()).usedMemoryMB === memoryMb);

const untilTold = ({ id }, pattern) =>
  until('cotenant.log', () => pattern.test(readFileSync(`${cluster.logDirOf(job.id, id)}/cotenant.log`, 'utf8')));

/** One at a time, since the RM's order among containers of the same millisecond is arbitrary. */
async function run(count, command) {
  job = await cluster.submit();
  for (let started = 1; started <= count; started++) {
    job.request({ command });
    await until('the container', () => job.started.length === started && node.yarn.children.length >= started);
  }
}

async function fillNode(prefix = '') {
  await run(4, `${UNTIL_ADOPTED}; exec ${prefix} ${MEMORY_LOAD} hold 250 0 1 0`);
  await until('their heaps', () => heapOf(node.yarn) >= 1000 * MIB);
}

before(async () => {
  cluster = await startYarn();
  node = smallNode(1536);
});
afterEach(async () => {
  await node.pod.container.remove();
  Cgroup.make(node.pod.container.path);
  for (const container of node.yarn.exists ? node.yarn.children : []) container.kill();
  await job?.stop();
  await stopDaemons();
  job = undefined;
  clearState();
});
after(() => cluster.stop());

test('with time to spare the RM preempts the newest container, and its place stays empty until there is room', async () => {
  const daemon = await start({ 'eviction.patience': '10m' });
  await fillNode();
  const claim = hold(node.pod.container, 420, { perSecond: 100 });
  await until('the eviction', () => job.finished.length > 0);
  job.request({ command: 'sleep 600' });
  await untilBooked(3 * 512);
  await until('the pressure to end', async () => (await daemon.status()).memory.pressure === null);
  await until('the offer', async () => (await daemon.status()).yarn.state === 'synced');
  assert.deepEqual(job.finished, [{ id: job.started[3].id, exitStatus: PREEMPTED }]);
  assert.equal((await cluster.node()).availMemoryMB, 0);
  assert.equal(await daemon.metric('cotenant_evictions_total{route="rm",reason="headroom"}'), 1);
  await untilTold(job.started[3], /asked to preempt it, because the node was short of memory/);

  await claim.stop();
  await until('the waiting container', () => job.started.length === 5);
  assert.equal(job.finished.length, 1);
});

test('for a pod’s sake the RM preempts under the floor too, which then holds again', async () => {
  const daemon = await start({ 'yarn.minimumOffer.memory': '4Gi', 'eviction.patience': '10m' });
  await fillNode();
  hold(node.pod.container, 420, { perSecond: 100 });
  await until('the eviction', () => job.finished.length > 0);
  assert.deepEqual(job.finished, [{ id: job.started[3].id, exitStatus: PREEMPTED }]);
  await until('the floor', async () => (await cluster.node()).totalResource.memory === 4096);
  assert.equal((await daemon.untilEvents('container_evicted')).length, 1);
});

test('where the RM does not deliver, the container is killed here', async (t) => {
  const daemon = await start();
  await fillNode();
  process.kill(cluster.resourceManagerPid, 'SIGSTOP');
  const resume = () => process.kill(cluster.resourceManagerPid, 'SIGCONT');
  t.after(resume);
  await hold(node.pod.container, 420, { perSecond: 100 }).held;
  await until('the kill', () => heapOf(node.yarn) < 800 * MIB);
  resume();
  await until('the eviction', () => job.finished.length > 0);
  assert.deepEqual(job.finished, [{ id: job.started[3].id, exitStatus: KILLED }]);
  assert.equal(await daemon.metric('cotenant_evictions_total{route="local",reason="headroom"}'), 1);
  await untilTold(job.started[3], /It was killed, because the node was short of memory/);
});

test('a container that is preempted, and then killed because it stays, is one eviction by the route that its job sees', async () => {
  const daemon = await start();
  // The NodeManager's signals miss a process in a session of its own.
  await fillNode('setsid --wait');
  await hold(node.pod.container, 420, { perSecond: 100 }).held;
  await daemon.untilEvents('preempted_container_killed');
  await until('the eviction', () => job.finished.length > 0);
  assert.deepEqual(job.finished, [{ id: job.started[3].id, exitStatus: PREEMPTED }]);
  const count = (route) => daemon.metric(`cotenant_evictions_total{route="${route}",reason="headroom"}`);
  assert.deepEqual([await count('rm'), await count('local')], [1, 0]);
});

test('a planned shrink stops placement, and only enforce then preempts, one container at a time', async () => {
  const first = await start();
  await run(4, 'sleep 600');
  await first.stop();
  const daemon = await start({ mode: 'throttle', 'yarn.capacity.memory': '512Mi', 'eviction.grace': '1s' });
  await until('the closed node', async () => (await cluster.node()).totalResource.memory === 4 * 512 - 1);
  await until('the warnings', () => job.preemptionNotices.length > 0);
  assert.deepEqual(job.finished, []);

  await cotenant(['mode', 'enforce']);
  await untilBooked(3 * 512);
  // The expired deadline is replaced before the node is closed again, or the next heartbeat would take another.
  await until('the closed node', async () => (await cluster.node()).totalResource.memory === 3 * 512 - 1);
  // It takes a heartbeat for this to leave the books.
  await job.release(job.started[0].id);
  await untilBooked(2 * 512);
  const preempted = job.finished.filter(({ exitStatus }) => exitStatus === PREEMPTED);
  assert.deepEqual(ids(preempted), [job.started[3].id]);
  assert.deepEqual(
    (await daemon.untilEvents('container_evicted')).map(({ container, reason }) => [container, reason]),
    [[job.started[3].id, 'planned']],
  );
});

test('where one job’s launch overtakes another’s, the container that the RM takes is the one that is named', async (t) => {
  const slow = await cluster.submit();
  t.after(() => slow.stop());
  job = await cluster.submit();
  const marks = mkdtempSync(join(tmpdir(), 'launches-'));
  const request = (whose) => whose.request({ command: `touch ${marks}/$$; exec sleep 600` });
  const untilRunning = (count) => until('the launch', () => readdirSync(marks).length === count);
  const { memory: fullMb } = (await cluster.node()).totalResource;
  await cluster.resize({ memoryMb: 512 });
  request(job);
  await untilRunning(1);
  request(slow);
  await until('the request', async () => (await cluster.clusterMetrics()).containersPending === 1);
  slow.signal('SIGSTOP');
  await cluster.resize({ memoryMb: fullMb });
  await untilBooked(2 * 512);
  request(job);
  await untilRunning(2).finally(() => slow.signal('SIGCONT'));
  await untilRunning(3);

  const daemon = await start({ 'yarn.capacity.memory': '1Gi', 'eviction.grace': '1s' });
  await until('the preemption', () => job.finished.length > 0);
  const named = (await daemon.untilEvents('container_evicted')).map(({ container }) => container);
  const { id } = job.started[1];
  assert.deepEqual([job.finished, slow.finished, named], [[{ id, exitStatus: PREEMPTED }], [], [id]]);
});

test('starved JVMs that the floor cannot keep alive are preempted, though there is no other node', async () => {
  const daemon = await start({ 'cpu.floor': '1%', 'eviction.grace': '1s' });
  await run(3, `exec ${busyJvmArgv().join(' ')}`);
  spin(node.pod.container, 2);
  await until('one to go', async () => {
    assert.equal((await cluster.node()).usedMemoryMB, 2 * 512, daemon.logs.map(({ msg }) => msg).join('\n'));
    return job.finished.length > 0;
  });
  assert.deepEqual(job.finished, [{ id: job.started[2].id, exitStatus: PREEMPTED }]);
  assert.equal((await daemon.untilEvents('container_evicted'))[0].reason, 'starved');
});
