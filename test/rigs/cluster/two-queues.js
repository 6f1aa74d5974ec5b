// Real Spark in two queues of the cluster rig, and its containers' use as the kernel counts it.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { heapOf } from '../memory.js';
import { FRAMEWORKS } from './cluster-trials.js';

export const QUEUES = ['etl', 'adhoc'];

/** Each is guaranteed half, and may take all. */
export const TWO_QUEUES = {
  'yarn.scheduler.capacity.root.queues': QUEUES.join(','),
  ...Object.fromEntries(
    QUEUES.flatMap((queue) => [
      [`yarn.scheduler.capacity.root.${queue}.capacity`, 50],
      [`yarn.scheduler.capacity.root.${queue}.user-limit-factor`, 10],
    ]),
  ),
};

export const submitToEach = (yarn, options) =>
  QUEUES.map((queue) => FRAMEWORKS.Spark(yarn, { ...options, settings: { 'yarn.queue': queue } }));

const applicationOf = (container) => container.replace(/^container_(?:e\d+_)?(\d+_\d+)_.*/, 'application_$1');

/** A cgroup lacks what its JVM took before it was adopted, which was 7 to 25 MiB here, and its process shows. */
function memoryOf(cgroup) {
  const residentOf = (pid) => 1024 * (/^RssAnon:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
  return Math.max(heapOf(cgroup), ...cgroup.pids.map(residentOf));
}

// A container's last CPU time goes with its cgroup, so this much of it can be missed.
const POLL_MS = 200;

/** Polls every container's cgroups. `stop` gives the core-seconds and GiB-seconds of each application. */
export function watchCounters(nodes) {
  const containers = new Map();
  const poll = (cgroup) => {
    const id = basename(cgroup.path);
    const [usageMs, bytes, atMs] = [cgroup.usageMs, memoryOf(cgroup), performance.now()];
    const last = containers.get(id) ?? { gibSeconds: 0, atMs };
    containers.set(id, { usageMs, atMs, gibSeconds: last.gibSeconds + ((bytes / 2 ** 30) * (atMs - last.atMs)) / 1e3 });
  };
  const unlessGone = (action) => {
    try {
      return action();
    } catch (error) {
      if (!['ENOENT', 'ENODEV', 'ESRCH'].includes(error.code)) throw error;
    }
  };
  const timer = setInterval(() => {
    for (const cgroup of nodes.flatMap(({ yarnCgroup }) => unlessGone(() => yarnCgroup.children) ?? []))
      unlessGone(() => poll(cgroup));
  }, POLL_MS).unref();
  return {
    coreSecondsOf: (id) => containers.get(id).usageMs / 1e3,
    stop() {
      clearInterval(timer);
      const sums = {};
      for (const [id, { usageMs, gibSeconds }] of containers) {
        sums[applicationOf(id)] ??= { usedCoreSeconds: 0, usedGibSeconds: 0 };
        sums[applicationOf(id)].usedCoreSeconds += usageMs / 1e3;
        sums[applicationOf(id)].usedGibSeconds += gibSeconds;
      }
      return sums;
    },
  };
}

/** A command's JSON from one node's ledger. */
export const askLedger = async (node, ...args) =>
  JSON.parse(await node.cotenant(...args, '--json', '--set', `stateDir=${node.dir}/state`));

/** `usage` on each node that has a ledger, with the rows of one name added up. */
export async function usageOf(nodes, by) {
  const sums = {};
  for (const { rows } of await Promise.all(nodes.map((node) => askLedger(node, 'usage', '--by', by)))) {
    for (const row of rows) {
      const sum = sums[row[by]] ?? {};
      for (const [key, value] of Object.entries(row))
        sum[key] = typeof value === 'number' ? (sum[key] ?? 0) + value : value;
      sums[row[by]] = sum;
    }
  }
  return sums;
}
