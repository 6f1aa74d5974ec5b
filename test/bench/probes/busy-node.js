// What one node that loses its CPU to a pod costs a job, on a cluster of three.
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode } from '../../rigs/cgroups.js';
import { NODE_MB, startCluster } from '../../rigs/cluster/cluster.js';
import { containerPids, FRAMEWORKS, mastersNode } from '../../rigs/cluster/cluster-trials.js';
import { EXPECTED_SUMS } from '../../rigs/cluster/frameworks.js';
import { nowMs } from '../statistics.js';

// About a minute and a half on two nodes.
const JOBS = { Spark: { tasks: 30, taskMs: 2500 }, MapReduce: { tasks: 12, taskMs: 4000 } };
// A job that waits for a starved task would never end, so the pod stops at this multiple of the job's usual time.
const PATIENCE = 2.5;

/** As an operator's script would: every container of the node into one cgroup in the idle class. */
function keepIdle(node) {
  const idle = Cgroup.make(`${node.cgroup.path}/idle`);
  idle.write('cpu.idle', 1);
  const timer = setInterval(() => {
    const inside = idle.pids;
    try {
      for (const pid of containerPids(node)) if (!inside.includes(pid)) idle.admit(pid);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }, 500);
  return () => clearInterval(timer);
}

/** From when the job's first tasks run, which is when the pod starts. */
async function jobMs(cluster, framework, { hasDaemons, isAbsent, isIdle, hasMaster = false }, mostMs) {
  const { yarn, nodes } = cluster;
  const { tasks, taskMs } = JOBS[framework];
  if (hasDaemons) await cluster.startDaemons();
  if (isAbsent) await yarn.resize({ nodeId: nodes[0].nodeId, memoryMb: 1 });
  const job = FRAMEWORKS[framework](yarn, { atOnce: 3, tasks });
  await job.untilItsTasksRun(300_000);
  const master = await mastersNode(cluster);
  const busy = hasMaster ? master : nodes.find((node) => node !== master && containerPids(node).length > 0);
  const stopIdle = isIdle ? keepIdle(busy) : undefined;
  if (!isAbsent) busy.takeCpu();

  const startMs = nowMs();
  const finished = job.finish(taskMs);
  const isInTime = await Promise.race([finished.then(() => true), sleep(mostMs, false, { ref: false })]);
  const tookMs = nowMs() - startMs;
  stopIdle?.();
  await busy.freeCpu();
  const { sums, lost } = await finished;
  if (String(sums) !== String(EXPECTED_SUMS) || lost.includes('failed')) throw new Error(`${framework} went wrong`);
  await cluster.reset();
  if (isAbsent) await yarn.resize({ nodeId: nodes[0].nodeId, memoryMb: NODE_MB });
  return isInTime ? tookMs : Infinity;
}

export async function busyNode(judge) {
  const cluster = await startCluster();
  const table = [['Job', 'Beside one busy node', 'Time', 'Over a cluster without it']];
  for (const framework of Object.keys(JOBS)) {
    const withoutMs = await jobMs(cluster, framework, { isAbsent: true }, 900_000);
    table.push([framework, 'A cluster without it', `${Math.round(withoutMs / 1e3)} s`, '1.00']);
    for (const [name, trial] of [
      ['Unmanaged', {}],
      ['Kernel priority only', { isIdle: true }],
      ['cotenant', { hasDaemons: true }],
      ['cotenant, the master there too', { hasDaemons: true, hasMaster: true }],
    ]) {
      const tookMs = await jobMs(cluster, framework, trial, PATIENCE * withoutMs);
      const ratio = Number.isFinite(tookMs) ? (tookMs / withoutMs).toFixed(2) : `over ${PATIENCE}`;
      table.push([
        framework,
        name,
        Number.isFinite(tookMs) ? `${Math.round(tookMs / 1e3)} s` : 'waits for the pod',
        ratio,
      ]);
      console.log(table.at(-1).join(', '));
      if (trial.hasDaemons) judge(`${framework}’s time, ${name}`, '≤ 1.25', ratio, tookMs <= 1.25 * withoutMs);
    }
  }
  await cluster.stop();
  await clearNode();
  return { table };
}
