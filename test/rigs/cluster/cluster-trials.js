// What the cluster's tests and benchmarks both do to it.
import assert from 'node:assert/strict';
import { after, afterEach, before } from 'node:test';
import { processesIn } from '../hadoop/processes.js';
import { spin } from '../loads.js';
import { whileItRuns } from '../scene.js';
import { until } from '../wait.js';
import { NODE_MB, startCluster } from './cluster.js';
import { submitMapReduce, submitSpark } from './frameworks.js';

/** Containers of 1 GiB on a node. */
export const SLOTS = NODE_MB / 1024;

/** One cluster for the tests of the enclosing suite. Jobs that are put in `jobs` are stopped after each. */
export function useCluster(options) {
  const scene = { jobs: [] };
  before(async () => void Object.assign(scene, await startCluster(options)));
  afterEach(async () => {
    await scene.each((node) => node.freeCpu());
    for (const job of scene.jobs.splice(0)) await job.stop();
    await scene.reset();
  });
  after(() => scene.stop?.());
  return scene;
}

/** Resolves with a job that has 1 GiB containers on the given nodes alone, `count` on each. */
export async function runOn({ yarn, nodes, jobs }, chosen, { count, command = 'sleep 600' }) {
  const job = await yarn.submit();
  jobs.push(job);
  for (const node of chosen) job.request({ command, count, memoryMb: 1024, host: node.host });
  await until('the containers', () => job.started.length === count * chosen.length);
  await Promise.all(
    nodes.map((node) => node.until('to show them', (now) => now.containers === count * chosen.includes(node))),
  );
  return job;
}

export const untilClosed = (node) => node.until('to be closed', ({ totalMb, usedMb }) => totalMb < usedMb);

export const startedOn = (job, { nodeId }) => job.started.filter((one) => one.nodeId === nodeId);

/** The monitor warns a master as soon as it has chosen a container, which it does each second. */
export async function assertOthersFill(job, closed) {
  job.request({ command: 'sleep 600', count: 2 * SLOTS + 1, memoryMb: 1024 });
  await until('the other nodes to fill', () => job.started.length === 3 * SLOTS);
  const clock = spin(closed.system, 1);
  await whileItRuns(closed.cgroup, 2500).finally(clock.stop);
  const own = startedOn(job, closed).map(({ id }) => id);
  assert.deepEqual(
    [own.length, job.finished, job.errors, job.preemptionNotices.filter(({ id }) => !own.includes(id))],
    [SLOTS, [], [], []],
  );
}

/**
 * The frameworks' own timeouts, heartbeats and sizes, where the one-node rig has quicker and smaller ones. A single
 * counted failure still ends the job.
 */
export const FRAMEWORKS = {
  Spark: (yarn, { memoryMb = 2048, atOnce = 2, tasks, settings } = {}) =>
    submitSpark(yarn, {
      executorHeap: `${memoryMb - 512}m`,
      executors: atOnce,
      tasks,
      settings: {
        'driver.memory': '1g',
        'yarn.scheduler.heartbeat.interval-ms': 3000,
        'yarn.report.interval': '1s',
        ...settings,
      },
    }),
  MapReduce: (yarn, { memoryMb = 2048, atOnce = 2, tasks = atOnce, settings } = {}) =>
    submitMapReduce(yarn, {
      memoryMb,
      maps: tasks,
      mapsAtOnce: atOnce,
      settings: {
        'yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms': 1000,
        'mapreduce.client.completion.pollinterval': 1000,
        ...settings,
      },
    }),
};

/** The node of the application that was submitted last. */
export async function mastersNode({ yarn, nodes }) {
  const { amHostHttpAddress } = (await yarn.applications()).sort((a, b) => a.startedTime - b.startedTime).at(-1);
  return nodes.find(({ host }) => amHostHttpAddress.startsWith(`${host}:`));
}

/** The processes of a node's containers, whatever cgroup they are in. */
export const containerPids = ({ confDir }) =>
  processesIn(confDir.replace(/conf$/, 'nodemanager/local')).map(({ pid }) => pid);
