// A pod claims 60% of a node that YARN has filled up to the headroom, and whose CPUs it keeps busy.
import { Cgroup, clearNode } from '../../rigs/cgroups.js';
import { startDaemon } from '../../rigs/daemon.js';
import { spin } from '../../rigs/loads.js';
import { fill, heapOf, hold, MIB, smallNode, warmUp } from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';
import { mean } from '../statistics.js';

const NODE_MIB = 2048;
const CLAIM_MIB = Math.round(0.6 * NODE_MIB);
const CONTAINERS = Array(8).fill(220);

async function trial({ pod, yarn }, daemon, how) {
  const containers = await fill(yarn, CONTAINERS, { huge: true });
  for (const { cgroup } of containers) spin(cgroup, 1);
  if (daemon) await until('a calm node', async () => (await daemon.status()).memory.pressure === null);
  await warmUp(512);
  const tookMs = await hold(pod.container, CLAIM_MIB, { threads: 2, ...how, prefix: BEST_EFFORT }).held;
  // By memory, since a victim may not have had the CPU to exit yet.
  if (daemon) await until('the headroom', async () => (await daemon.status()).memory.admission !== 'closed');
  const left = containers.filter(({ cgroup }) => heapOf(cgroup) > 200 * MIB).length;
  for (const cgroup of [pod.container, ...yarn.children]) await cgroup.remove();
  Cgroup.make(pod.container.path);
  return { tookMs, left };
}

async function run(name, isManaged, trials, how) {
  const node = smallNode(NODE_MIB);
  const daemon = isManaged ? await startDaemon() : undefined;
  const results = [];
  for (let count = 0; count < trials; count++) results.push(await trial(node, daemon, how));
  await daemon?.stop();
  await clearNode();
  const survived = results.filter(({ tookMs }) => tookMs !== null);
  const orNone = (figure) => (survived.length > 0 ? figure.toFixed(1) : '');
  const reached = orNone(mean(survived.map(({ tookMs }) => CLAIM_MIB / 1.024 / tookMs)));
  return [name, `${survived.length} of ${trials}`, reached, orNone(mean(survived.map(({ left }) => left)))];
}

export async function surgeRates(judge) {
  const rows = [
    await run('unmanaged, 1 GiB/s', false, 10, { perSecond: 1024 }),
    await run('1 GiB/s', true, 50, { perSecond: 1024 }),
  ];
  for (const rate of [4, 8, 16, 32]) {
    rows.push(await run(`${rate} GiB/s, huge pages`, true, 10, { perSecond: rate * 1024, huge: true }));
  }
  judge('A pod that claims 60% of a full node at 1 GiB/s survives', '50 of 50', rows[1][1], rows[1][1] === '50 of 50');
  return { table: [['Memory surge', 'Pod survives', 'GiB/s reached', 'Containers left (2 fit)'], ...rows] };
}
