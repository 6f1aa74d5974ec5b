// A real ResourceManager and NodeManager on the sandbox's loopback, with Hadoop's default executor.
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { addressOf, PORTS, writeConf } from './hadoop/conf.js';
import { Job } from './hadoop/job.js';
import { Jvm } from './hadoop/jvm.js';
import { killProcessesIn, processesIn } from './hadoop/processes.js';

const SANDBOX_MARKER = '/run/cotenant-disposable-node';
const SERVERS = 'org.apache.hadoop.yarn.server';
const REQUEST_TIMEOUT_MS = 30_000;

async function call(url, body) {
  const response = await fetch(url, {
    method: body ? 'POST' : 'GET',
    // No kept connections: they would outlive a restart.
    headers: { accept: 'application/json', 'content-type': 'application/json', connection: 'close' },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

class Yarn {
  #dir = realpathSync(mkdtempSync(join(tmpdir(), 'yarn-')));
  #nodeManagerPrefix;
  #resourceManager;
  #nodeManager;
  #jobs = 0;
  rmUrl = `http://127.0.0.1:${PORTS.resourceManagerWeb}`;
  nodeId;
  resourceManagerPid;
  nodeManagerPid;

  constructor({ nodeManagerPrefix, ...options }) {
    this.#nodeManagerPrefix = nodeManagerPrefix;
    this.confDir = writeConf({ ...options, dir: this.#dir });
    this.nmUrl = `http://${addressOf(options.nodeManagerHost)}:${PORTS.nodeManagerWeb}`;
  }

  get nodeManagerRunning() {
    return this.#nodeManager.running;
  }

  nodeManagerLog() {
    return this.#nodeManager.log();
  }

  /** The ResourceManager's record of the node. */
  async node() {
    return (await call(`${this.rmUrl}/ws/v1/cluster/nodes/${this.nodeId}`)).node;
  }

  /** Resolves when the scheduler has the new size. `timeoutMs` is overCommitTimeout; a size left out is kept. */
  async resize({ memoryMb, vcores, timeoutMs = -1 }) {
    const { totalResource } = await this.node();
    const resource = { memory: memoryMb ?? totalResource.memory, vCores: vcores ?? totalResource.vCores };
    const url = `${this.rmUrl}/ws/v1/cluster/nodes/${this.nodeId}/resource?user.name=${userInfo().username}`;
    await call(url, { resource, overCommitTimeout: timeoutMs });
    await this.#resourceManager.until(`the node to become ${JSON.stringify(resource)}`, async () => {
      const node = await this.node();
      return (
        node.usedMemoryMB + node.availMemoryMB === resource.memory &&
        node.usedVirtualCores + node.availableVirtualCores === resource.vCores
      );
    });
  }

  /** Resolves when it answers. It remembers no jobs, and a running NodeManager registers again a little later. */
  async startResourceManager() {
    if (this.#resourceManager?.running) throw new Error('the ResourceManager is already running');
    const jvm = this.#launch('resourcemanager', 'ResourceManager');
    this.#resourceManager = jvm;
    await jvm.until('the ResourceManager to start', async () => {
      const { clusterInfo } = await call(`${this.rmUrl}/ws/v1/cluster/info`);
      return clusterInfo.state === 'STARTED' && clusterInfo.haState === 'ACTIVE';
    });
    this.resourceManagerPid = jvm.findPid();
  }

  /** Resolves when it has registered and the scheduler holds the node, so it needs the ResourceManager. */
  async startNodeManager() {
    if (this.#nodeManager?.running) throw new Error('the NodeManager is already running');
    const jvm = this.#launch('nodemanager', 'NodeManager', this.#nodeManagerPrefix);
    this.#nodeManager = jvm;
    const earlierLog = jvm.log().length;
    // After a restart, the ResourceManager still shows the last process's node as running.
    await jvm.until('the NodeManager to register', () => jvm.log().includes('Registered with Resource', earlierLog));
    await jvm.until('the node to be schedulable', async () => {
      this.nodeId = (await call(`${this.nmUrl}/ws/v1/node/info`)).nodeInfo.id;
      const node = await this.node();
      return node.state === 'RUNNING' && node.usedMemoryMB + node.availMemoryMB === node.totalResource.memory;
    });
    this.nodeManagerPid = jvm.findPid();
  }

  /** As in a crash. */
  async stopResourceManager() {
    await this.#resourceManager.kill();
  }

  /** As in a crash, except that its containers die too. */
  async stopNodeManager() {
    await this.#nodeManager.kill();
  }

  submit() {
    const dir = join(this.#dir, `job-${++this.#jobs}`);
    return Job.submit({ dir, confDir: this.confDir, settle: (job) => this.#settle(job) });
  }

  /** Ends every process, jobs and containers included, and removes the files. */
  async stop() {
    await killProcessesIn(this.#dir);
    await Promise.all([this.#resourceManager?.kill(), this.#nodeManager?.kill()]);
    rmSync(this.#dir, { recursive: true, force: true });
  }

  #launch(folder, name, prefix) {
    const mainClass = `${SERVERS}.${folder}.${name}`;
    return new Jvm({ mainClass, dir: join(this.#dir, folder), confDir: this.confDir, prefix });
  }

  async #settle(job) {
    if (!this.#resourceManager.running || !this.#nodeManager.running) return;
    const dir = join(this.#dir, 'nodemanager/local/usercache', userInfo().username, 'appcache', job.id);
    await this.#nodeManager.until(`the containers of ${job.id} to end`, () => processesIn(dir).length === 0);
  }
}

/**
 * `properties` override Hadoop's settings. `nodeManagerPrefix` is an argv that the NodeManager's java is run through.
 * `nodeManagerHost` is the host in the node's id: any name, or an address that the sandbox has.
 */
export async function startYarn({
  vcores = 8,
  memoryMb = 8192,
  properties = {},
  nodeManagerPrefix = [],
  nodeManagerHost = 'localhost',
} = {}) {
  // This cluster has no authentication: whoever can reach it can run commands as root.
  if (!existsSync(SANDBOX_MARKER)) {
    throw new Error('Hadoop starts only in the sandbox. Use: node test/rigs/sandbox.js -- COMMAND');
  }
  const yarn = new Yarn({ vcores, memoryMb, properties, nodeManagerPrefix, nodeManagerHost });
  try {
    await Promise.all([yarn.startResourceManager(), yarn.startNodeManager()]);
  } catch (error) {
    await yarn.stop();
    throw error;
  }
  return yarn;
}
