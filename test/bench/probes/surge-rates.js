// A pod claims 60% of a node that YARN has filled up to the headroom, and whose CPUs it keeps busy.
import { Cgroup, clearNode } from '../../rigs/cgroups.js';
import { startDaemon } from '../../rigs/daemon.js';
import { spin } from '../../rigs/loads.js';
import { BEST_EFFORT, fill, heapOf, hold, MIB, smallNode, warmUp } from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';
import { mean } from '../statistics.js';

const NODE_MIB = 2048;
const CLAIM_MIB = Math.round(0.6 * NODE_MIB);
const CONTAINERS = Array(8).fill(220);
const FITTING = Math.floor((NODE_MIB - CLAIM_MIB) / 220);
const TRIALS = 50;

async function trial({ pod, yarn }, daemon, how) {
  const containers = await fill(yarn, CONTAINERS, { huge: true, perSecond: 2048 });
  for (const { cgroup } of containers) spin(cgroup, 1);
  if (daemon) await until('a calm node', async () => (await daemon.status()).memory.pressure === null);
  await warmUp(512);
  const tookMs = await hold(pod.container, CLAIM_MIB, { threads: 2, ...how, prefix: BEST_EFFORT }).held;
  // By memory, since a victim may not have had the CPU to exit yet.
  if (daemon) await until('a calm node', async () => (await daemon.status()).memory.pressure === null);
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
  const spared = `${survived.filter(({ left }) => left >= FITTING - 1).length} of ${trials}`;
  return [name, `${survived.length} of ${trials}`, reached, orNone(mean(survived.map(({ left }) => left))), spared];
}

export async function surgeRates(judge) {
  const rows = [await run('unmanaged, 1 GiB/s', false, 5, { perSecond: 1024 })];
  for (const [name, how] of [
    ['1 GiB/s', { perSecond: 1024 }],
    ['4 GiB/s', { perSecond: 4096 }],
    ['8 GiB/s, huge pages', { perSecond: 8192, huge: true }],
    ['flat out, huge pages', { huge: true }],
  ]) {
    const row = await run(name, true, TRIALS, how);
    const all = `${TRIALS} of ${TRIALS}`;
    judge(`${name}: the pod survives`, all, row[1], row[1] === all);
    judge(`${name}: at most one container more than must go`, all, row[4], row[4] === all);
    rows.push(row);
    console.log(row.join(' | '));
  }
  const titles = ['Pod survives', 'GiB/s reached', `Containers left (${FITTING} fit)`, 'At most one too many'];
  return { table: [['Memory surge', ...titles], ...rows] };
}
