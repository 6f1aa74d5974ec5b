import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { readHierarchies } from '../../dist/cgroup/mounts.js';
import { DiskWriter } from '../../dist/resources/disk/writer/writer.js';
import { Cgroup, hasPsi, isEmulated, isV2, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder, diskOf, otherDiskFolder } from '../rigs/disks.js';
import { BULK, capsOf, dataFile, setCap, useDisk } from '../rigs/loads/disk-loads.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const MIB = 2 ** 20;
const FLOOR = 4 * MIB;
const FOLDER = diskFolder();
const DISK = diskOf(FOLDER);
const FILE = dataFile(FOLDER, 'data', 64);
// A CPU quota would slow YARN's I/O too, and under the idle class there might be no harm to cap it for.
const SETTINGS = { 'cpu.floor': '100%', 'disk.prevent': false };

/** `capped` is the cgroup that holds the container's cap. */
function diskNode(yarnPath = '/hadoop-yarn') {
  const [pod, container, yarn] = [makePod('', 'burstable'), makeContainer(yarnPath), new Cgroup(yarnPath)];
  return { pod, container, yarn, capped: isV2 ? yarn : container };
}

const diskEvents = (daemon, type) => daemon.events(type).filter(({ resource }) => resource === 'disk');
const isCapped = (cgroup) => Object.keys(capsOf(cgroup, DISK)).length === 4;
const untilCapped = (cgroup) => until(`a cap on ${cgroup.path}`, () => isCapped(cgroup));
const untilCaps = (cgroup, caps) =>
  until(`${cgroup.path} to have ${JSON.stringify(caps)}`, () => assert.deepEqual(capsOf(cgroup, DISK), caps) ?? true);

/** Reads at a little over the floor, for long enough that several of the daemon's windows pass. */
async function whilePacedReads(cgroup, requests) {
  const load = useDisk(cgroup, FILE, { blockBytes: MIB, pauseMs: 100 });
  await until(`${requests} paced reads`, () => load.requests() >= requests);
  await load.stop();
}

test('YARN is capped while it slows a pod, and only then', async () => {
  const { pod, container, yarn, capped } = diskNode();
  const yarnReads = useDisk(container, FILE, BULK);
  let podReads = useDisk(pod.container, FILE);
  const daemon = await startDaemon(SETTINGS);

  // With no baseline it tries the floor, and then finds room above it.
  await until('more than the floor', () => capsOf(capped, DISK).rbps > FLOOR);
  const [{ verdicts, yarnShare }] = diskEvents(daemon, 'pressure_started');
  assert.equal(verdicts[0].pod, pod.path);
  assert.equal(verdicts[0].slowdown, null);
  assert.ok(yarnShare >= 0.2);
  assert.equal(diskEvents(daemon, 'limit_changed')[0].toBytesPerSecond, FLOOR);
  const { device } = await until('the status', async () =>
    (await daemon.status()).disk.devices.find(({ inForce }) => inForce),
  );
  await until('the metric', () => daemon.metric(`cotenant_disk_cap_bytes_per_second{device="${device}"}`));
  for (const cgroup of [pod, pod.container]) assert.deepEqual(capsOf(cgroup, DISK), {});

  // A cap that is overwritten is reported.
  await until('the report', () => {
    setCap(capped, DISK, 'rbps', null);
    return daemon.events('setting_overwritten').some(({ setting }) => setting === 'disk_cap');
  });

  // A cgroup that comes later is under a cap too.
  const nested = Cgroup.make(`${makeContainer().path}/task`);
  await untilCapped(isV2 ? yarn : nested);
  if (isV2) assert.deepEqual(capsOf(nested, DISK), {});

  // Every cap is lifted when the pod stops.
  await podReads.stop();
  for (const cgroup of [yarn, container, nested]) await untilCaps(cgroup, {});
  await yarnReads.stop();

  // Direct writes are capped too, and observe puts everything back.
  podReads = useDisk(pod.container, FILE);
  useDisk(container, FILE, { ...BULK, writes: true });
  await until('a cap on writes', () => capsOf(capped, DISK).wbps);
  await cotenant(['mode', 'observe']);
  await untilCaps(capped, {});
  await until('a cap that is only planned', async () => {
    assert.deepEqual(capsOf(capped, DISK), {});
    return (await daemon.status()).disk.devices.some((one) => one.capBytesPerSecond === FLOOR && !one.inForce);
  });
});

test('a pod that is slowed by its own readers costs YARN nothing', async () => {
  const { pod, container } = diskNode();
  const daemon = await startDaemon(SETTINGS);
  const loads = [useDisk(pod.container, FILE), useDisk(pod.container, FILE, BULK)];
  await until('the disk to be seen', async () => (await daemon.status()).disk.devices.length > 0);
  await whilePacedReads(container, 25);
  await Promise.all(loads.map((load) => load.stop()));
  assert.deepEqual(diskEvents(daemon, 'pressure_started'), []);
});

// Only the guests have a second disk, and the v1 guest's kernel does not say which disk a pod uses.
if (isEmulated && isV2) {
  test('a pod that is on another disk costs YARN nothing', async () => {
    const { pod, container } = diskNode();
    const otherFile = dataFile(otherDiskFolder(), 'data', 16);
    const daemon = await startDaemon(SETTINGS);
    useDisk(container, otherFile, BULK);
    useDisk(pod.container, FILE);
    await until('YARN to be seen', async () => (await daemon.status()).disk.devices.some((one) => one.yarnShare > 0.5));
    await whilePacedReads(pod.container, 25);
    assert.deepEqual(diskEvents(daemon, 'pressure_started'), []);
  });
}

test('under the pods’ root, an operator’s caps are kept, and come back after a crash and a stop', async () => {
  const { pod, container, capped } = diskNode('/kubepods/besteffort/hadoop-yarn');
  const originals = { wbps: 100_000, riops: 1_000_000 };
  for (const [limit, value] of Object.entries(originals)) setCap(capped, DISK, limit, value);
  useDisk(container, FILE, BULK);
  useDisk(pod.container, FILE);
  const crashing = await startDaemon(SETTINGS);
  const caps = await until('a cap', () => isCapped(capped) && capsOf(capped, DISK));
  assert.equal(caps.wbps, originals.wbps);
  await until('the crash to leave a cap', async () => {
    process.kill(crashing.pid, 'SIGSTOP');
    if (isCapped(capped)) return true;
    process.kill(crashing.pid, 'SIGCONT');
  });
  await crashing.stop('SIGKILL');
  assert.equal((await cotenant(['restore', '--throttle-only', '--set', `stateDir=${STATE_DIR}`])).status, 0);
  assert.deepEqual(capsOf(capped, DISK), originals);

  const daemon = await startDaemon(SETTINGS);
  await untilCapped(capped);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual(capsOf(capped, DISK), originals);
});

test('nothing is capped until it is journalled', async () => {
  const { pod, container, capped } = diskNode();
  // The journal's draft cannot be made while a folder is in its way.
  const obstacle = `${STATE_DIR}/journal.json.new`;
  mkdirSync(obstacle, { recursive: true });
  writeFileSync(`${obstacle}/file`, '');
  useDisk(container, FILE, BULK);
  useDisk(pod.container, FILE);
  const daemon = await startDaemon(SETTINGS);
  await until('the plan', () => diskEvents(daemon, 'limit_changed').length > 0);
  await whilePacedReads(container, 10);
  assert.deepEqual(capsOf(capped, DISK), {});

  rmSync(obstacle, { recursive: true });
  await untilCapped(capped);
  assert.ok(readFileSync(`${STATE_DIR}/journal.json`, 'utf8').includes('"caps"'));
});

test('YARN is let go when a pod waits for a limit of its own', async () => {
  const { pod, container, capped } = diskNode();
  const limitPod = () => setCap(pod.container, DISK, 'riops', 10);
  // YARN's limit is far away, and makes every kernel count its requests.
  setCap(capped, DISK, 'riops', 10_000_000);
  // Without PSI the wait for that limit cannot be seen and starts no trial, so YARN first earns a cap by real harm.
  if (hasPsi) limitPod();
  useDisk(container, FILE, hasPsi ? { ...BULK, threads: 1, pauseMs: 5 } : BULK);
  useDisk(pod.container, FILE);
  const daemon = await startDaemon(SETTINGS);
  await untilCapped(capped);
  if (hasPsi) await until('the excuse', () => diskEvents(daemon, 'pod_excused').length > 0);
  else limitPod();
  await untilCaps(capped, { riops: 10_000_000 });
  assert.deepEqual(capsOf(pod.container, DISK), { riops: 10 });
});

// Without the daemon, whose search would not leave a cap this low.
test('a killed process does not have to wait for its requests to pass the cap', async (t) => {
  const { container, yarn, capped } = diskNode();
  const writer = new DiskWriter(readHierarchies().blkio, { emit: assert.fail, journal: (one) => writer.confirm(one) });
  writer.track(yarn.path, [], performance.now());
  const ticking = setInterval(() => writer.apply(new Map([[DISK, MIB / 4]]), performance.now()), 200);
  t.after(() => {
    clearInterval(ticking);
    writer.close();
  });
  await untilCapped(capped);
  // Two minutes' worth.
  const load = useDisk(container, FILE, { blockBytes: 32 * MIB });
  await until(
    'the request',
    () =>
      /^State:\s*D/m.test(readFileSync(`/proc/${load.pid}/status`, 'utf8')) &&
      readFileSync(`/proc/${load.pid}/io`, 'utf8').match(/read_bytes: \d{7}/),
  );
  assert.equal(load.requests(), 0);
  load.stop();
  await until('the exit', () => container.pids.length === 0);
  await untilCapped(capped);
});
