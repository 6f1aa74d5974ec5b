// The main job under Hadoop 3.5's handler for cgroup v2. One cluster serves every case, since a JVM is slow to start in the guest.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { differences, snapshot } from '../../../faults/snapshot.js';
import { Cgroup, clearNode, isV2, makePod } from '../../../rigs/cgroups.js';
import { startDaemon, stopDaemons } from '../../../rigs/daemon.js';
import { diskFolder, diskOf } from '../../../rigs/disks.js';
import { startYarn } from '../../../rigs/hadoop.js';
import { BULK, capsOf, dataFile, diskCommand, useDisk } from '../../../rigs/loads/disk-loads.js';
import { LOAD, spin } from '../../../rigs/loads.js';
import { heapOf, hold, MEMORY_LOAD, MIB } from '../../../rigs/memory.js';
import { EVERY_CORE_THREADS, whileItRuns } from '../../../rigs/scene.js';
import { cpuHandler, launch, pidOf } from '../../../rigs/servers/executors.js';
import { until } from '../../../rigs/wait.js';

assert.ok(isV2, 'this file is for pure cgroup v2');
const CGROUPS = 'yarn.nodemanager.linux-container-executor.cgroups';
const yarn = new Cgroup('/node/hadoop-yarn');
let cluster;
let job;
let pod;
let daemon;
let untouched;

before(async () => {
  const node = Cgroup.make('/node');
  node.write('memory.max', 1024 * MIB);
  node.write('memory.swap.max', 0);
  pod = makePod('/node');
  // Hadoop does not trim the list of controllers, and so misses the last. On a host that is never one that it needs.
  node.write('cgroup.subtree_control', '+pids');
  Cgroup.make(yarn.path);
  const v2 = { [`${CGROUPS}.v2.enabled`]: true, 'yarn.nodemanager.resource.memory.enabled': true };
  cluster = await startYarn({ properties: { ...cpuHandler(yarn.path), ...v2 } });
  job = await cluster.submit();
  const id = await launch(job, 'sleep 3600');
  assert.equal(Cgroup.of(await pidOf('sleep 3600')).path, `${yarn.path}/${id}`);
  untouched = snapshot();
});
after(async () => {
  await stopDaemons();
  await cluster?.stop();
  await clearNode();
});

async function release(id) {
  await job.release(id);
  await until('its cgroup to go', () => !new Cgroup(`${yarn.path}/${id}`).exists);
}

/** What YARN gets for each of the pod's seconds. */
async function yarnsShareBesideTrainer() {
  const load = spin(pod.container, EVERY_CORE_THREADS);
  await whileItRuns(pod, 1000, undefined, 200);
  const [podMs, yarnMs] = [pod.usageMs, yarn.usageMs];
  await whileItRuns(pod, 3000, undefined, 200);
  const share = (yarn.usageMs - yarnMs) / (pod.usageMs - podMs);
  await load.stop();
  return share;
}

test('with no configuration, a trainer gets the CPU that the containers took from it', async (t) => {
  const id = await launch(job, `exec ${LOAD} spin 4`);
  await pidOf(`${LOAD} spin 4`);
  const unmanaged = await yarnsShareBesideTrainer();
  daemon = await startDaemon();
  await until('the idle class', () => yarn.isIdle);
  const managed = await yarnsShareBesideTrainer();
  t.diagnostic(
    `YARN got ${unmanaged.toFixed(2)} of the trainer’s time without the daemon, and ${managed.toFixed(2)} with it`,
  );
  assert.ok(managed < unmanaged / 4);
  await release(id);
});

test('their reads are capped while they slow a pod', async () => {
  const folder = diskFolder();
  const [disk, file] = [diskOf(folder), dataFile(folder, 'data', 64)];
  const id = await launch(job, `exec ${diskCommand(file, BULK).argv.join(' ')}`);
  const reader = useDisk(pod.container, file);
  await until('a cap', () => capsOf(yarn, disk).rbps, undefined, 200);
  await reader.stop();
  await release(id);
});

test('a pod survives a surge, at the cost of the newest container', async () => {
  const ids = [];
  for (const count of [1, 2]) {
    ids.push(await launch(job, `exec ${MEMORY_LOAD} hold 240 0 1 0`));
    await until('its heap', () => heapOf(yarn) >= count * 240 * MIB);
  }
  const surge = hold(pod.container, 440, { perSecond: 100 });
  assert.notEqual(await surge.held, null);
  const ended = () => job.finished.flatMap(({ id }) => (ids.includes(id) ? id : []));
  await until('the eviction', () => ended().length > 0);
  assert.deepEqual([ended(), surge.isAlive], [[ids[1]], true]);
  await surge.stop();
  await release(ids[0]);
});

test('the cgroups are all the NodeManager’s own, and a stop puts all back', async () => {
  const { listed, governed } = await until('a count', async () => (await daemon.status()).coverage.containers);
  assert.deepEqual([listed > 0, governed], [true, { cpu: listed, memory: listed, disk: listed }]);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([daemon.events('container_adopted'), daemon.events('write_failed')], [[], []]);
  // The NodeManager may fail to remove a victim's cgroup.
  const changes = Object.entries(differences(untouched, snapshot())).filter(([, [was]]) => was !== undefined);
  assert.deepEqual(changes, []);
});
