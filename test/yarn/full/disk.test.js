// A real NodeManager, NameNode and DataNode, with their files on the disk that a pod reads.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, test } from 'node:test';
import { Cgroup, clearNode, makePod } from '../../rigs/cgroups.js';
import { cotenant } from '../../rigs/cli.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { diskFolder, diskOf, honoursIdleClass } from '../../rigs/disks.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { endlessWriter, freeBytesIn, kubeletWithRoom } from '../../rigs/kubernetes/kubelet-stand-in.js';
import { capsOf, dataFile, ioClassesOf, useDisk } from '../../rigs/loads/disk-loads.js';
import { startIn } from '../../rigs/loads.js';
import { quietYarn } from '../../rigs/scene.js';
import { startHdfs } from '../../rigs/servers/hdfs.js';
import { until } from '../../rigs/wait.js';

const MIB = 2 ** 20;
const FOLDER = diskFolder();
const FILE = dataFile(FOLDER, 'data', 64);
const [USUAL] = ioClassesOf([process.pid]);
const LOW = honoursIdleClass(FOLDER) ? 'idle' : USUAL;
let cluster;
let hdfs;
let job;

before(async () => {
  cluster = await startYarn({ properties: { 'yarn.nodemanager.local-dirs': join(FOLDER, 'local') } });
  hdfs = await startHdfs(FOLDER);
  hdfs.fill(4);
});
afterEach(async () => {
  await job?.stop();
  await stopDaemons();
  await clearNode();
  clearState();
});
after(() => Promise.all([cluster.stop(), hdfs.stop()]));

const start = (settings) =>
  startDaemon({ 'yarn.resourceManagers': [cluster.rmUrl], ...MAY_SHRINK, 'cpu.floor': '100%', ...settings });
const untilClass = (pid, name) =>
  until(`${pid} to be ${name}`, () => ioClassesOf(readdirSync(`/proc/${pid}/task`)).every((one) => one === name));
const cgroupsOf = (pid) => readFileSync(`/proc/${pid}/cgroup`, 'utf8');
const blkioOf = (pid) => new Cgroup(/:blkio:(.*)/.exec(cgroupsOf(pid))[1]);

async function run(load) {
  job = await cluster.submit();
  job.request({ command: `exec ${load.argv.map((word) => `'${word}'`).join(' ')}` });
  await until('the client', () => load.mebibytes() > 0);
}

async function assertFinishes(load) {
  load.finish();
  await until('the client to end', () => job.finished.length > 0, 120_000);
  assert.equal(job.finished[0].exitStatus, 0);
}

test('the DataNode is counted and named as the cause, but is governed only when its key says so', async (t) => {
  const pid = hdfs.dataNode.findPid();
  const cgroups = cgroupsOf(pid);
  const uncacher = startIn(new Cgroup('/system.slice'), hdfs.uncacher);
  t.after(uncacher.stop);
  const load = hdfs.load('read', 4);
  await run(load);
  useDisk(makePod('', 'burstable').container, FILE);
  const counting = await start();
  await until('both services’ figures', async () => {
    const { services } = await counting.status();
    const { cores, diskBytesPerSecond } = services.find((one) => one.pid === pid);
    return cores > 0 && diskBytesPerSecond > MIB && services.some((one) => one.pid === cluster.nodeManagerPid);
  });
  for (const command of ['status', 'check']) {
    await until(`${command} to name the key`, async () =>
      /the DataNode slows .* set disk.dataNode: true/.test((await cotenant([command])).stdout),
    );
  }
  assert.deepEqual([ioClassesOf([pid]), cgroupsOf(pid)], [[USUAL], cgroups]);
  await counting.stop();

  // Without the priority, so that there is harm to cap it for.
  const governing = await start({ 'disk.dataNode': true, 'disk.prevent': false });
  await until(
    'a cap on the DataNode',
    () => blkioOf(pid).path.endsWith('/cotenant-DataNode') && capsOf(blkioOf(pid), diskOf(FOLDER)).rbps,
  );
  const mebibytes = load.mebibytes();
  await until('the client to go on', () => load.mebibytes() > mebibytes + 64);
  assert.ok((await hdfs.secondsSinceHeartbeat()) < 30, 'it would be stale');
  await assertFinishes(load);
  assert.equal(await governing.stop(), 0);
  assert.equal(cgroupsOf(pid), cgroups);
});

test('the NodeManager is in the idle class, so its containers start there, and a crash lets the services go', async () => {
  const services = [cluster.nodeManagerPid, hdfs.dataNode.findPid()];
  quietYarn();
  const daemon = await start({ 'disk.dataNode': true, 'yarn.adopt': false });
  for (const pid of services) await untilClass(pid, LOW);
  job = await cluster.submit();
  job.request({ command: `echo $$ >${FOLDER}/pid; exec sleep 600` });
  const container = await until('the container', () => Number(readFileSync(`${FOLDER}/pid`, 'utf8')));
  assert.deepEqual(ioClassesOf([container]), [LOW]);
  await daemon.stop('SIGKILL');

  await start({ 'disk.shuffle': false, 'yarn.adopt': false });
  for (const pid of [...services, container]) await untilClass(pid, USUAL);
});

test('a container that would fill kubelet’s file system is preempted, and nothing is placed until there is room', async () => {
  const threshold = kubeletWithRoom(Cgroup.make('/kubelet.service'), FOLDER, 1536 * MIB);
  const daemon = await start({ 'disk.reserve': '1Gi' });
  await until('the shared file system', async () => (await daemon.status()).diskSpace.volumes[0].isShared);
  job = await cluster.submit();
  job.request({ command: 'sleep 600' });
  await until('the first container', () => job.started.length === 1);
  // In its application's directory, which outlasts it.
  job.request({ command: endlessWriter('..', 6) });
  await until('the eviction', () => job.finished.length > 0);
  assert.deepEqual(job.finished, [{ id: job.started[1].id, exitStatus: -102 }]);
  assert.ok(freeBytesIn(FOLDER) > threshold);
  assert.deepEqual(
    daemon.events('container_evicted').map(({ reason, route, isCause }) => [reason, route, isCause]),
    [['disk_space', 'rm', true]],
  );

  await until('the node to be closed', async () => {
    const { usedMemoryMB, availMemoryMB } = await cluster.node();
    return usedMemoryMB === 512 && availMemoryMB < 512;
  });
  await job.stop();
  await until('the node to open', async () => (await cluster.node()).availMemoryMB === 8192);
});
