// The planned ceilings that need no API server.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { cotenant } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { fill, living, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, quietYarn, untilFloor, untilQuota, untilUnlimited } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

function leave(name, contents) {
  mkdirSync(STATE_DIR, { recursive: true });
  writeFileSync(`${STATE_DIR}/${name}`, contents);
}

test('a hold limits YARN, gives way to pressure, survives a restart, and can be released', async () => {
  const { pod, yarn } = busyNode();
  const first = await startDaemon({ 'cpu.prevent': false });
  assert.match(
    (await cotenant(['hold', '--cpu', '20%', '--for', '2h'])).stdout,
    /^YARN is held at 20% of cpu until 20/,
  );
  await untilQuota(yarn, 0.4);
  await until('the offer', async () => (await first.status()).offerShare === 0.2);
  const load = spin(pod.container, 2);
  await untilFloor(yarn);
  await load.stop();
  await untilQuota(yarn, 0.4);
  const { hold } = JSON.parse((await cotenant(['hold', '--json'])).stdout);
  await first.stop();
  assert.equal(yarn.quotaCores, Infinity);

  const second = await startDaemon();
  await untilQuota(yarn, 0.4);
  assert.deepEqual((await second.status()).hold, hold);
  assert.match((await cotenant(['status'])).stdout, /hold: 0.4 cores \(binds\); held at 20% until/);
  assert.equal((await cotenant(['hold', '--release'])).stdout, 'there is no hold\n');
  await untilUnlimited(yarn);
  assert.equal(existsSync(`${STATE_DIR}/hold.json`), false);
});

test('after a crash the throttle is lifted only as far as the planned ceiling, and a restore lifts that too', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon({ 'cpu.prevent': false, 'share.cpu': '60%' });
  await until('the journal', () => JSON.parse(readFileSync(`${STATE_DIR}/journal.json`)).plannedCores === 1.2);
  spin(pod.container, 2);
  await untilFloor(yarn);
  await daemon.stop('SIGKILL');
  await cotenant(['restore', '--throttle-only', `--set=stateDir=${STATE_DIR}`]);
  assert.equal(yarn.quotaCores, 1.2);
  await cotenant(['restore', `--set=stateDir=${STATE_DIR}`]);
  assert.deepEqual([yarn.quotaCores, existsSync(`${STATE_DIR}/journal.json`)], [Infinity, false]);
});

test('a hold ends by itself', async () => {
  quietYarn();
  const daemon = await startDaemon();
  await cotenant(['hold', '--cpu', '50%', '--for', '3s']);
  const limits = () => daemon.events('limit_changed').map(({ toCores }) => toCores);
  await until('the limit to come and go', () => String(limits()) === '1,');
});

test('a hold that cannot be stored is refused', async () => {
  const yarn = quietYarn();
  const daemon = await startDaemon();
  mkdirSync(`${STATE_DIR}/hold.json/in-the-way`, { recursive: true });
  const { status, stderr } = await cotenant(['hold', '--cpu', '50%', '--for', '1h']);
  assert.deepEqual([status, (await daemon.status()).hold, yarn.quotaCores], [1, null, Infinity]);
  assert.match(stderr, /nothing was changed/);
});

test('a hold on memory kills nothing by itself', async () => {
  const containers = await fill(smallNode(1024).yarn, [200]);
  const daemon = await startDaemon({ 'eviction.patience': '0s', 'eviction.grace': '0s' });
  await cotenant(['hold', '--memory', '10%', '--for', '1h']);
  await until('the excess', async () => (await daemon.status()).memory.excessBytes > 0);
  await until('an offer', async () => (await daemon.status()).offerShare !== null);
  assert.deepEqual([(await daemon.status()).memory.target.name, living(containers)], ['hold', [true]]);
});

test('a schedule drains YARN step by step ahead of its window, and lets go after it', async () => {
  const yarn = quietYarn();
  const from = new Date(Date.now() + 10_000).toISOString();
  const daemon = await startDaemon({ schedules: [{ from, for: '5s', drain: '20s', cpu: '10%' }] });
  await untilQuota(yarn, 0.2);
  await untilUnlimited(yarn);
  await until('the log', () => daemon.events('limit_changed').at(-1).toCores === null);
  const steps = daemon.events('limit_changed').slice(0, -1);
  assert.match(steps[0].ceiling.reason, /^draining to 10% for the schedule 1/);
  assert.ok(steps.length > 2 && steps.slice(1).every(({ fromCores, toCores }) => toCores < fromCores));
});

test('the forecast survives a restart, and keeps the offer low for a load that is about to return', async () => {
  quietYarn();
  // Both cores for half of each minute, and the next half is due.
  const podsCores = Array.from({ length: 120 }, (_, index) => (index % 12 < 6 ? 2 : 0));
  leave(
    'forecast.json',
    JSON.stringify({ version: 1, data: { atMs: Date.now(), podsCores, onlineCores: [], onlineBytes: [] } }),
  );
  const daemon = await startDaemon();
  await until('a low offer', async () => ((await daemon.status()).offerShare ?? 1) < 0.5);
  assert.equal((await daemon.status()).forecast.podsCores.method, 'the same as a minute ago');
  await until('a point of its own', async () => (await daemon.status()).forecast.onlineCores !== null);
  await daemon.stop();
  const kept = JSON.parse(readFileSync(`${STATE_DIR}/forecast.json`, 'utf8')).data.podsCores;
  assert.deepEqual([kept.slice(0, 120), kept[120]], [podsCores, 0]);
});

test('damaged state is reported and put aside, though not by a dry run', async () => {
  leave('hold.json', '{"version":1,"data":');
  await (await startDaemon({}, { args: ['--dry-run'] })).stop();
  assert.equal(existsSync(`${STATE_DIR}/hold.json`), true);
  const daemon = await startDaemon();
  assert.equal(daemon.said(/hold\.json is ignored, and kept as \.bad/).length, 1);
  assert.equal(readFileSync(`${STATE_DIR}/hold.json.bad`, 'utf8'), '{"version":1,"data":');
});
