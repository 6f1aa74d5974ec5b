// What an untrusted job can try, as a user who owns the folders of YARN's cgroup.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { readHierarchies } from '../../dist/cgroup/mounts.js';
import { killAll } from '../../dist/yarn/containers/killer.js';
import { Cgroup, isV2, makeContainer } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { compile, spin, startIn } from '../rigs/loads.js';
import { fill, hold, MEMORY_LOAD, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, throttlesAndLifts, untilFloor } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';
import { differences, snapshot } from './snapshot.js';

cleanUpAfterEach();
const JOB = 1234;
const AS_JOB = ['setpriv', '--reuid', JOB, '--regid', JOB, '--clear-groups'];
const REACTIVE = { 'cpu.prevent': false };
const ELUSIVE = compile('../faults/elusive-job.c');
for (const program of [ELUSIVE, MEMORY_LOAD]) chmodSync(dirname(program), 0o755);

const giveToJob = (cgroup) => execFileSync('chown', ['-R', String(JOB), ...cgroup.folders]);
const cpuFolder = (cgroup) => dirname(cgroup.quotaFile);

/** By the kernel's own count, wherever they are. */
function jobProcesses() {
  const listed = execFileSync('sh', ['-c', `grep -ls '^Uid:.${JOB}' /proc/[0-9]*/status | wc -l`]);
  return Number(listed);
}

/** Resolves once it is in its hiding place, with a heap of 200 MiB. */
async function startElusive(container, ...how) {
  const job = startIn(container, [...AS_JOB, ELUSIVE, cpuFolder(container), ...how]);
  await Promise.race([once(job.stdout, 'data'), once(job.stdout, 'end').then(() => assert.fail('the job failed'))]);
}

test('no job escapes an eviction by forking, or by nesting deep, wide or under odd names', async () => {
  const { pod, yarn } = smallNode(1792);
  const ways = [['hop'], ['deep', 60], ['wide', 400], ['odd'], ['long'], ['deep', 3]];
  const containers = ways.map(() => makeContainer(yarn.path));
  giveToJob(yarn);
  const bystander = startIn(Cgroup.make('/node/hadoop-yarn-other'), ['sleep', 600]);
  for (const [at, how] of ways.entries()) await startElusive(containers[at], ...how);
  const originals = snapshot([bystander.pid], yarn.path);
  const daemon = await startDaemon();
  await until('the nests to be flattened', () => daemon.events('nesting_flattened').length >= 4);

  const claim = hold(pod.container, 1450, { perSecond: 300 });
  assert.notEqual(await claim.held, null);
  await until('every process of the job to end', () => jobProcesses() === 0);
  assert.deepEqual(differences(originals, snapshot([bystander.pid], yarn.path)), {});
  assert.deepEqual([claim.isAlive, existsSync(`/proc/${bystander.pid}`)], [true, true]);
});

test('what no job can have built is never flattened, though YARN’s cgroup is set too high', async () => {
  const { yarn } = smallNode(1024);
  const [closed, inner] = ['services', 'inner'].map((name) => Cgroup.make(`${yarn.path}/${name}`));
  for (let at = 0; at < 300; at++) {
    mkdirSync(`${cpuFolder(closed)}/${at}`);
    mkdirSync(`${cpuFolder(inner)}/container_${at}`);
  }
  giveToJob(inner);
  mkdirSync(`${cpuFolder(inner)}/container_0${'/a'.repeat(12)}`, { recursive: true });
  const daemon = await startDaemon();
  const { cgroup } = await until('the one nest to be flattened', () => daemon.events('nesting_flattened')[0]);
  assert.deepEqual([cgroup, closed.children.length, inner.children.length], [`${inner.path}/container_0`, 300, 300]);
});

test('no job escapes the throttle with a nested quota, or gets it lifted by posing as a pod', async () => {
  const { pod, yarn, container } = busyNode();
  giveToJob(yarn);
  const asJob = (script) => startIn(container, [...AS_JOB, 'sh', '-ec', script]).exited;
  const deep = `${cpuFolder(container)}${'/a'.repeat(12)}`;
  const pose = `cd ${cpuFolder(yarn)}; mkdir -p kubepods/besteffort/pod00000000-0000-4000-8000-000000009999`;
  // v1 refuses a quota that is lower than any beneath it, and lets a folder of root's be renamed.
  Cgroup.make(`${yarn.path}/container_spare/pod00000000-0000-4000-8000-000000009998`);
  const onV1 = `echo 150000 >${deep}/cpu.cfs_quota_us; mv container_spare kubepods.slice`;
  assert.deepEqual(await asJob(`${pose}; mkdir -p ${deep}; ${isV2 ? ':' : onV1}`), [0, null]);

  const daemon = await startDaemon(REACTIVE);
  spin(pod.container, 2);
  await untilFloor(yarn);
  const { pods, refusal } = (await daemon.status()).cgroups;
  assert.deepEqual([pods, refusal], [1, null]);
});

test('pods are still found in a folder that is opened for the NodeManager to make its cgroup in', async () => {
  const node = busyNode();
  chmodSync(dirname(cpuFolder(node.pod)), 0o775);
  const daemon = await startDaemon(REACTIVE);
  assert.equal((await daemon.status()).cgroups.pods, 1);
});

test('containers with odd names are evicted like others, and their names stay text', async () => {
  const { pod, yarn } = smallNode(1024);
  const names = ['..', ' a b ', '$(id)"\\', '\x1b[2J', ':cpu:', '%s{a="b"}', 'x'.repeat(240)];
  const loads = [];
  for (const name of names) {
    const cgroup = Cgroup.make(`${yarn.path}/container_${name}`);
    loads.push(hold(cgroup, 80));
    await loads.at(-1).held;
  }
  const originals = snapshot();
  const daemon = await startDaemon();
  assert.notEqual(await hold(pod.container, 850, { perSecond: 200 }).held, null);
  await until('the evictions', () => loads.every(({ isAlive }) => !isAlive));
  const shown = (await cotenant(['status'])).stdout + (await fetchText('/metrics')).body;
  assert.equal(shown.includes('\x1b'), false);
  assert.deepEqual([await daemon.stop(), differences(originals, snapshot())], [0, {}]);
});

const scoreOf = (pid) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));

/** Ends a process, and starts another with its pid. This pid namespace is the sandbox's own. */
async function reusePid(old, cgroup, command) {
  await old.stop();
  return until('the pid to be reused', async () => {
    writeFileSync('/proc/sys/kernel/ns_last_pid', String(old.pid - 1));
    const next = startIn(cgroup, command);
    return next.pid === old.pid ? next : void (await next.stop());
  });
}

test('a pid in the journal that another process has come to have does not pass on its score', async () => {
  const { yarn } = smallNode(1024);
  const withScore = (score) => ['choom', '-n', score, '--', 'sleep', 600];
  const [first] = await fill(yarn, [16], { prefix: ['choom', '-n', 200, '--'] });
  const olds = [300, 400].map((score) => startIn(first.cgroup, withScore(score)));
  await until('their own scores', () => String(olds.map(({ pid }) => scoreOf(pid))) === '300,400');
  const daemon = await startDaemon();
  await until('the daemon’s scores', () => [first, ...olds].every(({ pid }) => scoreOf(pid) === 1000));
  await daemon.stop('SIGKILL');

  const inside = await reusePid(olds[0], first.cgroup, withScore(1000));
  const outside = await reusePid(olds[1], new Cgroup('/system.slice'), withScore(1000));
  await until('the heirs’ scores', () => [inside, outside].every(({ pid }) => scoreOf(pid) === 1000));
  assert.equal((await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })])).status, 0);
  assert.deepEqual([scoreOf(inside.pid), scoreOf(outside.pid)], [200, 1000]);
  await outside.stop();
});

test('a pid that is reused between the listing of a container and its kill is spared', async () => {
  const container = makeContainer();
  const [member, old] = [1, 2].map(() => startIn(container, ['sleep', 600]));
  await until('both', () => container.pids.length === 2);
  // The list is frozen in a plain folder. What the kernel says of each process is live.
  const mountPoint = mkdtempSync(join(tmpdir(), 'stale-'));
  mkdirSync(mountPoint + container.path, { recursive: true });
  writeFileSync(`${mountPoint}${container.path}/cgroup.procs`, container.pids.join('\n'));
  const heir = await reusePid(old, new Cgroup('/system.slice'), ['sleep', 600]);

  assert.equal(killAll({ ...readHierarchies().cpu, mountPoint }, container.path).length, 2);
  process.kill(heir.pid, 'SIGTERM');
  assert.deepEqual([(await member.exited)[1], (await heir.exited)[1]], ['SIGKILL', 'SIGTERM']);
});

test('in a state folder that a job can write, neither a link nor a forged journal is followed', async () => {
  const { pod, yarn } = busyNode();
  const [precious, journal] = [join(tmpdir(), 'precious'), join(STATE_DIR, 'journal.json')];
  writeFileSync(precious, 'untouched');
  mkdirSync(STATE_DIR);
  chmodSync(STATE_DIR, 0o777);
  for (const name of ['journal.json.new', 'hold.json.new']) symlinkSync(precious, join(STATE_DIR, name));
  const state = setArgs({ stateDir: STATE_DIR });
  assert.match((await cotenant(['check', ...state])).stdout, /other users may write to/);
  const daemon = await startDaemon();
  await until('the idle class', () => yarn.isIdle);
  assert.equal((await cotenant(['hold', '--cpu', '50%', '--for', '1m'])).status, 0);
  const genuine = JSON.parse(readFileSync(journal));
  await daemon.stop();
  assert.equal(readFileSync(precious, 'utf8'), 'untouched');

  const inode = Number(execFileSync('stat', ['-c', '%i', cpuFolder(pod)]));
  const cgroups = [{ path: pod.path, inode, bandwidth: { quotaUs: 1000, periodUs: 100_000 } }];
  writeFileSync(journal, JSON.stringify({ ...genuine, cgroups }));
  chownSync(journal, JOB, JOB);
  const { status, stderr } = await cotenant(['restore', ...state]);
  assert.deepEqual([status, pod.quotaCores], [1, Infinity]);
  assert.match(stderr, /belongs to the user 1234/);
});

/** Leaves out the counters of cgroups and disks, and the ledger's files, which it opens as time passes. */
function countOpen({ pid }) {
  const targets = readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
  const kept = targets.filter((target) => !target.startsWith('/sys/') && !target.startsWith(STATE_DIR));
  const sockets = kept.filter((target) => target.startsWith('socket:')).length;
  return { sockets, others: kept.length - sockets };
}

test('slow, silent and greedy clients keep no probe from the port, and change nothing', async (t) => {
  const node = busyNode();
  const daemon = await startDaemon(REACTIVE);
  await throttlesAndLifts(node);
  const [originals, descriptors] = [snapshot(), daemon.descriptors()];
  const before = await until('a count in which no descriptor closes', () => countOpen(daemon));
  const sockets = [];
  t.after(() => sockets.map((socket) => socket.destroy()));
  const open = async (text, reads = true) => {
    const socket = connect(10190, '127.0.0.1').on('error', () => {});
    sockets.push(reads ? socket.resume() : socket);
    await once(socket, 'connect');
    socket.write(text);
    return socket;
  };
  const openings = [
    '',
    'GET /metrics HTTP/1.1\r\nHost: a\r\nX: ',
    'POST /mode/observe HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n',
    `GET /${'a'.repeat(100_000)}`,
  ];
  for (let count = 0; count < 400; count++) await open(openings[count % openings.length]);
  for (let count = 0; count < 8; count++) await open('GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(5000), false);
  const dripping = await open(openings[1]);
  const drip = setInterval(() => dripping.write('a'), 200);
  t.after(() => clearInterval(drip));

  assert.equal((await fetchText('/readyz')).status, 200);
  assert.ok(daemon.descriptors() < descriptors + 80);
  await throttlesAndLifts(node);
  await until('the slow one to be dropped', () => dripping.destroyed);
  await until('them all to be dropped', () => countOpen(daemon).sockets <= before.sockets);
  await until('nothing else to be left open', () => countOpen(daemon).others <= before.others);
  assert.deepEqual([(await daemon.status()).mode, differences(originals, snapshot())], ['enforce', {}]);
});
