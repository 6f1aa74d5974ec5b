// cgroup v2's mechanisms, on a slow disk whose journalling file system the pod shares. The disk, and not the emulated CPU,
// sets the rates, so each is judged against the same loads without the daemon.
import '../rigs/guest/whole-guest.js';
import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { idOf, mountNew, run, setScheduler, slowDisk } from '../rigs/guest/guest-disks.js';
import { until } from '../rigs/wait.js';

const { Cgroup, makeContainer, makePod } = await import('../rigs/cgroups.js');
const { cotenant, setArgs } = await import('../rigs/cli.js');
const { startDaemon } = await import('../rigs/daemon.js');
const { BULK, capsOf, dataFile, diskCommand, useDisk } = await import('../rigs/loads/disk-loads.js');
const { startIn } = await import('../rigs/loads.js');
const { cleanUpAfterEach } = await import('../rigs/scene.js');

cleanUpAfterEach();
const NAME = await slowDisk();
const FOLDER = mountNew(`/dev/${NAME}`);
const FILE = dataFile(FOLDER, 'data', 16);
const SETTINGS = { 'cpu.floor': '100%', 'cpu.sensor': 'schedstat', 'disk.floor': '1Mi' };
const SLOW_MS = 120_000;
const yarn = new Cgroup('/hadoop-yarn');
const isCostOn = () => readFileSync('/sys/fs/cgroup/io.cost.qos', 'utf8').includes(`${idOf(NAME)} enable=1`);

async function ratesOf(...counters) {
  const before = counters.map((read) => read());
  await sleep(5000);
  return counters.map((read, at) => (read() - before[at]) / 5);
}

/** Waits until the pod has `least`, and YARN still moves. */
const untilRelieved = (t, pod, other, least) =>
  until(
    `the pod to have ${least} a second`,
    async () => {
      const rates = await ratesOf(pod, other);
      t.diagnostic(`the pod and YARN, a second: ${rates}`);
      return rates[0] >= least && rates[1] > 0;
    },
    SLOW_MS,
  );

async function control(t, pod, startYarn) {
  const [alone] = await ratesOf(pod);
  const load = startYarn();
  await until('the pod to lose a third with no daemon', async () => {
    const [beside] = await ratesOf(pod);
    t.diagnostic(`the pod has ${alone} a second alone, and ${beside} beside YARN with no daemon`);
    return beside < (2 / 3) * alone;
  });
  return { alone, load };
}

test('io.cost is turned on by name, YARN gets the least weight, and both are put back', async (t) => {
  setScheduler(NAME, 'none');
  const reader = useDisk(makePod('', 'burstable').container, FILE);
  const container = makeContainer();
  yarn.write('io.weight', 'default 50');
  const { alone, load } = await control(t, reader.requests, () => useDisk(container, FILE, BULK));
  assert.match((await cotenant(['check'])).stdout, RegExp(`${NAME}: caps only.*\n.*set disk.ioCost: \\[${NAME}\\]`));

  const settings = { ...SETTINGS, 'disk.ioCost': [`/dev/${NAME}`] };
  const daemon = await startDaemon(settings);
  await until('the weight', () => isCostOn() && yarn.read('io.weight') === 'default 1');
  await until('the status', async () =>
    (await daemon.status()).disk.devices.some(({ mechanism }) => mechanism === 'io.weight'),
  );
  assert.match((await cotenant(['check', ...setArgs(settings)])).stdout, RegExp(`${NAME}: io.weight`));
  await untilRelieved(t, reader.requests, load.requests, 0.7 * alone);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([isCostOn(), yarn.read('io.weight')], [false, 'default 50']);
});

test('io.cost that is on already is used, and is left on', async (t) => {
  const set = (isOn) => new Cgroup('/').write('io.cost.qos', `${idOf(NAME)} enable=${Number(isOn)}`);
  set(true);
  t.after(() => set(false));
  makeContainer();
  const daemon = await startDaemon(SETTINGS);
  await until('the weight', () => yarn.read('io.weight') === 'default 1');
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([isCostOn(), yarn.read('io.weight')], [true, 'default 100']);
});

for (const [scheduler, mechanism] of [
  ['mq-deadline', 'idle class'],
  ['bfq', 'io.bfq.weight'],
]) {
  test(`under ${scheduler}, YARN keeps its floor beside a pod that never lets the disk rest`, async (t) => {
    run('modprobe', 'bfq');
    setScheduler(NAME, scheduler);
    const reader = useDisk(makePod('', 'burstable').container, FILE, { threads: 4 });
    const [alone] = await ratesOf(reader.requests);
    const floorRequests = 2 ** 20 / 2 ** 17;
    const startYarn = (prefix) => {
      const { argv, requests } = diskCommand(FILE, { blockBytes: 2 ** 17, threads: 2 });
      return { ...startIn(makeContainer(), [...prefix, ...argv]), requests };
    };
    const weigh = (weight) => scheduler === 'bfq' && yarn.write(mechanism, weight);
    const starving = startYarn(['ionice', '-c3']);
    weigh(1);
    await sleep(1000);
    const [starved] = await ratesOf(starving.requests);
    t.diagnostic(`under the priority alone YARN has ${starved} requests a second, and its floor is ${floorRequests}`);
    assert.ok(starved < floorRequests);
    weigh(100);
    await starving.stop();

    const daemon = await startDaemon(SETTINGS);
    const load = startYarn([]);
    await until('the priority', async () =>
      (await daemon.status()).disk.devices.some((one) => one.mechanism === mechanism),
    );
    await until(
      'the floor',
      async () => {
        const rates = await ratesOf(reader.requests, load.requests);
        t.diagnostic(`the pod, which has ${alone} alone, and YARN, a second: ${rates}`);
        return rates[0] >= 0.75 * alone && rates[1] >= 0.9 * floorRequests;
      },
      SLOW_MS,
    );
    assert.equal(await daemon.stop(), 0);
    assert.equal(yarn.read('io.bfq.weight'), 'default 100');
  });
}

function spill(t) {
  const container = makeContainer();
  // So that its writer waits for its own writeback, as it would behind gigabytes.
  container.write('memory.max', 128 * 2 ** 20);
  t.after(() => run('sh', '-c', `rm -f ${FOLDER}/spill.*`));
  return useDisk(container, dataFile(FOLDER, 'spill', 8), { spills: true, blockBytes: 2 ** 17 });
}

test('buffered writes are capped for a pod that reads', async (t) => {
  setScheduler(NAME, 'none');
  const reader = useDisk(makePod().container, FILE);
  const { alone, load } = await control(t, reader.requests, () => spill(t));
  await startDaemon(SETTINGS);
  await until('a cap on writes', () => capsOf(yarn, idOf(NAME)).wbps, SLOW_MS);
  await untilRelieved(t, reader.requests, load.requests, 0.75 * alone);
});

test('a capped writer does not hold up a pod’s fsync through the journal', async (t) => {
  setScheduler(NAME, 'mq-deadline');
  const log = `${FOLDER}/log`;
  run('touch', log);
  startIn(makePod('', 'burstable').container, [
    'dd',
    'if=/dev/zero',
    `of=${log}`,
    'bs=4k',
    'oflag=sync',
    'status=none',
  ]);
  const syncs = () => statSync(log).size / 4096;
  const { alone, load } = await control(t, syncs, () => spill(t));
  await startDaemon(SETTINGS);
  await until('a cap on writes', () => capsOf(yarn, idOf(NAME)).wbps, SLOW_MS);
  await untilRelieved(t, syncs, load.requests, 0.75 * alone);
});
