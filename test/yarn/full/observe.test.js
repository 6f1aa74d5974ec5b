// The mode observe under the default executor, where containers have no cgroup. The truth is the kernel's own count
// for the NodeManager's unit.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { differences, snapshot } from '../../faults/snapshot.js';
import { Cgroup, clearNode, isV2, makePod } from '../../rigs/cgroups.js';
import { cotenant } from '../../rigs/cli.js';
import { clearState, STATE_DIR, stopDaemons } from '../../rigs/daemon.js';
import { diskFolder } from '../../rigs/disks.js';
import { startYarn } from '../../rigs/hadoop.js';
import { BULK, dataFile, diskCommand, useDisk } from '../../rigs/loads/disk-loads.js';
import { LOAD, train } from '../../rigs/loads.js';
import { HARD_LIMIT_FILE, heapOf, hold, MEMORY_LOAD, MIB } from '../../rigs/memory.js';
import { SENSORS, startWithSensor, whileItRuns } from '../../rigs/scene.js';
import { isRunning, launch, pidOf } from '../../rigs/servers/executors.js';
import { until } from '../../rigs/wait.js';

const SETTINGS = { mode: 'observe', 'cpu.prevent': true, 'cgroups.yarn': '/node/hadoop-yarn' };
const BURSTS = 10;
// As PySpark's daemon does: the workers share its pages, and write a few of their own.
const FORKING = `python3 -c '
import os, time
shared = b"x" * (120 << 20)
for _ in range(14):
    if os.fork() == 0:
        own = b"y" * (10 << 20)
        break
time.sleep(600)'`;

let unit;
let cluster;
let job;
let pod;

before(async () => {
  const node = Cgroup.make('/node');
  node.write(HARD_LIMIT_FILE, 1280 * MIB);
  node.write(isV2 ? 'memory.swap.max' : 'memory.swappiness', 0);
  pod = makePod('/node');
  unit = Cgroup.make('/node/nodemanager.service');
  cluster = await startYarn({ nodeManagerPrefix: unit.enter });
});
afterEach(async () => {
  await stopDaemons();
  await job?.stop();
  job = undefined;
  clearState();
});
after(() => cluster.stop().then(clearNode));

async function run(...commands) {
  job ??= await cluster.submit();
  const ids = [];
  for (const command of commands) ids.push(await launch(job, command));
  return ids;
}

const untilObserved = (daemon, count) =>
  until(`${count} observed containers`, async () => (await daemon.status()).adoption.observed === count);

function assertWithinTenth(t, what, seen, truth) {
  t.diagnostic(`${what}: ${seen.toFixed(2)}, where the truth is ${truth.toFixed(2)}`);
  assert.ok(Math.abs(seen - truth) <= truth / 10);
}

/** The unit's CPU time, less that of the NodeManager's own threads. */
function containersSeconds() {
  const fields = readFileSync(`/proc/${cluster.nodeManagerPid}/stat`, 'utf8').split(') ')[1].split(' ');
  return unit.usageMs / 1e3 - (Number(fields[11]) + Number(fields[12])) / 100;
}

/** Resolves to the length of its steps. */
async function oneBurst() {
  const trainer = train(pod.container, { everyMs: 2000 });
  await trainer.reach(1);
  await trainer.stop();
  return trainer.bursts[0].stepMs;
}

for (const sensor of SENSORS) {
  describe(`sensing by ${sensor}`, () => {
    test('YARN’s CPU is within a tenth of the truth, short-lived processes included', async (t) => {
      await run(`exec ${LOAD} duty 1 30000 100000`);
      const daemon = await startWithSensor(t, sensor, SETTINGS);
      if (!daemon) return;
      await run(`while :; do ${LOAD} once 30; sleep 0.03; done`);
      await untilObserved(daemon, 2);
      await whileItRuns(unit, 1000);
      // A report carries the figure, so each reading is of the moment at which a new one comes.
      const read = async () => {
        const secondsNow = async () => (await daemon.status()).cpu.yarnSeconds;
        const last = await secondsNow();
        const seen = await until('a report', async () => ((now) => now !== last && now)(await secondsNow()));
        return { seen, truth: containersSeconds() };
      };
      const first = await read();
      await whileItRuns(unit, 8000, undefined, 200);
      const last = await read();
      assertWithinTenth(t, 'CPU seconds', last.seen - first.seen, last.truth - first.truth);
    });

    test('nine of ten harmful bursts are reported, and none while YARN is idle', async (t) => {
      await run('sleep 600');
      const daemon = await startWithSensor(t, sensor, SETTINGS);
      if (!daemon) return;
      await untilObserved(daemon, 1);
      const count = (type) => daemon.events(type).filter(({ resource }) => resource === 'cpu').length;
      const aloneMs = Math.min(await oneBurst(), await oneBurst(), await oneBurst());
      assert.equal(count('pressure_started'), 0);

      await run(`exec ${LOAD} spin 4`);
      await whileItRuns(unit, 3000);
      const bursts = [];
      while (bursts.length < BURSTS) {
        const started = count('pressure_started');
        const stepMs = await oneBurst();
        await whileItRuns(unit, 1000);
        bursts.push({ stepMs, isReported: count('pressure_started') > started });
        await until('the episode to end', () => count('pressure_started') === count('pressure_ended'));
      }
      const reported = bursts.filter(({ isReported }) => isReported).length;
      const stepsMs = bursts.map(({ stepMs }) => stepMs.toFixed(1));
      t.diagnostic(`${reported} of ${BURSTS} were reported; steps took ${stepsMs} ms, and ${aloneMs.toFixed(1)} alone`);
      assert.ok(reported >= 0.9 * BURSTS);
      assert.ok(daemon.events('limit_changed').some(({ toCores }) => toCores !== null && toCores < 1));
    });
  });
}

test('YARN’s memory is within a tenth of the truth, forked workers included', async (t) => {
  await run('sleep 600');
  await pidOf('sleep 600');
  const ownBytes = heapOf(unit);
  await run(`exec ${MEMORY_LOAD} hold 200 0 1 0`, FORKING);
  await until('their heaps', () => heapOf(unit) - ownBytes > 460 * MIB);
  const daemon = await startWithSensor(t, 'schedstat', SETTINGS);
  await untilObserved(daemon, 3);
  const seen = await until('a figure', async () => (await daemon.status()).memory.usage.yarnHeapBytes);
  assertWithinTenth(t, 'MiB', seen / MIB, (heapOf(unit) - ownBytes) / MIB);
});

test('the reads that slow a pod are blamed, with the cap that they would get', async (t) => {
  const file = dataFile(diskFolder(), 'data', 64);
  await run(`exec ${diskCommand(file, BULK).argv.join(' ')}`);
  const daemon = await startWithSensor(t, 'schedstat', SETTINGS);
  t.after(useDisk(pod.container, file).stop);
  const capped = async () => (await daemon.status()).disk.devices.find(({ capBytesPerSecond }) => capBytesPerSecond);
  const { inForce, verdicts } = await until('a cap', capped);
  assert.deepEqual([inForce, verdicts.map((verdict) => verdict.pod)], [false, [pod.path]]);
});

test('it names the application, the victim and a trace, and nothing on the node changes', async (t) => {
  const heap = `${MEMORY_LOAD} hold 200 0 1 0`;
  const [, , newest] = await run(`exec ${LOAD} spin 2`, `exec ${heap}`, `exec ${heap.replace('200', '201')}`);
  await pidOf(heap.replace('200', '201'));
  await until('their heaps', () => heapOf(unit) > 400 * MIB);
  const look = async () => ({ ...snapshot(unit.pids), size: (await cluster.node()).totalResource.memory });
  const untouched = await look();
  const daemon = await startWithSensor(t, 'schedstat', SETTINGS);
  await untilObserved(daemon, 3);

  // It leaves less than the headroom, and enough for the kernel to kill nothing.
  const { availableBytes } = (await daemon.status()).memory.node;
  const surge = hold(pod.container, Math.floor(availableBytes / MIB) - 45, { perSecond: 200 });
  t.after(surge.stop);
  const [{ containers, why }] = await daemon.untilEvents('eviction_withheld');
  assert.deepEqual([containers, why], [[newest], 'the mode is observe']);
  await until('the application', async () => (await cotenant(['status'])).stdout.includes(job.id));
  assert.deepEqual(differences(untouched, await look()), {});
  assert.ok(!existsSync(`${STATE_DIR}/journal.json`));

  await daemon.stop();
  const [trace] = readdirSync(`${STATE_DIR}/traces`).map((name) => `${STATE_DIR}/traces/${name}`);
  assert.equal((await cotenant(['replay', trace])).status, 0);
  assert.equal((await cotenant(['report', trace, '-o', `${STATE_DIR}/report.html`])).status, 0);
  assert.ok(readFileSync(`${STATE_DIR}/report.html`, 'utf8').includes(job.id));
  assert.ok(isRunning(heap.replace('200', '201')));
});

test('what was observed is adopted when the mode changes, and observed again after it', async (t) => {
  const [id] = await run(`exec ${LOAD} spin 1`);
  const pid = await pidOf(`${LOAD} spin 1`);
  const daemon = await startWithSensor(t, 'ebpf', SETTINGS);
  if (!daemon) return;
  const untilOneCore = () =>
    until('one core', async () => Math.abs((await daemon.status()).cpu.usage.yarnCores - 1) < 0.2, undefined, 200);
  for (const [mode, path, observed] of [
    ['enforce', `/node/hadoop-yarn/${id}`, 0],
    ['observe', unit.path, 1],
  ]) {
    await cotenant(['mode', mode]);
    await until(`${pid} to be in ${path}`, () => Cgroup.of(pid).path === path);
    await untilObserved(daemon, observed);
    await whileItRuns(new Cgroup(path), 2000);
    await untilOneCore();
  }
});
