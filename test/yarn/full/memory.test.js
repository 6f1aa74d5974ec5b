// Real JVMs under a real ResourceManager, on a node of 2 GiB. Each load runs with no daemon too.
import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Cgroup } from '../../rigs/cgroups.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { streamData, streamInTurn } from '../../rigs/loads/memory-cases.js';
import { jvmArgv } from '../../rigs/loads/starved.js';
import { BEST_EFFORT, hold, MEMORY_LOAD, smallNode, startLoad, UNTIL_ADOPTED } from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';

const [GATE, SPILL] = ['gate', 'spill'].map((name) => join(tmpdir(), name));
const JVMS = 5;
let cluster;
let node;

before(async () => {
  cluster = await startYarn();
  node = smallNode(2048);
  // So that its containers are on the node without the daemon too.
  Cgroup.make('/node/node-manager').admit(cluster.nodeManagerPid);
});
after(() => cluster.stop());

/** `load` resolves to whether the pod lives. The oldest container runs `beside` too. Gives the ends, oldest first. */
async function trial(isManaged, load, { leaks = false, beside = ':' } = {}) {
  const daemon = isManaged && (await startDaemon({ 'yarn.resourceManagers': [cluster.rmUrl], ...MAY_SHRINK }));
  const job = await cluster.submit();
  try {
    // The daemon takes an attempt's first container for its master.
    job.request({ command: 'sleep 600' });
    await until('the master', () => job.started.length === 1);
    for (let index = 0; index < JVMS; index++) {
      const ready = join(tmpdir(), `ready-${job.id}-${index}`);
      const jvm = [...jvmArgv('HeapJvm', '1500m', ['-Xmn16m']), 160, ...(leaks && index === 0 ? [GATE] : [])].join(' ');
      job.request({
        command: `${daemon ? UNTIL_ADOPTED : ':'}; (${index === 0 ? beside : ':'}) & exec ${jvm} >${ready}`,
      });
      await until('the JVM', () => readFileSync(ready, 'utf8').includes('ready'));
    }
    const podLives = await load(job);
    // A kill reaches the job with the next heartbeats.
    const untilMs = performance.now() + 3000;
    const isCalm = async () => !daemon || (await daemon.status()).memory.pressure === null;
    await until('the pressure to end', async () => (await isCalm()) && performance.now() > untilMs);
    const ends = job.started.slice(1).map(({ id }) => job.finished.find((one) => one.id === id)?.exitStatus ?? null);
    if (daemon) assert.equal(daemon.events('container_evicted').length, ends.filter(Boolean).length);
    return { podLives, ends };
  } finally {
    await node.pod.container.remove();
    Cgroup.make(node.pod.container.path);
    await job.stop();
    await stopDaemons();
    clearState();
    for (const file of [GATE, SPILL]) rmSync(file, { force: true });
    await until('an empty node', async () => (await cluster.node()).usedMemoryMB === 0);
  }
}

async function compare(t, ...args) {
  const [control, managed] = [await trial(false, ...args), await trial(true, ...args)];
  t.diagnostic(JSON.stringify({ control, managed }));
  return { control, managed };
}

const lostIn = ({ ends }) => ends.filter(Boolean).length;
const livesThrough = (start) => async () => {
  const load = start();
  await load.held;
  return load.isAlive;
};

test('a pod’s MADV_FREE costs no container', async (t) => {
  const lazy = livesThrough(() => startLoad(node.pod.container, [MEMORY_LOAD, 'lazy', 2400]));
  const unharmed = { podLives: true, ends: Array(JVMS).fill(null) };
  assert.deepEqual(await compare(t, lazy), { control: unharmed, managed: unharmed });
});

test('streaming pods cost one container in all', async (t) => {
  const files = await streamData(4, { mebibytes: 2400 });
  const managed = await trial(true, () => streamInTurn(files));
  t.diagnostic(JSON.stringify(managed));
  assert.ok(managed.podLives && lostIn(managed) <= 1);
});

async function besideCulprit(job) {
  const resident = hold(node.pod.container, 600, { prefix: BEST_EFFORT });
  await resident.held;
  writeFileSync(GATE, '');
  await until(
    'the pod or the culprit to end',
    () => !resident.isAlive || job.finished.some(({ id }) => id === job.started[1].id),
  );
  return resident.isAlive;
}

const spill = `until [ -e ${GATE} ]; do sleep 0.1; done; for n in $(seq 80); do head -c 8M /dev/zero >>${SPILL}; sleep 0.1; done`;

for (const [name, options] of [
  ['leaks', { leaks: true }],
  ['fills tmpfs', { beside: spill }],
]) {
  test(`the oldest container ${name}: it goes, and the pod lives`, async (t) => {
    const { control, managed } = await compare(t, besideCulprit, options);
    assert.deepEqual([control.podLives, managed.podLives, managed.ends[0]], [false, true, 137]);
    assert.ok(lostIn(managed) <= 2);
  });
}

test('a BestEffort pod’s surge costs the newest containers', async (t) => {
  const surge = livesThrough(() => hold(node.pod.container, 1229, { perSecond: 1024, prefix: BEST_EFFORT }));
  const { control, managed } = await compare(t, surge);
  assert.deepEqual([control.podLives, managed.podLives, managed.ends.slice(0, 2)], [false, true, [null, null]]);
});
