// The main job on pure cgroup v2, once for each resource. The full run takes test/node into the guest too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Cgroup, isV2, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder, diskOf } from '../rigs/disks.js';
import { BULK, capsOf, dataFile, useDisk } from '../rigs/loads/disk-loads.js';
import { spin } from '../rigs/loads.js';
import { fill, hold, living, smallNode } from '../rigs/memory.js';
import {
  busyNode,
  cleanUpAfterEach,
  EVERY_CORE_THREADS,
  startWithSensor,
  takeNodeUntilOfferFalls,
  untilFloor,
  untilUnlimited,
  whileItRuns,
} from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

assert.ok(isV2, 'this file is for pure cgroup v2');
cleanUpAfterEach();

for (const sensor of ['ebpf', 'psi']) {
  test(`a pod that wants every core puts YARN at the floor until it stops, sensing by ${sensor}`, async (t) => {
    const { pod, yarn } = busyNode();
    if (!(await startWithSensor(t, sensor))) return;
    const load = spin(pod.container, EVERY_CORE_THREADS);
    await untilFloor(yarn);
    const [podMs, yarnMs] = [pod.usageMs, yarn.usageMs];
    await whileItRuns(pod, 3000);
    assert.ok(yarn.usageMs - yarnMs < 0.25 * (pod.usageMs - podMs));
    await load.stop();
    await untilUnlimited(yarn);
  });
}

test('by default YARN is in the idle class and its offer falls, and restore undoes what a crash left', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon();
  await until('the idle class', () => yarn.isIdle);
  await takeNodeUntilOfferFalls(pod, daemon);
  await daemon.stop('SIGKILL');
  const settings = () => [yarn.isIdle, yarn.weight, yarn.quotaCores];
  const originals = [false, yarn.usualWeight, Infinity];
  assert.notDeepEqual(settings(), originals);
  assert.equal((await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })])).status, 0);
  assert.deepEqual(settings(), originals);
});

test('a growing pod gets its memory from the newest container', async () => {
  // The node keeps 128 MiB free at least, so there is room for the pod and one container.
  const { pod, yarn } = smallNode(1024);
  const [old, young] = await fill(yarn, [240, 240]);
  const daemon = await startDaemon();
  const claim = hold(pod.container, 440, { perSecond: 100 });
  assert.notEqual(await claim.held, null);
  await until('the eviction', () => young.cgroup.pids.length === 0 && daemon.events('container_evicted').length > 0);
  await until('the pressure to end', () => daemon.events('pressure_ended').some((one) => one.resource === 'memory'));
  assert.deepEqual(living([old, young, claim]), [true, false, true]);
});

test('YARN’s reads are capped while they slow a pod, and a stop lifts the cap', async () => {
  const folder = diskFolder();
  const [disk, file] = [diskOf(folder), dataFile(folder, 'data', 64)];
  useDisk(makeContainer(), file, BULK);
  useDisk(makePod().container, file);
  const yarn = new Cgroup('/hadoop-yarn');
  // A CPU quota would slow YARN's I/O too.
  const daemon = await startDaemon({ 'cpu.floor': '100%' });
  await until('a cap', () => capsOf(yarn, disk).rbps);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual(capsOf(yarn, disk), {});
});
