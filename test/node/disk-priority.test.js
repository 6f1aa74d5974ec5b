import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { Cgroup, isEmulated, isV2, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder, diskOf, honoursIdleClass } from '../rigs/disks.js';
import { mountNew, setScheduler, slowDisk } from '../rigs/guest/guest-disks.js';
import { BULK, capsOf, dataFile, ioClassesOf, keepFlushing, useDisk } from '../rigs/loads/disk-loads.js';
import { startIn } from '../rigs/loads.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const FOLDER = diskFolder();
const FILE = dataFile(FOLDER, 'data', 64);
const skip = !honoursIdleClass(FOLDER) && 'this disk’s scheduler ignores the idle class';
// A CPU quota would slow YARN's I/O too.
const SETTINGS = { 'cpu.floor': '100%', 'cpu.sensor': 'schedstat' };
const RESTORE = ['restore', ...setArgs({ stateDir: STATE_DIR })];

const classesIn = (cgroup) => [...new Set(ioClassesOf(cgroup.threads))].sort();
const untilClasses = (cgroup, ...classes) =>
  until(`${cgroup.path} to be ${classes}`, () => assert.deepEqual(classesIn(cgroup), classes) ?? true);
const [USUAL] = ioClassesOf([process.pid]);

/** A shell that starts one more process when it is asked to. */
function forker(cgroup, prefix = []) {
  const { pid } = startIn(cgroup, [
    ...prefix,
    'sh',
    '-c',
    'trap "sleep 600 &" USR1; sleep 600 & while :; do wait; done',
  ]);
  return { pid, fork: () => process.kill(pid, 'SIGUSR1') };
}

test('YARN’s threads and their children are in the idle class, and each gets back what it had', { skip }, async () => {
  const [plain, nice, idle, pod] = [makeContainer(), makeContainer(), makeContainer(), makePod().container];
  const shells = [forker(plain), forker(nice, ['ionice', '-c2', '-n7']), forker(idle, ['ionice', '-c3']), forker(pod)];
  useDisk(plain, FILE, { threads: 3, pauseMs: 500 });
  await until(
    'the processes',
    () => [nice, idle, pod].every(({ pids }) => pids.length === 2) && plain.threads.length === 5,
  );
  const daemon = await startDaemon(SETTINGS);
  for (const cgroup of [plain, nice]) await untilClasses(cgroup, 'idle');

  for (const shell of shells) shell.fork();
  await until('their children', () => nice.pids.length === 3 && plain.threads.length === 6);
  assert.deepEqual([plain, nice, pod].map(classesIn), [['idle'], ['idle'], [USUAL]]);
  // A container that comes later, and one that leaves the class by itself.
  const late = makeContainer();
  forker(late);
  await untilClasses(late, 'idle');
  execFileSync('ionice', ['-c0', '--pid', String(shells[0].pid)]);
  await untilClasses(plain, 'idle');
  assert.match(
    (await cotenant(['check', ...setArgs({ stateDir: STATE_DIR })])).stdout,
    /^ok +disk-priority +\w+: the idle class/m,
  );

  const originals = [[USUAL], ['best-effort: prio 7'], ['idle'], [USUAL]];
  await cotenant(['mode', 'observe']);
  await until(
    'observe to restore them',
    () => assert.deepEqual([plain, nice, idle, late].map(classesIn), originals) ?? true,
  );
  await cotenant(['mode', 'enforce']);
  for (const cgroup of [plain, nice, late]) await untilClasses(cgroup, 'idle');
  await daemon.stop('SIGKILL');
  assert.equal((await cotenant([...RESTORE, '--throttle-only'])).status, 0);
  assert.deepEqual(classesIn(nice), ['idle']);
  assert.equal((await cotenant(RESTORE)).status, 0);
  assert.deepEqual([plain, nice, idle, late].map(classesIn), originals);
});

test('no thread is moved until that is journalled', { skip }, async () => {
  const container = makeContainer();
  forker(container);
  const obstacle = `${STATE_DIR}/journal.json.new`;
  mkdirSync(obstacle, { recursive: true });
  writeFileSync(`${obstacle}/file`, '');
  const daemon = await startDaemon(SETTINGS);
  await until('the failure', async () => (await daemon.status()).failures.some(({ part }) => part === 'disk'));
  assert.deepEqual(classesIn(container), [USUAL]);
  rmSync(obstacle, { recursive: true });
  await untilClasses(container, 'idle');
});

/** The idle class is served in any gap. Small reads leave gaps on a fast disk, and so does any load on an emulated CPU. */
async function loadThatFillsDisk() {
  if (!isEmulated) return { file: FILE, reads: { ...BULK, threads: 16 } };
  const name = await slowDisk();
  setScheduler(name, 'mq-deadline');
  return { file: dataFile(mountNew(`/dev/${name}`), 'data', 16), reads: { threads: 8 } };
}

test('a pod that starves YARN gets a cap in place of the idle class, until it stops', { skip }, async () => {
  const [container, { file, reads }] = [makeContainer(), await loadThatFillsDisk()];
  const disk = diskOf(file);
  useDisk(container, file, BULK);
  const daemon = await startDaemon(SETTINGS);
  await untilClasses(container, 'idle');
  const reader = useDisk(makePod().container, file, reads);
  const capped = isV2 ? new Cgroup('/hadoop-yarn') : container;
  await until('its own priority, under a cap', () => capsOf(capped, disk).rbps && classesIn(container)[0] === USUAL);
  await reader.stop();
  await untilClasses(container, 'idle');
  await until('the cap to go', () => !capsOf(capped, disk).rbps);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual(classesIn(container), [USUAL]);
});

// On v2 a cap reaches writeback, which test/disk shows.
if (!isV2) {
  test('on v1, a container whose writeback slows a pod is slowed by a CPU quota, and no other is', async (t) => {
    const [writer, calm] = [makeContainer(), makeContainer()];
    const { pid } = useDisk(writer, dataFile(FOLDER, 'spill', 16), { spills: true, blockBytes: 2 ** 20 });
    const other = forker(calm);
    t.after(keepFlushing(FOLDER).stop);
    const reader = useDisk(makePod().container, FILE);
    const isSlowed = () => Cgroup.of(pid).path === `${writer.path}/cotenant-writer` && Cgroup.of(pid).quotaCores < 2;
    const crashing = await startDaemon(SETTINGS);
    await until('the quota', isSlowed);
    await until('the writeback to be shown as YARN’s', async () =>
      (await crashing.status()).disk.devices.some(
        ({ beyondCap, yarnBytesPerSecond }) => beyondCap.writeback <= yarnBytesPerSecond,
      ),
    );
    assert.deepEqual([Cgroup.of(other.pid).path, calm.children, writer.quotaCores], [calm.path, [], Infinity]);
    await crashing.stop('SIGKILL');
    assert.equal((await cotenant([...RESTORE, '--throttle-only'])).status, 0);
    assert.deepEqual([Cgroup.of(pid).path, writer.children], [writer.path, []]);

    await startDaemon(SETTINGS);
    await until('the quota', isSlowed);
    await reader.stop();
    await until('the quota to go', () => Cgroup.of(pid).path === writer.path && writer.children.length === 0);
  });
}
