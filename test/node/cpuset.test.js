import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import {
  allowed,
  Cgroup,
  cpusetFolder,
  isV2,
  makeContainer,
  makeCpuset,
  makePod,
  separateCores,
} from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin, startIn } from '../rigs/loads.js';
import { mountReadOnly } from '../rigs/read-only.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
separateCores();
const BOTH = allowed('self');
const [FIRST, SECOND] = BOTH.split(/[-,]/);
const STATE = `${tmpdir()}/cpu_manager_state`;
const PINNED = { 'cpuset.avoidPinned': true, 'cpuset.kubeletState': STATE };
const THROTTLED = { 'cpuset.throttle': true, 'cpuset.bufferCores': 0 };
const withState = (...args) => cotenant([...args, ...setArgs({ stateDir: STATE_DIR })]);
const untilOn = (cpus, ...loads) =>
  until(`YARN to be on ${cpus}`, () => loads.every(({ pid }) => allowed(pid) === cpus));
const cpusIn = (path) => readFileSync(`${cpusetFolder(path)}/cpuset.cpus`, 'utf8').trim();

function pin(cpus) {
  const entries = cpus === undefined ? {} : { entries: { 'some-uid': { main: cpus } } };
  writeFileSync(`${STATE}.new`, JSON.stringify({ policyName: 'static', defaultCpuSet: BOTH, ...entries, checksum: 1 }));
  renameSync(`${STATE}.new`, STATE);
}

async function runContainer(yarnPath) {
  const container = makeContainer(yarnPath);
  const load = startIn(container, ['sleep', 600]);
  await until('the container', () => container.pids.length > 0);
  return { ...load, container };
}

test('YARN keeps off pinned CPUs as pods and containers come and go, and is offered less', async () => {
  pin();
  const first = await runContainer();
  const daemon = await startDaemon(PINNED);
  pin(SECOND);
  const second = await runContainer();
  await untilOn(FIRST, first, second);
  await until('the offer', async () => (await daemon.status()).offerShare === 0.5);
  assert.equal(await daemon.metric('cotenant_cpuset_pinned_cpus'), 1);
  assert.match((await cotenant(['status'])).stdout, RegExp(`YARN on ${FIRST}; pinned: ${SECOND}`));
  assert.match(
    (await withState('check', ...setArgs(PINNED))).stdout,
    RegExp(`pods have ${SECOND}, which leaves YARN ${FIRST}`),
  );

  await first.container.remove();
  await until('its cpuset to go', () => !existsSync(cpusetFolder(first.container.path)));
  pin(FIRST);
  await untilOn(SECOND, second);
  writeFileSync(STATE, '{"policyName":');
  await until('the reason', async () => /cannot be read/.test((await daemon.status()).cpuset.error));
  assert.equal(allowed(second.pid), SECOND);
  pin();
  await untilOn(BOTH, second);
  pin(SECOND);
  await untilOn(FIRST, second);

  assert.equal(await daemon.stop(), 0);
  assert.equal(allowed(second.pid), BOTH);
  assert.equal(existsSync(cpusetFolder('/hadoop-yarn')), isV2);
  assert.equal(existsSync(`${STATE_DIR}/journal.json`), false);
});

test('cpusets that others made are narrowed from the bottom, moved, and put back', async () => {
  pin(SECOND);
  const load = await runContainer();
  const nested = `${load.container.path}/docker`;
  Cgroup.make(`${makeContainer().path}/docker`);
  const paths = ['/hadoop-yarn', ...(isV2 ? [] : [load.container.path, nested])];
  for (const path of paths) makeCpuset(path, BOTH);
  if (!isV2) writeFileSync(`${cpusetFolder(nested)}/cgroup.procs`, String(load.pid));
  const daemon = await startDaemon(PINNED);
  await untilOn(FIRST, load);
  // A runtime copies what the parent has at the time.
  if (!isV2) paths.push(`${load.container.path}/late`);
  if (!isV2) makeCpuset(paths.at(-1));
  pin(FIRST);
  await untilOn(SECOND, load);
  await daemon.stop('SIGKILL');
  assert.equal((await withState('restore')).status, 0);
  assert.deepEqual(
    paths.map(cpusIn),
    paths.map(() => BOTH),
  );
});

test('throttling by cpuset follows the pods’ use, and a crash lifts only that', async () => {
  const [pod, load] = [makePod(), await runContainer()];
  let daemon = await startDaemon(THROTTLED);
  const work = spin(pod.container, 1);
  await untilOn(SECOND, load);
  await work.stop();
  await untilOn(BOTH, load);
  await daemon.stop();

  pin();
  daemon = await startDaemon({ ...PINNED, 'cpuset.throttle': true });
  await untilOn(SECOND, load);
  await daemon.stop('SIGUSR2');
  assert.equal(allowed(load.pid), BOTH);

  pin(SECOND);
  daemon = await startDaemon({ ...PINNED, 'cpuset.throttle': true });
  await untilOn(FIRST, load);
  await daemon.stop('SIGKILL');
  assert.equal((await withState('restore', '--throttle-only')).status, 0);
  assert.equal(allowed(load.pid), FIRST);

  // With kubelet's file out of sight, the journal still knows.
  rmSync(STATE);
  daemon = await startDaemon(PINNED);
  await until('the reason', async () => (await daemon.status()).cpuset.error);
  assert.equal((await daemon.status()).cpuset.cpus, FIRST);
  await daemon.stop('SIGKILL');
  await startDaemon();
  await untilOn(BOTH, load);
});

test('a reload lifts the throttle before it waits for a server, since nothing watches it meanwhile', async (t) => {
  const [pod, load] = [makePod(), await runContainer()];
  const cpusWhenAsked = [];
  const silent = createServer(() => cpusWhenAsked.push(allowed(load.pid)));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  t.after(() => silent.unref().close());
  const config = `${tmpdir()}/config.yaml`;
  writeFileSync(config, '{}');
  await startDaemon(THROTTLED, { args: ['--config', config] });
  spin(pod.container, 1);
  await untilOn(SECOND, load);

  const kubeconfig = `${tmpdir()}/silent.kubeconfig`;
  const cluster = { server: `https://127.0.0.1:${silent.address().port}` };
  const login = {
    'current-context': 'one',
    contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
    clusters: [{ name: 'one', cluster }],
    users: [{ name: 'one', user: { token: 'any' } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(login));
  writeFileSync(config, JSON.stringify({ kubernetes: { kubeconfig, nodeName: 'worker-1' } }));
  assert.equal((await cotenant(['reload'])).stdout, 'the configuration is reloaded\n');
  assert.equal(cpusWhenAsked[0], BOTH);
  await untilOn(SECOND, load);
});

test('observe plans without writing, and undoes what was written', async () => {
  pin(SECOND);
  const load = await runContainer();
  const daemon = await startDaemon({ ...PINNED, mode: 'observe' });
  await until('the plan', async () => (await daemon.status()).cpuset.cpus === FIRST);
  assert.equal(allowed(load.pid), BOTH);
  await cotenant(['mode', 'throttle']);
  await untilOn(FIRST, load);
  await cotenant(['mode', 'observe']);
  await untilOn(BOTH, load);
});

test('it repairs an overwritten cpuset, and stands back from a program that insists', async () => {
  pin(SECOND);
  const load = await runContainer();
  const daemon = await startDaemon(PINNED);
  await untilOn(FIRST, load);
  for (let times = 1; times <= 3; times++) {
    // Without a pause, so that the overwrite follows on the heels of the repair.
    const deadlineMs = performance.now() + 120_000;
    while (cpusIn('/hadoop-yarn') !== FIRST) assert.ok(performance.now() < deadlineMs, 'no repair');
    writeFileSync(`${cpusetFolder('/hadoop-yarn')}/cpuset.cpus`, BOTH);
  }
  await until('the events', () => daemon.events('setting_overwritten').length === 3);
  await until('the reason', () => daemon.said(/cpuset is left alone: another program/).length > 0);
  assert.equal(allowed(load.pid), BOTH);
});

test('while the journal cannot be written, what it lists already still follows the pins', async () => {
  pin(SECOND);
  const [load, ended] = [await runContainer(), await runContainer()];
  const daemon = await startDaemon(PINNED);
  await untilOn(FIRST, load, ended);
  mountReadOnly(STATE_DIR);
  try {
    await ended.container.remove();
    await runContainer();
    pin(FIRST);
    await untilOn(SECOND, load);
    await until('the reason', async () => /journal/.test((await daemon.status()).cpuset.error));
  } finally {
    execFileSync('umount', ['--lazy', STATE_DIR]);
  }
});

if (!isV2) {
  test('an empty cpuset of YARN’s is filled and emptied again, and what a runtime makes in it stays', async () => {
    pin(SECOND);
    mkdirSync(cpusetFolder('/hadoop-yarn'));
    const load = await runContainer();
    let daemon = await startDaemon(PINNED);
    await untilOn(FIRST, load);
    assert.deepEqual([await daemon.stop(), cpusIn('/hadoop-yarn'), allowed(load.pid)], [0, '', BOTH]);

    daemon = await startDaemon(PINNED);
    await untilOn(FIRST, load);
    const procs = `${makeCpuset(`${load.container.path}/docker`)}/cgroup.procs`;
    writeFileSync(procs, String(load.pid));
    assert.deepEqual([await daemon.stop(), Number(readFileSync(procs)), allowed(load.pid)], [0, load.pid, BOTH]);
  });

  test('a container of a NodeManager that is confined to some CPUs gets no others', async () => {
    pin();
    const load = await runContainer();
    writeFileSync(`${makeCpuset('/confined', SECOND)}/cgroup.procs`, String(load.pid));
    const daemon = await startDaemon(PINNED);
    const cpusetOf = () => readFileSync(`/proc/${load.pid}/cpuset`, 'utf8').trim();
    await until('the move', () => cpusetOf() === load.container.path);
    assert.equal(allowed(load.pid), SECOND);
    assert.deepEqual([await daemon.stop(), cpusetOf()], [0, '/confined']);
  });
}
