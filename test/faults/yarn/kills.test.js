// SIGKILL at seeded moments, with nearly everything that the daemon can change in play, beside a real cluster.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode, isV2, layout, makeContainer, makeCpuset, separateCores } from '../../rigs/cgroups.js';
import { cotenant, setArgs } from '../../rigs/cli.js';
import { STATE_DIR, spawnDaemon, startDaemon } from '../../rigs/daemon.js';
import { spin, startIn } from '../../rigs/loads.js';
import { fill, hold, LIMIT_FILE, MIB, smallNode } from '../../rigs/memory.js';
import { ClusterScene, FULL, SHRINK } from '../../rigs/servers/cluster-scene.js';
import { until } from '../../rigs/wait.js';
import { between, isLong, oneOf, SEED } from '../form.js';
import { sabotaged } from '../sabotage.js';
import { differences, snapshot } from '../snapshot.js';

const KILLS = isLong ? 200 : 6;
/** An empty cgroup that is younger may be waiting for its first process, and must stay. */
const LAUNCH_MS = 10_000;
const STEPS = ['opened', 'half written', 'written', 'renamed'];
/** The long form fails unless each was left changed by some kill, and the short one unless most were. */
const KINDS = {
  quota: /cpu\.(max|cfs_quota_us)$/,
  priority: /cpu\.idle$/,
  memory: /memory\.(high|limit_in_bytes)$/,
  scores: /oom_score_adj$/,
  adoption: /^pid \d+ cgroups$/,
  affinity: /affinity$/,
  size: /^size$/,
  ...(layout === 'v1' ? {} : { egress: /^qdiscs$/ }),
};
const STATE = setArgs({ stateDir: STATE_DIR });
const scene = new ClusterScene();

const realPids = () =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && existsSync(`/proc/${name}/cmdline`))
    .filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, 'utf8') === 'sleep\x0086400\0';
      } catch {
        return false;
      }
    });

/** Evictions take real containers too. */
async function topUpContainers() {
  const { job } = scene;
  const running = () => job.started.length - job.finished.length;
  await until('the master to know what has ended', () => running() === realPids().length);
  job.request({ command: 'exec sleep 86400', count: 2 - running() });
  await until('two real containers', () => realPids().length === 2 && running() === 2);
}

/** Passes the RM's port on, and calls `onResize` once a resize is on its way there. */
async function relay(t, hooks) {
  const server = createServer((client) => {
    const upstream = connect(new URL(scene.yarn.rmUrl).port, '127.0.0.1');
    client.pipe(upstream).pipe(client);
    client.on('data', (chunk) => chunk.includes('overCommitTimeout') && hooks.onResize?.());
    for (const socket of [client, upstream]) socket.on('error', () => [client, upstream].map((one) => one.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Other originals and other settings each time. */
async function setStage({ yarn }) {
  yarn.weight = between(50, 900);
  yarn.bandwidth = [oneOf(Infinity, 190_000), 100_000];
  yarn.write(LIMIT_FILE, oneOf(isV2 ? 'max' : -1, 1000 * MIB));
  const heaps = await fill(yarn, [200, 200], { huge: true, prefix: ['choom', '-n', between(1, 500), '--'] });
  const others = heaps.flatMap(({ cgroup }) => [1, 2, 3].map(() => startIn(cgroup, ['sleep', 600])));
  const busy = makeContainer(yarn.path);
  busy.bandwidth = [oneOf(Infinity, 150_000), 100_000];
  others.push(spin(busy, 1));
  await until('the processes', () => heaps.every(({ cgroup }) => cgroup.pids.length === 4) && busy.pids.length > 0);
  const pids = [...heaps, ...others].map(({ pid }) => pid);
  await until('their programs', () => pids.every((pid) => readFileSync(`/proc/${pid}/comm`, 'utf8') !== 'sh\n'));
  const settings = {
    'cpu.prevent': between(0, 2) > 0,
    'cpu.sensor': oneOf('auto', 'schedstat'),
    'share.cpu': oneOf('60%', '100%'),
    'cpuset.throttle': true,
    'cpuset.bufferCores': 0,
    'eviction.patience': '0s',
  };
  return { pids: [...pids, ...realPids()], settings, heaps, cgroups: [busy, ...heaps.map(({ cgroup }) => cgroup)] };
}

/** In a slow round the daemon removes an evicted container's empty cgroup, since the NodeManager does not list it. */
function withoutLeftovers(changes, heaps, madeAtMs) {
  if (Date.now() - madeAtMs < LAUNCH_MS) return changes;
  const evicted = heaps.filter(({ isAlive }) => !isAlive).map(({ cgroup }) => cgroup.path);
  const isLeftover = ([name, [, after]]) => after === undefined && evicted.some((path) => name.includes(path));
  return Object.fromEntries(Object.entries(changes).filter((change) => !isLeftover(change)));
}

const hasActed = (daemon) => ['container_evicted', 'node_resized'].every((type) => daemon.events(type).length > 0);
const untilActed = (daemon) => until('an eviction and a resize', () => daemon.end !== null || hasActed(daemon));
const untilEnded = (daemon) => until('the daemon to end', () => daemon.end !== null);
const inJournal = (most) => ({ place: 'journal', nth: between(1, most), step: oneOf(...STEPS) });

/** Each resolves to whether its kill came before the process had ended by itself. */
const MOMENTS = {
  async 'any time'(launch) {
    const daemon = launch();
    await sleep(between(100, 3000));
    return (await daemon.stop('SIGKILL')) === null;
  },
  async 'a journal write'(launch) {
    const daemon = launch(inJournal(12));
    await untilActed(daemon);
    return (await daemon.stop()) === null;
  },
  async 'an eviction'(launch) {
    const daemon = launch({ place: 'eviction', nth: isV2 ? 1 : between(1, 3) });
    await untilEnded(daemon);
    return (await daemon.stop()) === null;
  },
  async 'a resize'(launch, hooks) {
    const daemon = launch();
    hooks.onResize = () => daemon.signal('SIGKILL');
    await untilEnded(daemon);
    hooks.onResize = undefined;
    return (await daemon.stop()) === null;
  },
  async 'a stop'(launch) {
    const [daemon, delayMs] = [launch(), between(0, 150)];
    await untilActed(daemon);
    daemon.signal('SIGTERM');
    await sleep(delayMs);
    return (await daemon.stop('SIGKILL')) === null;
  },
  async 'a restore'(launch) {
    const [daemon, [command, ...args]] = [launch(), sabotaged(inJournal(5))];
    await untilActed(daemon);
    await daemon.stop('SIGKILL');
    return (await once(spawn(command, [...args, 'restore', ...STATE], { stdio: 'ignore' }), 'exit'))[0] === null;
  },
};

async function restore(...flags) {
  const { status, stderr } = await cotenant(['restore', ...flags, ...STATE]);
  assert.equal(status, 0, stderr);
}

async function restartAndStop(settings) {
  const daemon = await startDaemon(settings);
  await sleep(between(0, 500));
  assert.equal(await daemon.stop(), 0, JSON.stringify(daemon.logs));
}

const RECOVERIES = {
  restore: () => restore(),
  'a restart and a stop': restartAndStop,
  'a supervisor’s restart and a stop': (settings) => restore('--throttle-only').then(() => restartAndStop(settings)),
};

test(`after each of ${KILLS} kills, every value and the RM’s figure are the originals`, async (t) => {
  execFileSync('ip', ['link', 'add', 'wire0', 'up', 'type', 'veth', 'peer', 'name', 'wire1']);
  const [node, hooks, tally, left] = [smallNode(1024), {}, {}, {}];
  const common = {
    ...scene.settings,
    ...SHRINK,
    'yarn.resourceManagers': [await relay(t, hooks)],
    network: { interface: 'wire0', bandwidth: '1Gbit' },
  };
  // After a failure the loads would keep this file from ending.
  t.after(clearNode);
  separateCores();
  makeCpuset(node.node.path);
  if (isV2) makeCpuset(node.yarn.path);
  scene.job = await scene.yarn.submit();
  const read = async (pids) => ({ ...snapshot(pids), size: await scene.size() });

  for (let [round, kills] = [0, 0]; kills < KILLS; round++) {
    const moment = Object.keys(MOMENTS)[kills % Object.keys(MOMENTS).length];
    const recovery = oneOf(...Object.keys(RECOVERIES));
    await topUpContainers();
    const madeAtMs = Date.now();
    const { pids, cgroups, heaps, ...stage } = await setStage(node);
    const [originals, settings] = [await read(pids), { ...common, ...stage.settings }];
    assert.equal(originals.size, FULL);

    const loads = [spin(node.pod.container, 1), hold(node.pod.container, 520, { perSecond: 400, huge: true })];
    const launch = (fault) => spawnDaemon(settings, fault && { command: sabotaged(fault) });
    const isKilled = await MOMENTS[moment](launch, hooks);
    await Promise.all(loads.map(({ stop }) => stop()));
    const changes = async () => withoutLeftovers(differences(originals, await read(pids)), heaps, madeAtMs);
    const changed = Object.keys(await changes());
    for (const [kind, name] of Object.entries(KINDS))
      if (changed.some((one) => name.test(one))) left[kind] = (left[kind] ?? 0) + 1;

    await RECOVERIES[recovery](settings);
    const where = `seed ${SEED}, round ${round}: killed in ${moment}, then ${recovery}`;
    assert.deepEqual({ where, ...(await changes()) }, { where });
    assert.equal(existsSync(`${STATE_DIR}/journal.json`), false, where);
    for (const cgroup of cgroups) await cgroup.remove();
    if (isKilled) [kills, tally[moment]] = [kills + 1, (tally[moment] ?? 0) + 1];
  }
  t.diagnostic(`kills by moment: ${JSON.stringify(tally)}; kills that left a change, by kind: ${JSON.stringify(left)}`);
  const missing = Object.keys(KINDS).filter((kind) => !left[kind]);
  assert.ok(missing.length <= (isLong ? 0 : 3), `no kill left these changed: ${missing}`);
});
