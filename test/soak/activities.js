// The mix. Each function is one round, and is run over and over beside all the others.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cotenant } from '../rigs/cli.js';
import { fetchText } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { batch, PODS, POLICIES } from '../rigs/kubernetes/kube-scene.js';
import { LOAD, serve, spin, train } from '../rigs/loads.js';
import { hold, MEMORY_LOAD, scan, startLoad, UNTIL_ADOPTED, writeData } from '../rigs/memory.js';
import { until } from '../rigs/wait.js';
import { FILLED_MIB } from './soak-node.js';

const CONTAINERS = 5;
const ENDINGS = { 0: 'finished', '-102': 'preempted', 137: 'killed' };

async function operate(...args) {
  const { status, stdout, stderr } = await cotenant(args);
  assert.equal(status, 0, `cotenant ${args.join(' ')}: ${stderr}`);
  return stdout;
}

function containerCommand(dice) {
  const cpu = dice.oneOf('spin 1', 'duty 1 30000 100000', 'duty 2 5000 50000');
  const memory = `hold ${dice.between(140, 220)} 200 1 0`;
  return `${UNTIL_ADOPTED}; ${LOAD} ${cpu} & ${MEMORY_LOAD} ${memory} & sleep ${dice.between(5, 25)}; kill $(jobs -p); exit 0`;
}

async function application({ hadoop, node, dice, pause, isOver }) {
  const job = await hadoop.submit();
  const length = dice.between(20, 60);
  for (let asked = 0; asked < length && !isOver(); await pause(200)) {
    for (; asked < job.finished.length + CONTAINERS; asked++) job.request({ command: containerCommand(dice) });
  }
  for (const { exitStatus } of job.finished) node.count(`containers ${ENDINGS[exitStatus] ?? `with ${exitStatus}`}`);
  await job.stop();
  node.count('containers', job.started.length);
  node.count('applications');
}

function service({ scene, node, dice, pause }) {
  const requests = dice.oneOf({ cpu: '100m' }, { cpu: '50m', memory: '32Mi' }, batch('100', '32Mi'));
  return node.runPod('service', { requests }, async (container, name) => {
    serve(container, { onMs: 1, everyMs: dice.between(20, 100) });
    await hold(container, dice.between(2, 16)).held;
    await pause(dice.between(100, 3000));
    await scene.kube.patch(`${PODS}/${name}`, { metadata: { labels: { revision: name } } });
    await pause(dice.between(100, 3000));
  });
}

async function cpuBurst({ node, dice, pause }) {
  await pause(dice.between(3000, 15_000));
  await node.runPod('burst', {}, async (container) => {
    if (dice.oneOf(true, false)) spin(container, 2);
    else train(container, { burstMs: 10 * dice.between(10, 50) });
    await until('the burst to begin', () => container.pids.length > 0);
    await pause(dice.between(1000, 8000));
  });
  node.count('CPU bursts');
}

async function memoryClaim({ node, dice, pause, isOver }) {
  while (node.yarnMib < FILLED_MIB) {
    if (isOver()) return;
    await pause(200);
  }
  await node.runPod('claim', {}, async (container) => {
    // The slowest leave the RM time to preempt, and the fastest do not.
    const claim = node.claim(container, dice.oneOf(60, 100, 400));
    await claim.held;
    await pause(dice.between(1000, 5000));
    node.count(claim.isAlive ? 'memory claims met' : 'memory claims lost');
  });
  await pause(dice.between(10_000, 30_000));
}

let stream;

/** Pods whose memory the kernel can drop. */
async function droppable({ node, dice, pause }) {
  stream ??= writeData(join(diskFolder(), 'stream'), 2000);
  await node.runPod('droppable', {}, async (container) => {
    const kind = dice.oneOf('lazy', 'holes', 'stream');
    if (kind === 'stream') scan(container, [stream]);
    else await startLoad(container, [MEMORY_LOAD, kind, 1600]).held;
    await pause(dice.between(2000, 7000));
  });
  node.count('pods with droppable memory');
  await pause(dice.between(20_000, 60_000));
}

/** A container that takes more than the node has, in its heap or in tmpfs. */
async function runaway({ hadoop, node, dice, pause }) {
  await pause(dice.between(20_000, 60_000));
  const file = join(tmpdir(), 'runaway');
  const spill = `for n in $(seq 160); do head -c 10M /dev/zero >>${file}; sleep 0.05; done`;
  const job = await hadoop.submit();
  job.request({ command: `${UNTIL_ADOPTED}; ${dice.oneOf(`exec ${MEMORY_LOAD} hold 1600 200 1 0`, spill)}` });
  // The node may be closed to it.
  for (let waits = 0; waits < 300 && job.finished.length === 0; waits++) await pause(100);
  if (job.finished.length > 0) node.count('runaway containers');
  await job.stop();
  rmSync(file, { force: true });
}

async function scrape({ node, dice, pause }) {
  for (const path of ['/metrics', '/readyz', '/healthz']) assert.equal((await fetchText(path)).status, 200, path);
  node.count('scrapes');
  await pause(dice.between(100, 900));
}

async function status({ daemon, node, dice, pause, inTurn }) {
  const byCommand = dice.between(1, 20) === 1;
  const { pid } = await inTurn(async () =>
    byCommand ? JSON.parse(await operate('status', '--json')) : daemon.status(),
  );
  assert.equal(pid, daemon.pid);
  node.count('status calls');
  await pause(dice.between(200, 1800));
}

async function operatorHold({ node, dice, pause, inTurn }) {
  const ceiling = [dice.oneOf('--cpu', '--memory'), `${dice.between(40, 90)}%`];
  await inTurn(() => operate('hold', ...ceiling, '--for', '1h'));
  await pause(dice.between(2000, 10_000));
  await inTurn(() => operate('hold', '--release'));
  node.count('holds');
  await pause(dice.between(10_000, 40_000));
}

async function policy({ scene, daemon, node, dice, pause, inTurn }) {
  const name = `policy-${dice.between(1, 1e6)}`;
  for (let versions = dice.between(1, 3); versions > 0; versions--) {
    await scene.setPolicy(name, { share: { cpu: `${dice.between(40, 95)}%` } });
    await until(name, async () => (await inTurn(daemon.status)).kubernetes.policy === name);
    node.count('policy changes');
    await pause(dice.between(2000, 8000));
  }
  await scene.kube.remove(POLICIES);
  await pause(dice.between(10_000, 30_000));
}

export async function reload({ configFile, daemon, node, dice, pause, inTurn }) {
  await pause(dice.between(5000, 10_000));
  // Any change replaces all of the daemon's parts.
  const harmedPods = 5 + ((node.counts.reloads ?? 0) % 2);
  writeFileSync(configFile, JSON.stringify({ metrics: { harmedPods } }));
  // The socket refuses other commands until the new parts have reported.
  await inTurn(async () => {
    assert.deepEqual(JSON.parse(await operate('reload', '--json')), { changed: true });
    await until('the new parts', async () => (await daemon.status()).ready);
  });
  node.count('reloads');
  await pause(dice.between(30_000, 90_000));
}

export const MIX = [
  application,
  service,
  service,
  service,
  cpuBurst,
  memoryClaim,
  droppable,
  runaway,
  scrape,
  status,
  operatorHold,
  policy,
];
