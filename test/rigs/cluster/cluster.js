// One real ResourceManager and several nodes in the sandbox, each with a NodeManager, cgroups, a pod and a daemon.
import { execFile } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Cgroup, makePod } from '../cgroups.js';
import { MAIN } from '../cli.js';
import { startDaemon } from '../daemon.js';
import { startYarn } from '../hadoop.js';
import { spin } from '../loads.js';
import { until } from '../wait.js';
import { SHUFFLE } from './frameworks.js';

/** Three of them leave half a core for the ResourceManager and the jobs' clients. */
export const NODE_CORES = 0.5;
export const NODE_MB = 8192;
const PERIOD_US = 100_000;

/** Hadoop's own, where the one-node rig has others. */
const HADOOP_DEFAULTS = {
  'yarn.scheduler.minimum-allocation-mb': 1024,
  'yarn.scheduler.maximum-allocation-mb': 8192,
  'yarn.scheduler.maximum-allocation-vcores': 4,
  'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 1000,
  'yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments': 1,
};

/**
 * The preemption monitor as Ambari sets it, but quicker to kill. It looks only at a queue that is over its guarantee,
 * so jobs run in one that is guaranteed half, and may take all.
 */
export const MONITOR = {
  'yarn.resourcemanager.scheduler.monitor.enable': true,
  'yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor': 1,
  'yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round': 0.33,
  'yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval': 1000,
  'yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill': 2000,
  'yarn.scheduler.capacity.root.queues': 'default,other',
  'yarn.scheduler.capacity.root.default.capacity': 50,
  'yarn.scheduler.capacity.root.default.user-limit-factor': 10,
  'yarn.scheduler.capacity.root.other.capacity': 50,
};

class Node {
  #load;
  daemon;

  constructor(yarn, number) {
    this.yarn = yarn;
    this.host = `127.0.1.${number}`;
    this.cgroup = Cgroup.make(`/node-${number}`);
    this.system = Cgroup.make(`${this.cgroup.path}/system.slice`);
    this.pod = makePod(this.cgroup.path);
    this.yarnCgroup = new Cgroup(`${this.cgroup.path}/hadoop-yarn`);
    this.dir = join(tmpdir(), `node-${number}`);
    // The daemon finds its NodeManager by the port.
    this.webPort = 8100 + number;
  }

  async start(properties) {
    const { host, webPort } = this;
    Object.assign(this, await this.yarn.addNodeManager({ host, webPort, prefix: this.system.enter, properties }));
    this.cgroup.bandwidth = [NODE_CORES * PERIOD_US, PERIOD_US];
  }

  /** An argv prefix under which the node's cgroup is the root of each hierarchy, and /run/cotenant is its own. */
  get inside() {
    mkdirSync(join(this.dir, 'run'), { recursive: true, mode: 0o700 });
    mkdirSync('/run/cotenant', { recursive: true, mode: 0o700 });
    const roots = new Cgroup('/').folders;
    const binds = [
      ...this.cgroup.folders.map((from, at) => [from, roots[at]]),
      [join(this.dir, 'run'), '/run/cotenant'],
    ];
    const script = `${binds.map(([from, to]) => `mount --bind ${from} ${to}`).join('; ')}; exec "$@"`;
    return [...this.system.enter, 'unshare', '--mount', 'sh', '-ec', script, 'sh'];
  }

  /** With nothing set but where things are. */
  async startDaemon(settings, options) {
    const places = { stateDir: join(this.dir, 'state'), listen: `${this.host}:10190`, 'yarn.confDir': this.confDir };
    const reach = { prefix: this.inside, host: this.host, runDir: join(this.dir, 'run') };
    this.daemon = await startDaemon({ ...places, ...settings }, { ...reach, ...options });
    return this.daemon;
  }

  async stopDaemon() {
    await this.daemon?.stop();
    this.daemon = undefined;
    rmSync(join(this.dir, 'state'), { recursive: true, force: true });
  }

  async cotenant(...args) {
    const [command, ...argv] = [...this.inside, process.execPath, MAIN, ...args];
    return (await promisify(execFile)(command, argv)).stdout;
  }

  /** A thread on each of the sandbox's CPUs, so that the pod is wherever YARN could run. */
  takeCpu() {
    this.#load = spin(this.pod.container, 2);
  }

  async freeCpu() {
    await this.#load?.stop();
  }

  /** As the ResourceManager has it. */
  async report() {
    const { totalResource, usedMemoryMB, numContainers } = await this.yarn.node(this.nodeId);
    return {
      totalMb: totalResource.memory,
      vcores: totalResource.vCores,
      usedMb: usedMemoryMB,
      containers: numContainers,
    };
  }

  /** Not often: three nodes and the test share two cores. */
  until(what, isSo, timeoutMs = 120_000) {
    const probe = async () => {
      const report = await this.report();
      if (!isSo(report)) throw new Error(JSON.stringify(report));
      return report;
    };
    return until(`${this.nodeId} ${what}`, probe, timeoutMs, 250);
  }
}

/** `nodes` holds Hadoop's properties for each node. */
export async function startCluster({ nodes: sizes = [{}, {}, {}], properties, aggregatesLogs } = {}) {
  const yarn = await startYarn({
    memoryMb: NODE_MB,
    hasNodeManager: false,
    aggregatesLogs,
    properties: { ...HADOOP_DEFAULTS, ...SHUFFLE, ...properties },
  });
  const nodes = sizes.map((_, index) => new Node(yarn, index + 1));
  const each = (action) => Promise.all(nodes.map(action));
  await each((node, index) => node.start(sizes[index]));
  return {
    yarn,
    nodes,
    each,
    /** Resolves once each has brought the ResourceManager to its offer. */
    startDaemons: (settings, options) =>
      each(async (node) => {
        const daemon = await node.startDaemon(settings, options);
        await until('the first sync', async () => (await daemon.status()).yarn.state === 'synced', 60_000, 250);
      }),
    /** For between tests, once their jobs have ended. */
    async reset() {
      await each((node) => node.freeCpu());
      await each((node) => node.stopDaemon());
      await each((node) => node.jvm.running && node.until('to be empty', ({ usedMb }) => usedMb === 0));
    },
    async stop() {
      await each((node) => node.freeCpu());
      await each((node) => node.stopDaemon());
      await yarn.stop();
      await each((node) => node.cgroup.remove());
    },
  };
}
