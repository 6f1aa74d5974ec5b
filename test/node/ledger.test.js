// The ledger against real cgroups.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdirSync, openSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, quietYarn, untilFloor, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const APPLICATION = 'application_1700000000000_0001';
const ask = async (...args) => (await cotenant([...args, ...setArgs({ stateDir: STATE_DIR })])).stdout;
const totalBy = async (by) => JSON.parse(await ask('usage', '--by', by, '--json')).total;
const untilCounted = () =>
  until('a first reading', async () => (await totalBy('queue')).usedCoreSeconds > 0, 60_000, 500);

test('CPU time is counted once, through a crash, an upgrade and a stop', async () => {
  quietYarn();
  makePod();
  const first = await startDaemon();
  const container = makeContainer();
  const load = spin(container, 1);
  await untilCounted();
  await first.stop('SIGKILL');
  await whileItRuns(container, 1000);
  const second = await startDaemon();
  await whileItRuns(container, 500);
  await second.stop('SIGUSR2');
  const third = await startDaemon();
  await whileItRuns(container, 500);
  process.kill(load.pid, 'SIGSTOP');
  await third.stop();
  const { usedCoreSeconds } = await totalBy('application');
  assert.ok(
    Math.abs(usedCoreSeconds / (container.usageMs / 1e3) - 1) < 0.01,
    `${usedCoreSeconds} s, ${container.usageMs} ms`,
  );
});

test('a throttle is told from both sides, and the pod’s loss is the one in the metrics', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon({ 'cpu.prevent': false });
  const load = spin(pod.container, 2);
  await untilFloor(yarn);
  await load.stop();
  await daemon.untilEvents('pressure_ended');
  const lostSeconds = await daemon.metric('cotenant_cpu_lost_seconds_total');
  await daemon.stop();
  const { lostCpuSeconds } = await totalBy('namespace');
  assert.ok(
    lostSeconds > 0 && Math.abs(lostCpuSeconds - lostSeconds) <= 0.002 + lostSeconds / 100,
    `${lostCpuSeconds} against ${lostSeconds}`,
  );
  assert.match(await ask('explain', APPLICATION), RegExp(`It was throttled for .* for the sake of ${pod.path}\\.`));
  assert.match(
    await ask('explain', basename(pod.path).slice('pod'.length)),
    RegExp(`CPU time to YARN\\. The most CPU went to ${APPLICATION}\\.\n(.*\n)*.*For its sake, YARN was throttled`),
  );
});

test('observe counts what enforcing would have taken, and no time throttled', async () => {
  const { pod } = busyNode();
  const daemon = await startDaemon({ mode: 'observe' });
  spin(pod.container, 2);
  await until(
    'use over the planned limit',
    async () => (await daemon.metric('cotenant_cpu_over_limit_seconds_total')) > 0.5,
    60_000,
    250,
  );
  await daemon.stop();
  const { overLimitCoreSeconds, throttledSeconds } = await totalBy('queue');
  assert.ok(overLimitCoreSeconds > 0.5, String(overLimitCoreSeconds));
  assert.equal(throttledSeconds, 0);
  assert.match(await ask('usage'), /Enforcing would have taken/);
});

test('an eviction is in the ledger through a crash, with the pod that grew', async () => {
  const { pod, yarn } = smallNode(1024);
  await fill(yarn, [200, 200]);
  const daemon = await startDaemon({ 'eviction.patience': '0s' });
  await until('a first reading', async () => (await totalBy('queue')).usedGibSeconds > 0, 60_000, 500);
  await hold(pod.container, 560, { perSecond: 200 }).held;
  const [{ container }] = await daemon.untilEvents('container_evicted');
  await until('the eviction', async () => (await totalBy('queue')).evictions > 0, 60_000, 250);
  await daemon.stop('SIGKILL');
  await (await startDaemon()).stop();
  const story = await ask('explain', container);
  assert.equal(story.split(`${container} was killed on the node`).length, 2, story);
  assert.match(story, RegExp(`counts as a failure: .* memory\\. That was for the sake of ${pod.path}\\.`));
});

test('a file that never answers holds up neither the stop nor the next start', async (t) => {
  busyNode();
  const first = await startDaemon();
  await untilCounted();
  await first.stop('SIGUSR2');
  // The successor files its predecessor's minute, and before that reads the earlier hours.
  mkdirSync(join(STATE_DIR, 'ledger'), { recursive: true });
  const pipe = join(STATE_DIR, 'ledger', '2020-01-01T00Z.jsonl');
  execFileSync('mkfifo', [pipe]);
  const second = await startDaemon();
  const writer = await until('the read', () => openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK));
  t.after(() => closeSync(writer));
  await second.stop();
  assert.equal(second.said(/a disk does not answer/).length, 1);
  assert.equal((await (await startDaemon({}, { args: ['--dry-run'] })).status()).ready, true);
});

test('a dry run keeps none', async () => {
  const { container } = busyNode();
  const daemon = await startDaemon({}, { args: ['--dry-run'] });
  await whileItRuns(container, 500);
  await daemon.stop();
  assert.throws(() => readdirSync(STATE_DIR), { code: 'ENOENT' });
});
