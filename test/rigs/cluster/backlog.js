// One node with a memory limit and a pod, and two Spark jobs in two queues that want more containers than it has.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isV2, makePod } from '../cgroups.js';
import { Jvm } from '../hadoop/jvm.js';
import { HARD_LIMIT_FILE, hold, MIB } from '../memory.js';
import { until } from '../wait.js';
import { startCluster } from './cluster.js';
import { sparkSubmit } from './frameworks.js';

/** The least of which an idle executor takes under 40%. */
export const CONTAINER_MB = 768;
export const PLACES = 10;
export const SIZE_MB = PLACES * CONTAINER_MB;
export const USED_PART = 0.4;
export const OVERCOMMIT = { 'memory.overcommit': '150%' };
const POD_MB = { limit: 512, first: 256, later: 224 };
// The NodeManager, the daemon and the reserve. So the node has room for ten full containers, and not for eleven.
const OTHERS_MB = 1024;
const QUEUES = ['default', 'other'];
const WAIT_MS = 300_000;

const PROPERTIES = {
  'yarn.nodemanager.resource.memory-mb': SIZE_MB,
  'yarn.scheduler.minimum-allocation-mb': CONTAINER_MB,
  'yarn.scheduler.maximum-allocation-mb': 4 * CONTAINER_MB,
  'yarn.scheduler.capacity.root.queues': QUEUES.join(),
  ...Object.fromEntries(
    QUEUES.flatMap((queue) => [
      [`yarn.scheduler.capacity.root.${queue}.capacity`, 50],
      [`yarn.scheduler.capacity.root.${queue}.user-limit-factor`, 2],
    ]),
  ),
};

class Job {
  constructor(yarn, queue) {
    this.dir = yarn.newJobDir();
    const settings = {
      'yarn.queue': queue,
      'executor.instances': PLACES - 2,
      'executor.memoryOverhead': CONTAINER_MB - 512,
      'driver.memoryOverhead': CONTAINER_MB - 512,
      'yarn.report.interval': '2s',
      'yarn.scheduler.heartbeat.interval-ms': 3000,
      'scheduler.minRegisteredResourcesRatio': 0,
    };
    const launch = sparkSubmit(yarn, this.dir, ['SparkBacklog', CONTAINER_MB, USED_PART], settings);
    this.client = new Jvm({ dir: this.dir, confDir: yarn.confDir, ...launch });
  }

  /** How many tasks are `done`, were `killed` at no cost to the job, and `failed`. */
  get tasks() {
    const file = join(this.dir, 'tasks');
    const letters = existsSync(file) ? [...readFileSync(file, 'latin1')] : [];
    const count = (name) => [name, letters.filter((letter) => letter === name[0]).length];
    return Object.fromEntries(['done', 'killed', 'failed'].map(count));
  }

  tell(word) {
    writeFileSync(join(this.dir, word), '');
  }
}

class Backlog {
  jobs = [];
  podLoads = [];

  constructor(cluster) {
    Object.assign(this, { cluster, yarn: cluster.yarn, node: cluster.nodes[0] });
    const { cgroup } = this.node;
    // The only node may have both cores, on which to start its JVMs.
    cgroup.bandwidth = [200_000, 100_000];
    cgroup.write(HARD_LIMIT_FILE, (SIZE_MB + POD_MB.limit + OTHERS_MB) * MIB);
    cgroup.write(isV2 ? 'memory.swap.max' : 'memory.swappiness', 0);
    this.pod = makePod(cgroup.path, 'burstable');
    this.pod.write(HARD_LIMIT_FILE, POD_MB.limit * MIB);
  }

  async #growPod(mebibytes, options) {
    this.podLoads.push(hold(this.pod.container, mebibytes, options));
    await this.podLoads.at(-1).held;
  }

  /** Resolves once the node is full, and both jobs get work done. */
  async submit() {
    await this.#growPod(POD_MB.first);
    this.jobs = QUEUES.map((queue) => new Job(this.yarn, queue));
    await this.untilContainers(PLACES);
    for (const job of this.jobs) await job.client.until('a task to end', () => job.tasks.done > 0, WAIT_MS);
  }

  untilContainers(least) {
    return this.node.until(`to run ${least} containers`, ({ containers }) => containers >= least, WAIT_MS);
  }

  /** Resolves with the daemon's status once `isSo`. */
  untilStatus(what, isSo) {
    const probe = async () => {
      const status = await this.node.daemon.status();
      if (!isSo(status)) throw new Error(JSON.stringify([status.yarn, status.memory?.usage]));
      return status;
    };
    return until(what, probe, WAIT_MS, 1000);
  }

  count(outcome) {
    return this.jobs.reduce((sum, { tasks }) => sum + tasks[outcome], 0);
  }

  /** Every container grows to its full size, and the pod to its limit. Resolves once they have. */
  async grow() {
    for (const job of this.jobs) job.tell('grow');
    await this.#growPod(POD_MB.later, { perSecond: 4 });
    await this.untilStatus(
      'the containers to be full',
      ({ yarn, memory }) => memory.usage.yarnHeapBytes >= 0.98 * yarn.used.memoryMb * MIB,
    );
  }

  /** Since the cluster started. */
  async losses() {
    const applications = await this.yarn.applications();
    const states = [
      ...this.yarn.resourceManagerLog().matchAll(/(container_\w+) Container Transitioned from \w+ to RUNNING/g),
    ];
    return {
      started: states.length,
      preempted: applications.reduce(
        (sum, one) => sum + one.numNonAMContainerPreempted + one.numAMContainerPreempted,
        0,
      ),
      killedHere: this.node.daemon.events('container_evicted').filter(({ route }) => route === 'local').length,
      podsKilled: this.podLoads.filter(({ isAlive }) => !isAlive).length,
      failedTasks: this.count('failed'),
    };
  }

  /** A job may fail no task and no executor, so it succeeds only if no failure was counted. Resolves with the losses. */
  async finish() {
    for (const job of this.jobs) job.tell('finish');
    await Promise.all(this.jobs.map(({ client }) => client.succeed()));
    const losses = await this.losses();
    await this.stopPod();
    return losses;
  }

  async stopPod() {
    for (const load of this.podLoads.splice(0)) await load.stop();
  }

  async stop() {
    await this.stopPod();
    await this.cluster.stop();
  }
}

export const startBacklog = async () => new Backlog(await startCluster({ nodes: [{}], properties: PROPERTIES }));
