import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { readHierarchies } from '../../dist/cgroup/mounts.js';
import { readAnonBytes } from '../../dist/kernel/processes.js';
import { listContainers } from '../../dist/yarn/client/node-manager.js';
import { HadoopRest } from '../../dist/yarn/client/rest.js';
import { measureApplications } from '../../dist/yarn/containers/application-usage.js';
import { Cgroup, clearNode, makePod } from '../rigs/cgroups.js';
import { conditions, problems } from '../rigs/cli.js';
import { clearState, startDaemon, stopDaemons } from '../rigs/daemon.js';
import { startYarn } from '../rigs/hadoop.js';
import { LOAD, spin } from '../rigs/loads.js';
import { MEMORY_LOAD, MIB } from '../rigs/memory.js';
import { startWithSensor } from '../rigs/scene.js';
import { cgroupsOf, isRunning, launch as launchContainer, pidOf } from '../rigs/servers/executors.js';
import { until } from '../rigs/wait.js';

const yarnCgroup = new Cgroup('/hadoop-yarn');
const untilIn = (pid, path) => until(`${pid} to be in ${path}`, () => Cgroup.of(pid).path === path);

/** Resolves to the path that the container's cgroup should have. */
const launch = async (job, command) => `/hadoop-yarn/${await launchContainer(job, command)}`;

describe('a NodeManager on the host', () => {
  let yarn;
  let job;
  before(async () => {
    // The default calculator gives every container one vcore, whatever it asks for.
    const calculator = 'org.apache.hadoop.yarn.util.resource.DominantResourceCalculator';
    yarn = await startYarn({ properties: { 'yarn.scheduler.capacity.resource-calculator': calculator } });
    job = await yarn.submit();
    await launch(job, 'sleep 600');
    await pidOf('sleep 600');
  });
  afterEach(async () => {
    await stopDaemons();
    clearState();
  });
  after(() => yarn.stop());

  test('each container gets a cgroup of its own, for as long as it runs', async () => {
    const home = cgroupsOf(yarn.nodeManagerPid);
    await startDaemon();
    const first = await launch(job, 'sleep 601');
    const second = await launch(job, 'sleep 602');
    await untilIn(await pidOf('sleep 601'), first);
    await untilIn(await pidOf('sleep 602'), second);
    await until('the idle class', () => yarnCgroup.isIdle);
    assert.equal(cgroupsOf(yarn.nodeManagerPid), home);

    await job.release(first.split('/').at(-1));
    await until('its cgroup to go', () => !new Cgroup(first).exists);
    assert.equal(new Cgroup(second).exists, true);
  });

  test('the NodeManager tells the sizes by which containers are bound', async () => {
    const index = job.started.length;
    job.request({ command: 'sleep 610', memoryMb: 2048, vcores: 3 });
    const { id } = await until('the container', () => job.started[index]);
    const listed = await listContainers(new HadoopRest(yarn.nmUrl, { user: 'yarn' }));
    assert.deepEqual(
      listed.find((one) => one.id === id),
      { id, memoryMb: 2048, vcores: 3, isOpportunistic: false },
    );
    await job.release(id);
  });

  test('containers from before the start are adopted, orphans included, and a stop puts them back', async () => {
    const path = await launch(job, '(env -i sleep 603 &); sleep 604');
    const pids = [await pidOf('sleep 603'), await pidOf('sleep 604')];
    const daemon = await startDaemon();
    for (const pid of pids) await untilIn(pid, path);
    assert.equal(await daemon.stop(), 0);
    for (const pid of pids) assert.equal(cgroupsOf(pid), cgroupsOf(yarn.nodeManagerPid));
    assert.equal(yarnCgroup.exists, false);
  });

  test('forged pid files, environments and command lines move nothing', async (t) => {
    const path = await launch(job, 'sleep 605');
    const id = path.split('/').at(-1);
    const env = { ...process.env, CONTAINER_ID: id };
    const bystander = spawn('sleep', ['606'], { env });
    const script = `bash -c 'sleep 607; :' /x/${id}/default_container_executor.sh; :`;
    const impostor = spawn('bash', ['-c', script, 'org.apache.hadoop.yarn.server.nodemanager.NodeManager'], { env });
    const victims = [bystander.pid, await pidOf('sleep 607'), yarn.nodeManagerPid];
    t.after(() => victims.slice(0, 2).map((pid) => process.kill(pid)) && impostor.kill());
    const pidFiles = execFileSync('find', [`${yarn.confDir}/..`, '-name', '*.pid'], { encoding: 'utf8' })
      .trim()
      .split('\n');
    const [forged, other] = pidFiles.toSorted((a, b) => b.includes(id) - a.includes(id));
    const originals = [forged, other].map((file) => [file, readFileSync(file)]);
    writeFileSync(forged, `${bystander.pid}\n`);
    writeFileSync(other, `${yarn.nodeManagerPid}\n`);

    const daemon = await startDaemon();
    await untilIn(await pidOf('sleep 605'), path);
    // A later container shows that it has looked at every process again since.
    const later = await launch(job, 'sleep 608');
    await untilIn(await pidOf('sleep 608'), later);
    for (const pid of victims) assert.equal(Cgroup.of(pid).path, '/system.slice');
    assert.equal((await daemon.status()).adoption.nodeManagerPid, yarn.nodeManagerPid);
    for (const [file, text] of originals) writeFileSync(file, text);
  });

  test('a process that leaves its parent and its session at once is adopted too, where there is eBPF', async (t) => {
    const daemon = await startWithSensor(t, 'ebpf');
    if (!daemon) return;
    await until('the NodeManager', async () => (await daemon.status()).adoption.nodeManagerPid);
    // Or it might be adopted before it has slipped away.
    daemon.signal('SIGSTOP');
    const path = await launch(job, '(setsid env -i sleep 611 &); sleep 612');
    await pidOf('sleep 612');
    const pid = await pidOf('sleep 611');
    t.after(() => process.kill(pid));
    daemon.signal('SIGCONT');
    await untilIn(pid, path);
  });

  test('an application’s memory includes what it had before it was adopted', async () => {
    const heap = `${MEMORY_LOAD} hold 200 0 1 0`;
    const path = await launch(job, `exec ${heap}`);
    const pid = await pidOf(heap);
    await until('its heap', () => readAnonBytes(pid) > 200 * MIB);
    await startDaemon();
    await untilIn(pid, path);
    const [{ unreclaimableBytes }] = await measureApplications(readHierarchies(), { yarnPath: yarnCgroup.path });
    assert.ok(unreclaimableBytes > 200 * MIB && unreclaimableBytes < 240 * MIB, `${unreclaimableBytes}`);
    await job.release(path.split('/').at(-1));
  });

  test('nothing is adopted with yarn.adopt off, and that shows as a gap', async () => {
    const daemon = await startDaemon({ 'yarn.adopt': false });
    await until('the reason', () => daemon.said(/yarn\.adopt is false/).length === 1);
    const gap = async () => (await conditions()).find(({ part }) => part === 'coverage');
    const { isProblem, message } = await until('the gap', gap);
    assert.deepEqual([isProblem, yarnCgroup.exists], [true, false]);
    assert.match(message, /yarn\.adopt is false/);
    assert.ok((await daemon.metric('cotenant_running_containers')) > 0);
    assert.equal(await daemon.metric('cotenant_governed_containers{resource="cpu"}'), 0);
  });

  test('observe adopts nothing, and yet blames the containers, with no gap', async (t) => {
    const daemon = await startDaemon({ mode: 'observe' });
    const id = await launchContainer(job, `exec ${LOAD} spin 4`);
    const pod = makePod();
    t.after(() => job.release(id).then(clearNode));
    const { listed, governed } = await until('a count', async () => (await daemon.status()).coverage.containers);
    assert.deepEqual([listed > 0, governed], [true, { cpu: listed, memory: listed, disk: listed }]);
    spin(pod.container, 2);
    const [{ verdicts }] = await daemon.untilEvents('pressure_started');
    assert.deepEqual([verdicts[0].pod, await problems(), yarnCgroup.exists], [pod.path, [], false]);
  });
});

for (const [name, namespaces] of [
  ['a pid namespace of its own', ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc']],
  ['the host’s pids', []],
]) {
  test(`a NodeManager in a pod with ${name} is adopted from only by name, and its containers end with the pod`, async (t) => {
    const pod = makePod();
    const yarn = await startYarn({ nodeManagerPrefix: [...pod.container.enter, ...namespaces] });
    t.after(() =>
      stopDaemons()
        .then(() => yarn.stop())
        .then(clearNode)
        .then(clearState),
    );
    const path = await launch(await yarn.submit(), 'sleep 609');
    const pid = await pidOf('sleep 609');

    const cautious = await startDaemon();
    await until('the reason', () => cautious.said(/set yarn\.adoptFromPod/).length === 1);
    await until('its pod to be left out', async () => (await cautious.status()).cgroups.pods === 0);
    await cautious.stop();
    assert.equal(Cgroup.of(pid).path, pod.container.path);

    await startDaemon({ 'yarn.adoptFromPod': true });
    await untilIn(pid, path);
    assert.equal(Cgroup.of(yarn.nodeManagerPid).path, pod.container.path);
    await pod.remove();
    await until('the leftovers to end', () => !isRunning('sleep 609') && !new Cgroup(path).exists);
  });
}
