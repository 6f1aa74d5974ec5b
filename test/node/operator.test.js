import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { hasPsi, layout } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { busyNode, cleanUpAfterEach, FLOOR_CORES, untilFloor } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

test('status and the metrics tell of the pressure, the limit and the reason', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon({ 'cpu.prevent': false });
  assert.equal(await daemon.metric('cotenant_pressure_events_total{resource="cpu"}'), 0);
  assert.equal(await daemon.metric('cotenant_cpu_limit_cores'), 2);
  assert.equal(await daemon.metric('cotenant_yarn_vcores{figure="reported"}'), undefined);
  spin(pod.container, 2);
  await untilFloor(yarn);

  const status = await until('the status', async () => {
    const now = JSON.parse((await cotenant(['status', '--json'])).stdout);
    return now.cpu.quotaCores === FLOOR_CORES && now;
  });
  assert.deepEqual(status.cgroups, { layout, podRoots: ['/kubepods'], pods: 1, yarn: '/hadoop-yarn', refusal: null });
  assert.equal(status.cpu.verdicts[0].pod, pod.path);
  await until('the text', async () =>
    /pressure: 0\.06 cores \(binds\); 1 harmed pod wants/.test((await cotenant(['status'])).stdout),
  );
  await until('the limit', async () => (await daemon.metric('cotenant_cpu_limit_cores')) === FLOOR_CORES);
  assert.ok((await daemon.metric('cotenant_pressure_events_total{resource="cpu"}')) >= 1);
  assert.ok((await daemon.metric('cotenant_cpu_lost_seconds_total')) > 0);
  assert.ok((await daemon.metric('cotenant_host_memory_available_bytes')) > 0);

  const series = (await fetchText('/metrics')).body.split('\n').filter((line) => line && !line.startsWith('#'));
  assert.deepEqual(
    series.filter((line) => !/^cotenant_\w+(\{.*\})? -?[\d.e+-]+$/.test(line)),
    [],
  );
  assert.equal(daemon.said(/no ResourceManager is configured/).length, 1);
});

test('the metrics page names every metric, and no other', async () => {
  await startDaemon();
  const names = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name).sort();
  assert.deepEqual(
    names(readFileSync('docs/metrics.md', 'utf8'), /^\| `(cotenant_\w+)`/gm),
    names((await fetchText('/metrics')).body, /^# TYPE (\w+)/gm),
  );
});

test('the port is read-only', async () => {
  const daemon = await startDaemon();
  assert.deepEqual(await fetchText('/healthz'), { status: 200, body: 'ok\n' });
  assert.equal((await fetchText('/status')).status, 404);
  assert.equal((await fetch('http://127.0.0.1:10190/mode/observe', { method: 'POST' })).status, 405);
  assert.equal((await daemon.status()).mode, 'enforce');
});

test('status says so when no daemon runs', async () => {
  assert.deepEqual(await cotenant(['status']), {
    status: 1,
    stdout: '',
    stderr: 'cotenant: the daemon is not running\n',
  });
});

test('status and check say so when the daemon is of another release, or fails to answer', async (t) => {
  let code = 200;
  const server = createServer((_, response) => response.writeHead(code).end('{"mode":"throttle"}'));
  mkdirSync('/run/cotenant', { recursive: true });
  rmSync('/run/cotenant/admin.sock', { force: true });
  const running = async () => {
    const { checks } = JSON.parse((await cotenant(['check', '--json', ...setArgs({ stateDir: STATE_DIR })])).stdout);
    return checks.filter(({ name }) => name === 'running-daemon').map(({ detail }) => detail);
  };
  assert.deepEqual(await running(), []);
  await once(server.listen('/run/cotenant/admin.sock'), 'listening');
  t.after(() => once(server.close(), 'close'));

  const other = 'the daemon that is running is of another release; restart it';
  assert.deepEqual(await cotenant(['status']), { status: 1, stdout: '', stderr: `cotenant: ${other}\n` });
  assert.deepEqual(await running(), [`daemon: its status cannot be read: ${other}`]);
  assert.equal((await cotenant(['mode'])).stdout, 'throttle\n');
  code = 404;
  assert.deepEqual(await running(), ['daemon: its status cannot be read: the daemon answered 404']);
});

test('check passes on a fit node, and fails with a fix when the NodeManager is away', async () => {
  const { yarn } = busyNode();
  const check = async (settings) => {
    const { status, stdout } = await cotenant(['check', '--json', ...setArgs({ stateDir: STATE_DIR, ...settings })]);
    return { status, ...Object.fromEntries(JSON.parse(stdout).checks.map((finding) => [finding.name, finding])) };
  };
  const fit = await check({});
  assert.equal(fit.status, 0, JSON.stringify(Object.values(fit).filter((f) => f.status === 'fail')));
  assert.match(fit.cgroups.detail, new RegExp(`^${layout}, .* 2 cores`));
  assert.deepEqual([fit.pods.detail, fit['yarn-cgroup'].detail], ['1 found under /kubepods', '/hadoop-yarn']);
  assert.equal(yarn.isIdle, false);

  const unfit = await check({ 'yarn.resourceManagers': ['http://127.0.0.1:8088'] });
  assert.equal(unfit.status, 1);
  assert.match(unfit['node-manager'].fix, /yarn\.nodeManager/);
  assert.match(unfit['resource-manager'].fix, /yarn\.resourceManagers/);
});

test('built without eBPF, the daemon says so and protects by the next best sensor', async () => {
  const copy = mkdtempSync(join(tmpdir(), 'no-ebpf-'));
  for (const part of ['package.json', 'dist', 'build/Release/system.node'])
    cpSync(part, join(copy, part), { recursive: true });
  symlinkSync(join(process.cwd(), 'node_modules'), join(copy, 'node_modules'));
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon(
    { 'cpu.prevent': false },
    { command: [process.execPath, join(copy, 'dist/main.js')] },
  );
  const sensor = hasPsi ? 'psi' : 'schedstat';
  await until('the notice', () => daemon.said(new RegExp(`sensor is ${sensor} .*built without libbpf`)).length === 1);
  assert.equal(await daemon.metric(`cotenant_cpu_sensor{sensor="${sensor}"}`), 1);
  spin(pod.container, 2);
  await untilFloor(yarn);
});

test('in a cgroup namespace, with the host’s cgroups mounted, it finds the pods and knows its own cgroup', async () => {
  const { pod, yarn } = busyNode();
  const prefix = ['unshare', '--cgroup'];
  await assert.rejects(startDaemon({ 'cgroups.yarn': '/system.slice' }, { prefix }), /exited 2/);
  await startDaemon({ 'cpu.prevent': false }, { prefix });
  spin(pod.container, 2);
  await untilFloor(yarn);
});
