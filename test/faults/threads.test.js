// A thread that throws or hangs, an upgrade and a long pause, each in the middle of a hold and under pressure.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isV2, makeContainer } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { fill, living, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, FLOOR_CORES, untilFloor, untilQuota, untilUnlimited } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';
import { isLong } from './form.js';
import { sabotaged } from './sabotage.js';
import { differences, snapshot } from './snapshot.js';

cleanUpAfterEach();
const REACTIVE = { 'cpu.prevent': false };
const HELD_CORES = 0.8;
const trigger = join(tmpdir(), 'trigger');

async function holdYarn() {
  assert.equal((await cotenant(['hold', '--cpu', '40%', '--for', '1h'])).status, 0);
  await until('the journal', () => JSON.parse(readFileSync(`${STATE_DIR}/journal.json`)).plannedCores === HELD_CORES);
}

/** Resolves with the most that `read` gave while `action` went on. */
async function mostDuring(read, action) {
  let most = 0;
  const timer = setInterval(() => (most = Math.max(most, read())), 2);
  try {
    await action();
  } finally {
    clearInterval(timer);
  }
  return Math.max(most, read());
}

const FAULTS = [
  { thread: 'control', how: 'throws', end: 1, says: /crashed: sabotage/ },
  { thread: 'control', how: 'spins', end: 1, says: /crashed: the control loop hangs/ },
  { thread: 'main', how: 'throws', end: 1, says: /crashed: sabotage/, isSlow: true },
  { thread: 'control', how: 'blocks', end: 'SIGKILL', says: /crashed: the control loop hangs/, isSlow: true },
  { thread: 'main', how: 'spins', end: 'SIGKILL', isSlow: true },
];

for (const { thread, how, end, says } of FAULTS.filter(({ isSlow }) => isLong || !isSlow)) {
  test(`a ${thread} thread that ${how} ends the process, with the throttle lifted as far as the hold`, async (t) => {
    t.after(() => rmSync(trigger, { force: true }));
    const { pod, yarn } = busyNode();
    const originals = snapshot();
    const daemon = await startDaemon(REACTIVE, { command: sabotaged({ place: 'thread', thread, how, trigger }) });
    await holdYarn();
    const load = spin(pod.container, 2);
    await untilFloor(yarn);

    let next;
    const mostCores = await mostDuring(
      () => yarn.quotaCores,
      async () => {
        execFileSync('mkfifo', [trigger]);
        assert.equal(await until('the end', () => daemon.end), end);
        await daemon.stop();
        if (says) assert.notDeepEqual(daemon.said(says), []);
        assert.equal(yarn.quotaCores, HELD_CORES);
        next = await startDaemon(REACTIVE);
        await untilFloor(yarn);
        await load.stop();
        await untilQuota(yarn, HELD_CORES);
      },
    );
    assert.equal(mostCores, HELD_CORES);
    assert.equal(await next.stop(), 0);
    assert.deepEqual(differences(originals, snapshot()), {});
  });
}

test('an upgrade keeps a hold throughout, also where the containers carry the limit', async () => {
  const { pod, yarn, container } = busyNode();
  const containers = [container, makeContainer()];
  spin(containers[1], 2);
  for (const one of containers) one.bandwidth = [150_000, 100_000];
  const originals = snapshot();
  const sumOfContainers = () => containers.reduce((sum, one) => sum + one.quotaCores, 0);
  const cores = () => (isV2 ? yarn.quotaCores : sumOfContainers());
  const daemon = await startDaemon(REACTIVE);
  await holdYarn();
  const load = spin(pod.container, 2);
  await until('the floor', () => cores() < 2 * FLOOR_CORES);

  let next;
  const mostCores = await mostDuring(cores, async () => {
    assert.equal(await daemon.stop('SIGUSR2'), 0);
    assert.equal(cores(), HELD_CORES);
    await load.stop();
    next = await startDaemon(REACTIVE);
    await until('the hold', async () => (await next.status()).cpu.limitCores === HELD_CORES);
  });
  assert.equal(mostCores, HELD_CORES);
  assert.equal(await next.stop(), 0);
  assert.deepEqual(differences(originals, snapshot()), {});
});

test('an upgrade keeps a hold on YARN’s own cgroup where only one container has a quota', async () => {
  const { yarn } = busyNode();
  const capped = makeContainer();
  capped.bandwidth = [150_000, 100_000];
  const originals = snapshot();
  const daemon = await startDaemon({ ...REACTIVE, 'yarn.strictResourceUsage': false });
  await holdYarn();
  await untilQuota(yarn, HELD_CORES);
  assert.deepEqual([await daemon.stop('SIGUSR2'), yarn.quotaCores], [0, HELD_CORES]);
  assert.equal(await (await startDaemon(REACTIVE)).stop(), 0);
  assert.deepEqual(differences(originals, snapshot()), {});
});

test('after a long pause it takes neither thread for hung, evicts nothing, and goes on', async () => {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [160, 160]);
  spin(containers[0].cgroup, 4);
  const daemon = await startDaemon(REACTIVE);
  const load = spin(pod.container, 2);
  await untilFloor(yarn);
  daemon.signal('SIGSTOP');
  await load.stop();
  // The pause is the fault, and is longer than the patience with one thread, or with both.
  await sleep(isLong ? 60_000 : 11_000);
  daemon.signal('SIGCONT');

  await untilUnlimited(yarn);
  spin(pod.container, 2);
  await untilFloor(yarn);
  assert.equal((await fetchText('/readyz')).status, 200);
  assert.deepEqual([living(containers), await daemon.stop(), daemon.said(/crashed/)], [[true, true], 0, []]);
});
