// Runs in the guest, which has two NUMA nodes of one CPU and 2 GiB each.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename } from 'node:path';
import { test } from 'node:test';
import { allowed, makeContainer, makeCpuset, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { HARD_LIMIT_FILE, hold, MIB } from '../rigs/memory.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const SLOW_MS = 180_000;
// What a container forks is bound from birth. On v1, one that the test puts there has to be found first.
const ONCE_BOUND = [
  'sh',
  '-c',
  'until grep -q "Mems_allowed_list:..$" /proc/$$/status; do sleep 0.2; done; exec "$@"',
  'sh',
];
const onCpu = (cpu) => ['taskset', '-c', cpu];
const idOf = ({ cgroup }) => basename(cgroup.path);
const placeOf = ({ pid }) => `${allowed(pid)} ${allowed(pid, 'Mems')}`;

/** The MiB of its heap on each node, by the page tables. */
function heapOf({ pid }) {
  const mebibytes = [0, 0];
  for (const line of readFileSync(`/proc/${pid}/numa_maps`, 'utf8').split('\n')) {
    if (line.includes('file=')) continue;
    for (const [, node, pages] of line.matchAll(/ N(\d)=(\d+)/g)) mebibytes[node] += pages / 256;
  }
  return mebibytes.map(Math.floor);
}

function sized(mebibytes) {
  const container = makeContainer();
  container.write(HARD_LIMIT_FILE, mebibytes * MIB);
  return container;
}

const untilBound = (load) => until('a binding', () => /^(\d) \1$/.exec(placeOf(load))?.[1], SLOW_MS).then(Number);

test('containers are spread over the nodes with their pages, and one that does not fit is left unbound', async (t) => {
  // Both start with their whole heaps on node 0.
  const early = [hold(sized(700), 64, { prefix: onCpu(0) }), hold(sized(700), 64, { prefix: onCpu(0) })];
  const [large, wide] = [hold(sized(1900), 16), hold(makeContainer(), 16)];
  await Promise.all([...early, large, wide].map(({ held }) => held));
  assert.deepEqual(early.map(heapOf), [
    [64, 0],
    [64, 0],
  ]);
  // A JVM is too slow here. The real NodeManager's reply is tested in test/yarn.
  const container = { id: idOf(wide), state: 'RUNNING', totalMemoryNeededMB: 64, totalVCoresNeeded: 2 };
  const nodeManager = createServer((_, reply) => reply.end(JSON.stringify({ containers: { container } })));
  await once(nodeManager.listen(8042, '127.0.0.1'), 'listening');
  t.after(() => nodeManager.close());

  const daemon = await startDaemon({ 'cpuset.numa': true, 'yarn.adopt': false });
  const nodes = [await untilBound(early[0]), await untilBound(early[1])];
  assert.deepEqual(nodes.toSorted(), [0, 1]);
  const shares = () => early.map((load, at) => heapOf(load)[nodes[at]]);
  await until('the pages to follow', () => assert.deepEqual(shares(), [64, 64]) ?? true, SLOW_MS);

  // What it starts later lands there too.
  const late = hold(early[1].cgroup, 48, { prefix: ONCE_BOUND });
  await late.held;
  assert.equal(heapOf(late)[1 - nodes[1]], 0);

  const { unbound } = (await daemon.status()).cpuset.numa;
  assert.deepEqual(Object.fromEntries(unbound.map(({ container, reason }) => [container, reason])), {
    [idOf(large)]: 'no node has room for it',
    [idOf(wide)]: 'it has more vcores than any node has CPUs',
  });
  assert.deepEqual([large, wide].map(placeOf), ['0-1 0-1', '0-1 0-1']);
  assert.equal(await daemon.metric('cotenant_numa_bound_containers{numa_node="1"}'), 1);
  assert.match((await cotenant(['status'])).stdout, /node 0: 1 bound, with 700 MiB/);

  // Without a daemon, nothing would let them go when a node fills.
  await daemon.stop('SIGKILL');
  const restore = async (...flags) =>
    (await cotenant(['restore', ...flags, ...setArgs({ stateDir: STATE_DIR })])).status;
  assert.equal(await restore('--throttle-only'), 0);
  assert.deepEqual(
    [...early, late].map((load) => allowed(load.pid, 'Mems')),
    ['0-1', '0-1', '0-1'],
  );
  assert.deepEqual([await restore(), allowed(late.pid)], [0, '0-1']);
});

test('a container whose node fills up is let go, and grows on the other without an OOM kill', async () => {
  makeCpuset('/hadoop-yarn');
  const container = hold(sized(900), 16);
  await container.held;
  const daemon = await startDaemon({ 'cpuset.numa': true, mode: 'throttle' });
  const node = await untilBound(container);
  const freeMib =
    /MemFree: +(\d+)/.exec(readFileSync(`/sys/devices/system/node/node${node}/meminfo`, 'utf8'))[1] / 1024;

  // Together they need 400 MiB more than the node has.
  const pod = hold(makePod().container, Math.floor(freeMib) - 400, { prefix: onCpu(node), huge: true });
  assert.notEqual(await pod.held, null);
  const growth = hold(container.cgroup, 800, { prefix: ONCE_BOUND });
  assert.notEqual(await growth.held, null);
  assert.deepEqual([container.isAlive, pod.isAlive, placeOf(container)], [true, true, '0-1 0-1']);
  assert.equal(daemon.events('container_unbound')[0].reason, 'its node is short of memory');
  assert.match(readFileSync('/proc/vmstat', 'utf8'), /^oom_kill 0$/m);
});
