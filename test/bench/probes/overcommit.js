// What memory.overcommit gains on a backlog that is bound by memory, and what it costs when every container grows.
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTAINER_MB, OVERCOMMIT, startBacklog } from '../../rigs/cluster/backlog.js';
import { MIB } from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';
import { nowMs } from '../statistics.js';

// Fifteen tasks of each executor.
const WINDOW_MS = 60_000;
// A new container counts as full for a minute and two readings of the ledger, and takes some seconds to start.
const STEADY_MS = 105_000;

const percent = (part) => `${(100 * part).toFixed(1)}%`;

/** Resolves with the time of the last change. */
async function untilSteady({ node }) {
  let last = { containers: 0, atMs: nowMs() };
  const isSteady = async () => {
    const { containers } = await node.report();
    if (containers !== last.containers) last = { containers, atMs: nowMs() };
    return nowMs() - last.atMs >= STEADY_MS - WINDOW_MS;
  };
  await until('the containers to stay as many', isSteady, 600_000, 1000);
  return last;
}

/** Over a window at whose end the node has been as it is for long enough to show that it will rise no further. */
async function measure(backlog) {
  for (;;) {
    const { containers, atMs } = await untilSteady(backlog);
    const before = backlog.count('done');
    await sleep(WINDOW_MS);
    const tasks = backlog.count('done') - before;
    if ((await backlog.node.report()).containers === containers) return { containers, tasks, sinceMs: atMs };
  }
}

async function run(settings) {
  const backlog = await startBacklog();
  try {
    const { node, cluster } = backlog;
    await cluster.startDaemons(settings);
    await backlog.submit();
    const fullAtMs = nowMs();
    const { sinceMs, ...steady } = await measure(backlog);
    const { yarn, memory } = await node.daemon.status();
    const usedPart = memory.usage.yarnHeapBytes / MIB / yarn.used.memoryMb;
    const calm = await backlog.losses();
    let leastBytes = memory.node.availableBytes;
    const watch = setInterval(async () => {
      leastBytes = Math.min(leastBytes, (await node.daemon.status()).memory.node.availableBytes);
    }, 500);
    await backlog.grow().finally(() => clearInterval(watch));
    const grown = await backlog.finish();
    const figures = { usedPart, possibleMb: yarn.overcommit.possibleMb, riseMs: sinceMs - fullAtMs, leastBytes };
    return { ...steady, ...figures, calm, grown };
  } finally {
    await backlog.stop();
  }
}

export async function overcommit(judge) {
  const [off, on] = [await run({}), await run(OVERCOMMIT)];
  const row = (name, figure) => [name, ...[off, on].map((one) => String(figure(one)))];
  const table = [
    ['', 'Off', OVERCOMMIT['memory.overcommit']],
    row(`Containers of ${CONTAINER_MB} MB, two of them drivers`, (one) => one.containers),
    row('Their use', (one) => percent(one.usedPart)),
    row('Seconds from a full node to that many', (one) => Math.round(one.riseMs / 1000)),
    row('Tasks in a minute', (one) => one.tasks),
    row('MB that the key would add', (one) => one.possibleMb),
    row('Preempted until then', ({ calm }) => `${calm.preempted} of ${calm.started}`),
    row('Preempted once all have grown', ({ grown }) => `${grown.preempted} of ${grown.started}`),
    row('Least MiB available meanwhile', (one) => Math.round(one.leastBytes / MIB)),
  ];
  const gain = on.tasks / off.tasks - 1;
  const preempted = on.calm.preempted / on.calm.started;
  const { podsKilled, killedHere, failedTasks } = on.grown;
  judge('More work from containers that use 40%', '≥ 30%', percent(gain), gain >= 0.3);
  judge('Containers preempted meanwhile', '< 3%', percent(preempted), preempted < 0.03);
  judge('Pods killed when all grow in a minute', '0', String(podsKilled), podsKilled === 0);
  judge('Local kills and failed tasks then', '0', String(killedHere + failedTasks), killedHere + failedTasks === 0);
  return { table };
}
