// The daemon without disk space, a reader for its log, descriptors, or memory and CPU.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import {
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  rmSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { Cgroup, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, MAIN, problems, setArgs } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin, startIn } from '../rigs/loads.js';
import { fill, MEMORY_LOAD, smallNode } from '../rigs/memory.js';
import { mountReadOnly } from '../rigs/read-only.js';
import {
  busyNode,
  cleanUpAfterEach,
  FLOOR_CORES,
  throttlesAndLifts,
  untilFloor,
  untilUnlimited,
} from '../rigs/scene.js';
import { until } from '../rigs/wait.js';
import { isLong, oneOf } from './form.js';
import { differences, snapshot } from './snapshot.js';

cleanUpAfterEach();
const REACTIVE = { 'cpu.prevent': false };
const JOURNAL = join(STATE_DIR, 'journal.json');

/** Until the descriptor takes no more, for this reason. */
function fillUp(fd, code) {
  for (const size of [4096, 1]) {
    assert.throws(
      () => {
        for (;;) writeSync(fd, Buffer.alloc(size));
      },
      { code },
    );
  }
}

async function onOwnDisk(action) {
  mkdirSync(STATE_DIR);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', STATE_DIR]);
  try {
    await action();
  } finally {
    execFileSync('umount', ['--lazy', STATE_DIR]);
  }
}

test('once the state folder is full, what was journalled is still protected, and a stop puts all back', () =>
  onOwnDisk(async () => {
    const node = busyNode();
    const late = makeContainer();
    const originals = snapshot();
    const daemon = await startDaemon(REACTIVE);
    await throttlesAndLifts(node);
    const filler = openSync(join(STATE_DIR, 'filler'), 'w');
    fillUp(filler, 'ENOSPC');
    closeSync(filler);

    // Its OOM score would have to be journalled first.
    const { pid } = startIn(late, ['sleep', 600]);
    await until('the fault to show', async () => (await daemon.metric('cotenant_journal_failing')) === 1);
    assert.equal(snapshot([pid])[`pid ${pid} oom_score_adj`], snapshot(['self'])['pid self oom_score_adj']);
    await throttlesAndLifts(node);
    spin(node.pod.container, 2);
    await untilFloor(node.yarn);
    assert.deepEqual([await daemon.stop(), differences(originals, snapshot()), existsSync(JOURNAL)], [0, {}, false]);
  }));

test('a state folder that turns read-only does not keep a stop from putting all back', () =>
  onOwnDisk(async () => {
    const node = busyNode();
    const originals = snapshot();
    const daemon = await startDaemon(REACTIVE);
    await throttlesAndLifts(node);
    mountReadOnly(STATE_DIR);
    spin(node.pod.container, 2);
    await untilFloor(node.yarn);
    const status = await daemon.stop();
    execFileSync('umount', [STATE_DIR]);
    assert.deepEqual([status, differences(originals, snapshot())], [1, {}]);
    assert.match(daemon.said(/could not restore/)[0].msg, /journal.*EROFS/);
    assert.equal((await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })])).status, 0);
    assert.deepEqual([differences(originals, snapshot()), existsSync(JOURNAL)], [{}, false]);
  }));

test('a trace that cannot be written is a problem until the next one is, and pods stay protected', async () => {
  const node = busyNode();
  await startDaemon(REACTIVE);
  const traces = join(STATE_DIR, 'traces');
  const isProblem = async () => (await problems()).some(({ message }) => /traces cannot be written/.test(message));
  rmSync(traces, { recursive: true, force: true });
  writeFileSync(traces, '');
  await throttlesAndLifts(node);
  await until('the problem', isProblem);

  rmSync(traces);
  // Episodes share a trace unless 5 s of calm lie between them.
  const isOver = () => throttlesAndLifts(node).then(async () => !(await isProblem()));
  await until('a new trace to end it', isOver, undefined, 6000);
  assert.ok(readdirSync(traces).length > 0);
});

test('a log pipe that nobody reads stops neither protection nor the exit', async (t) => {
  const node = busyNode();
  const [pipe, originals] = [join(tmpdir(), 'log'), snapshot()];
  execFileSync('mkfifo', [pipe]);
  const unread = openSync(pipe, constants.O_RDWR | constants.O_NONBLOCK);
  fillUp(unread, 'EAGAIN');
  const fd = openSync(pipe, 'w');
  const args = [MAIN, 'run', ...setArgs({ stateDir: STATE_DIR, 'log.level': 'debug', ...REACTIVE })];
  const child = spawn(process.execPath, args, { stdio: ['ignore', fd, fd] });
  t.after(() => {
    child.kill('SIGKILL');
    for (const one of [unread, fd]) closeSync(one);
    rmSync(pipe);
  });
  await throttlesAndLifts(node);
  assert.equal((await fetchText('/readyz')).status, 200);
  spin(node.pod.container, 2);
  await untilFloor(node.yarn);
  child.kill();
  await until('the exit', () => (child.exitCode ?? child.signalCode) !== null);
  assert.deepEqual([child.exitCode, differences(originals, snapshot())], [0, {}]);
});

// eBPF holds no file open for a pod, so a few are enough for it.
const SHORTAGES = [
  { sensor: 'auto', spare: 'none' },
  { sensor: 'psi', spare: 'a few' },
  { sensor: 'schedstat', spare: 'none' },
];

for (const { sensor, spare } of SHORTAGES.slice(0, isLong ? 3 : 2)) {
  test(`with ${spare} of its descriptors to spare it leaves no throttle, and recovers (sensor ${sensor})`, async () => {
    const node = busyNode();
    const daemon = await startDaemon({ ...REACTIVE, 'cpu.sensor': sensor });
    const limit = (soft) => execFileSync('prlimit', ['--pid', String(daemon.pid), `--nofile=${soft}:`]);
    const load = spin(node.pod.container, 2);
    await untilFloor(node.yarn);
    limit(spare === 'none' ? 3 : daemon.descriptors() + 3);
    const pods = Array.from({ length: 40 }, () => makePod('', oneOf('besteffort', 'burstable')));
    await until('the fault to show', () => daemon.said(/EMFILE/).length > 0);
    await load.stop();
    await untilUnlimited(node.yarn);

    limit(4096);
    await throttlesAndLifts({ ...node, pod: pods.at(-1) });
    assert.equal((await fetchText('/readyz')).status, 200);
    assert.deepEqual([await daemon.stop(), daemon.said(/crashed/)], [0, []]);
  });
}

test('inside a node that is out of memory and CPU, it stays ready, evicts and throttles', async () => {
  const { node, pod, yarn } = smallNode(768);
  const daemon = await startDaemon(REACTIVE, { prefix: Cgroup.make(`${node.path}/cotenant.service`).enter });

  const [container] = await fill(yarn, [128]);
  spin(Cgroup.make(`${node.path}/batch.service`), 16);
  spin(Cgroup.make(`${yarn.path}/never-evicted`), 16);
  const kills = mkdtempSync(join(tmpdir(), 'kills-'));
  // It is no container, so only the kernel's OOM killer ends it.
  const hog = `choom -n 1000 -- ${MEMORY_LOAD} hold 2000 0 1 1`;
  startIn(Cgroup.make(`${node.path}/hog.service`), [
    'sh',
    '-c',
    `exec 2>&-; while :; do ${hog}; [ $? = 137 ] && mktemp -p ${kills}; done`,
  ]);

  const answers = new Set();
  const whileAsking = (what, holds) =>
    until(what, async () => answers.add((await fetchText('/readyz').catch(String)).status) && holds(), 180_000);
  await whileAsking('the kernel to kill again and again', () => readdirSync(kills).length >= (isLong ? 40 : 4));
  spin(pod.container, 2);
  await whileAsking('the floor', () => yarn.quotaCores === FLOOR_CORES);
  assert.deepEqual([...answers], [200]);
  assert.equal((await daemon.untilEvents('container_evicted'))[0].container, basename(container.cgroup.path));
  assert.equal(await daemon.stop(), 0);
});
