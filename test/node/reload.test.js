// A daemon that is replaced: by a reload within its process, or by the next start in an upgrade.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { cotenant, MAIN } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { busyNode, cleanUpAfterEach, startWithSensor, untilFloor } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const FILE = join(tmpdir(), 'config.yaml');
const EPISODES = 'cotenant_pressure_events_total{resource="cpu"}';

function startWith(text) {
  writeFileSync(FILE, text);
  return startDaemon({}, { args: ['--config', FILE] });
}

function reloadWith(text) {
  writeFileSync(FILE, text);
  return cotenant(['reload']);
}

test('SIGHUP applies a new file; a bad one is reported, and the old one stays', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startWith('cpu: { prevent: false }');
  spin(pod.container, 2);
  await untilFloor(yarn);

  writeFileSync(FILE, 'cpu:\n  prevent: false\n  flor: 20%');
  daemon.signal('SIGHUP');
  await until('the report', () => daemon.said(/old one stays: .*config.yaml:3: cpu.flor: unknown key/).length === 1);
  assert.equal(await daemon.metric('cotenant_config_reload_failing'), 1);
  assert.match((await cotenant(['status'])).stdout, /Problems +the configuration was not reloaded/);
  const refused = await reloadWith('cgroups: { yarn: /kubepods }');
  assert.match(`${refused.status} ${refused.stderr}`, /^1 .*nothing was changed: .*cgroups.yarn/);
  await untilFloor(yarn);

  const episodes = await daemon.metric(EPISODES);
  writeFileSync(FILE, 'cpu: { prevent: false, floor: 20% }');
  daemon.signal('SIGHUP');
  await until('the new floor', () => yarn.quotaCores === 0.4);
  await until('the counter to go on', async () => (await daemon.metric(EPISODES)) > episodes);
  assert.equal(await daemon.metric('cotenant_config_reload_failing'), 0);
  assert.deepEqual([await daemon.stop(), yarn.quotaCores], [0, Infinity]);
});

test('reloads keep the priority, the port and an operator’s mode, and leak nothing', async () => {
  const { yarn } = busyNode();
  const daemon = await startWith('log: { level: info }');
  await until('the idle class', () => yarn.isIdle);
  await cotenant(['mode', 'throttle']);
  const held = () => ['fd', 'task'].map((folder) => readdirSync(`/proc/${daemon.pid}/${folder}`).length);
  const before = held();
  for (const tolerance of [6, 7, 8, 9]) {
    let isDone = false;
    const reloaded = reloadWith(`cpu: { tolerance: ${tolerance}% }`).finally(() => (isDone = true));
    while (!isDone) assert.deepEqual([yarn.isIdle, (await fetchText('/metrics')).status], [true, 200]);
    assert.equal((await reloaded).stdout, 'the configuration is reloaded\n');
  }
  assert.equal((await cotenant(['mode'])).stdout, 'throttle\n');
  await until(`no more than ${before}`, () => held().every((count, at) => count <= before[at] + 2));
  assert.match((await cotenant(['reload'])).stdout, /has not changed/);

  assert.equal((await reloadWith('{ mode: observe, listen: ":10190" }')).status, 0);
  await until('the priority to be put back', () => !yarn.isIdle && !existsSync(`${STATE_DIR}/journal.json`));
  assert.match((await reloadWith('')).stderr, /the mode is no longer given/);
  assert.match((await reloadWith('{ mode: observe, listen: "192.0.2.1:10190" }')).stderr, /nothing was changed/);
  assert.equal(await daemon.metric('cotenant_mode{mode="observe"}'), 1);
});

test('reloads of a busy daemon leave its nursery as small as it was', async () => {
  busyNode();
  writeFileSync(FILE, 'cpu: { tolerance: 5% }');
  const command = [process.execPath, '--import', new URL('../rigs/nursery-probe.js', import.meta.url).href, MAIN];
  const daemon = await startDaemon({}, { command, args: ['--config', FILE] });
  const nurseryMib = async () => {
    const earlier = daemon.events('nursery_probed').length;
    daemon.signal('SIGWINCH');
    return (await until('the probe', () => daemon.events('nursery_probed')[earlier])).mostBytes / 2 ** 20;
  };
  const before = await nurseryMib();
  for (const tolerance of [6, 7, 8, 9]) assert.equal((await reloadWith(`cpu: { tolerance: ${tolerance}% }`)).status, 0);
  assert.equal(await nurseryMib(), before);
});

test('a large buffer, once freed, does not make malloc keep what loading eBPF took', async (t) => {
  busyNode();
  const withEbpf = await startWithSensor(t, 'ebpf');
  if (!withEbpf) return;
  await withEbpf.stop();
  const anonymousMibAfter = async (bufferBytes) => {
    const script = `data:text/javascript,import { isMainThread } from 'node:worker_threads';
      if (isMainThread) Buffer.allocUnsafe(${bufferBytes}), gc(), gc();`;
    const daemon = await startDaemon({}, { command: [process.execPath, '--expose-gc', '--import', script, MAIN] });
    const [, kib] = /^RssAnon:\s*(\d+)/m.exec(readFileSync(`/proc/${daemon.pid}/status`, 'utf8'));
    await daemon.stop();
    return kib / 1024;
  };
  const extraMib = (await anonymousMibAfter(2 ** 24)) - (await anonymousMibAfter(1));
  // The kernel's BTF alone is about this large.
  assert.ok(extraMib < 6, `${extraMib} MiB more`);
});

test('SIGUSR2 hands over the settings and the mode, and a successor that observes puts back the rest', async () => {
  const { yarn } = busyNode();
  const daemon = await startDaemon({ 'share.cpu': '50%' });
  await until('the share', () => yarn.isIdle && yarn.quotaCores === 1);
  await cotenant(['mode', 'throttle']);
  assert.deepEqual([await daemon.stop('SIGUSR2'), yarn.isIdle, yarn.quotaCores], [0, true, 1]);

  const successor = await startDaemon();
  assert.equal((await successor.status()).mode, 'throttle');
  await successor.stop('SIGKILL');
  await (await startDaemon({}, { args: ['--dry-run'] })).stop();
  assert.equal(yarn.isIdle, true);
  await startDaemon({ mode: 'observe' });
  assert.deepEqual([yarn.isIdle, yarn.quotaCores, existsSync(`${STATE_DIR}/journal.json`)], [false, Infinity, false]);
});

test('an operator’s mode outlasts a reload that drops a server, and never reaches a dry run', async () => {
  const { yarn } = busyNode();
  const daemon = await startWith('{ mode: observe, yarn: { resourceManagers: ["http://127.0.0.1:1"] } }');
  await cotenant(['mode', 'throttle']);
  await reloadWith('mode: observe');
  assert.equal((await cotenant(['mode'])).stdout, 'throttle\n');
  await until('the idle class', () => yarn.isIdle);
  await daemon.stop('SIGUSR2');
  assert.equal((await (await startDaemon({}, { args: ['--dry-run'] })).status()).mode, 'observe');
});
