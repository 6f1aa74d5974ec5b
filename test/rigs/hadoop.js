// A real ResourceManager and NodeManager on the sandbox's loopback, with Hadoop's default executor.
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { addressOf, haProperties, PORTS, writeConf } from './hadoop/conf.js';
import { Job } from './hadoop/job.js';
import { Jvm } from './hadoop/jvm.js';
import { killProcessesIn, processesIn } from './hadoop/processes.js';
import { HOSTS, Security } from './hadoop/security.js';

const SANDBOX_MARKER = '/run/cotenant-disposable-node';
const SERVERS = 'org.apache.hadoop.yarn.server';
const REQUEST_TIMEOUT_MS = 30_000;

/** The daemon's setting with which a lone node shrinks to the scheduler's minimum, and does not keep the largest request. */
export const MAY_SHRINK = { 'yarn.minimumOffer.memory': '512Mi' };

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
  #resourceManagers = [];
  /** The index of the active ResourceManager. */
  #active = 0;
  #nodeManager;
  #workers = [];
  #conf;
  #jobs = 0;
  #call = call;
  /** The KDC, the certificates and the daemon's settings, if the cluster is secured. */
  security;
  nodeId;
  resourceManagerPid;
  nodeManagerPid;

  async start({ nodeManagerPrefix, ha, secure, hasNodeManager, aggregatesLogs, ...options }) {
    this.#nodeManagerPrefix = nodeManagerPrefix;
    // A standby redirects to a name if the address has one, so a pair keeps off 127.0.0.1.
    const addresses = ha ? ['127.0.0.11', '127.0.0.12'] : ['127.0.0.1'];
    const hosts = secure ? HOSTS.resourceManagers.slice(0, addresses.length) : addresses;
    if (secure) {
      this.security = new Security(this.#dir);
      await this.security.start();
      this.#call = (url, body) => this.security.call(url, body);
    }
    const properties = { ...(ha && haProperties(hosts)), ...this.security?.properties, ...options.properties };
    const [scheme, rmPort, nmPort] =
      secure && properties['yarn.http.policy'] === 'HTTPS_ONLY'
        ? ['https', PORTS.resourceManagerTls, PORTS.nodeManagerTls]
        : ['http', PORTS.resourceManagerWeb, PORTS.nodeManagerWeb];
    this.rmUrls = hosts.map((host) => `${scheme}://${host}:${rmPort}`);
    this.nmUrl = `${scheme}://${secure ? HOSTS.worker : addressOf(options.nodeManagerHost)}:${nmPort}`;
    const remoteLogDir = aggregatesLogs && join(this.#dir, 'aggregated');
    this.#conf = { ...options, ...this.security?.names, properties, remoteLogDir };
    this.confDir = writeConf({ ...this.#conf, dir: this.#dir });
    const resourceManagers = Promise.all(hosts.map((_, index) => this.startResourceManager(index)));
    // The last, so that a standby comes first in the list.
    await Promise.all([resourceManagers.then(() => ha && this.activate(1)), hasNodeManager && this.startNodeManager()]);
  }

  /** The active ResourceManager's. */
  get rmUrl() {
    return this.rmUrls[this.#active];
  }

  get #resourceManager() {
    return this.#resourceManagers[this.#active];
  }

  get nodeManagerRunning() {
    return this.#nodeManager.running;
  }

  nodeManagerLog() {
    return this.#nodeManager.log();
  }

  resourceManagerLog() {
    return this.#resourceManager.log();
  }

  /** The ResourceManager's record of the node. */
  async node(nodeId = this.nodeId) {
    return (await this.#call(`${this.rmUrl}/ws/v1/cluster/nodes/${nodeId}`)).node;
  }

  async applications() {
    return (await this.#call(`${this.rmUrl}/ws/v1/cluster/apps`)).apps?.app ?? [];
  }

  async failedApplications() {
    return (await this.#call(`${this.rmUrl}/ws/v1/cluster/apps?finalStatus=FAILED`)).apps?.app ?? [];
  }

  async clusterMetrics() {
    return (await this.#call(`${this.rmUrl}/ws/v1/cluster/metrics`)).clusterMetrics;
  }

  /** Resolves when the scheduler has the new size. `timeoutMs` is overCommitTimeout; a size left out is kept. */
  async resize({ memoryMb, vcores, timeoutMs = -1, nodeId = this.nodeId }) {
    const { totalResource } = await this.node(nodeId);
    const resource = { memory: memoryMb ?? totalResource.memory, vCores: vcores ?? totalResource.vCores };
    const url = `${this.rmUrl}/ws/v1/cluster/nodes/${nodeId}/resource?user.name=${userInfo().username}`;
    await this.#call(url, { resource, overCommitTimeout: timeoutMs });
    await this.#resourceManager.until(`the node to become ${JSON.stringify(resource)}`, async () => {
      const node = await this.node(nodeId);
      return (
        node.usedMemoryMB + node.availMemoryMB === resource.memory &&
        node.usedVirtualCores + node.availableVirtualCores === resource.vCores
      );
    });
  }

  /**
   * Resolves when it answers; one of a pair starts as the standby. It remembers no jobs, and a running NodeManager
   * registers again a little later.
   */
  async startResourceManager(index = this.#active) {
    if (this.#resourceManagers[index]?.running) throw new Error('the ResourceManager is already running');
    const dir = join(this.#dir, `resourcemanager-${index + 1}`);
    const jvm = this.#launch(`${SERVERS}.resourcemanager.ResourceManager`, { dir }, index);
    this.#resourceManagers[index] = jvm;
    await jvm.until('the ResourceManager to start', async () => {
      const { state, haState } = (await this.#call(`${this.rmUrls[index]}/ws/v1/cluster/info`)).clusterInfo;
      return state === 'STARTED' && haState === (this.rmUrls.length > 1 ? 'STANDBY' : 'ACTIVE');
    });
    if (index === this.#active) this.resourceManagerPid = jvm.findPid();
  }

  /** Fails over to that one of the pair. */
  async activate(index) {
    const leads = async (url) => (await this.#call(`${url}/ws/v1/cluster/info`)).clusterInfo.haState === 'ACTIVE';
    if (this.#resourceManager.running && (await leads(this.rmUrl))) {
      await this.rmadmin('-transitionToStandby', `rm${this.#active + 1}`);
    }
    await this.rmadmin('-transitionToActive', '--forceactive', `rm${index + 1}`);
    this.#active = index;
    this.resourceManagerPid = this.#resourceManager.findPid();
  }

  /** Runs `yarn rmadmin`. */
  async rmadmin(...args) {
    const options = { dir: join(this.#dir, 'rmadmin'), args, prefix: this.security?.asAdministrator };
    await this.#launch('org.apache.hadoop.yarn.client.cli.RMAdminCLI', options).succeed();
  }

  /** Resolves to what `yarn logs` prints for an application that has ended, once its logs are aggregated. */
  async logs(application, ...more) {
    await this.#resourceManager.until(`the logs of ${application} to be aggregated`, async () => {
      const { app } = await this.#call(`${this.rmUrl}/ws/v1/cluster/apps/${application}`);
      return app.logAggregationStatus === 'SUCCEEDED';
    });
    const options = { dir: join(this.#dir, 'logs-cli'), args: ['-applicationId', application, ...more], piped: true };
    const jvm = this.#launch('org.apache.hadoop.yarn.client.cli.LogsCLI', options);
    return (await Promise.all([text(jvm.child.stdout), jvm.succeed()]))[0];
  }

  /** A container's, where `yarn.nodemanager.log-dirs` is the rig's own. */
  logDirOf(application, container) {
    return join(this.#dir, 'nodemanager/logs', application, container);
  }

  /**
   * Resolves when it has registered and the scheduler holds the node, so it needs the ResourceManager. `directories`
   * may give it another `confDir`, and another working `dir`.
   */
  async startNodeManager(prefix = this.#nodeManagerPrefix, directories = {}) {
    if (this.#nodeManager?.running) throw new Error('the NodeManager is already running');
    const options = { dir: join(this.#dir, 'nodemanager'), prefix, ...directories };
    const jvm = this.#launch(`${SERVERS}.nodemanager.NodeManager`, options);
    this.#nodeManager = jvm;
    const earlierLog = jvm.log().length;
    // After a restart, the ResourceManager still shows the last process's node as running.
    await jvm.until('the NodeManager to register', () => jvm.log().includes('Registered with Resource', earlierLog));
    await jvm.until('the node to be schedulable', async () => {
      this.nodeId = (await this.#call(`${this.nmUrl}/ws/v1/node/info`)).nodeInfo.id;
      const { state, usedMemoryMB, availMemoryMB, totalResource } = await this.node();
      const scheduled = usedMemoryMB + availMemoryMB;
      // Older releases do not show the total.
      return state === 'RUNNING' && (totalResource ? scheduled === totalResource.memory : scheduled > 0);
    });
    this.nodeManagerPid = jvm.findPid();
  }

  /** One more NodeManager, on a loopback address and with a folder of its own. Resolves once it has registered. */
  async addNodeManager({ host, webPort, prefix, properties }) {
    const dir = join(this.#dir, `worker-${host}`);
    const own = { 'yarn.nodemanager.webapp.address': `${host}:${webPort}`, 'mapreduce.shuffle.port': 0, ...properties };
    const all = { ...this.#conf.properties, ...own };
    const confDir = writeConf({ ...this.#conf, nodeManagerHost: host, properties: all, dir });
    const jvm = this.#launch(`${SERVERS}.nodemanager.NodeManager`, { dir: join(dir, 'nodemanager'), confDir, prefix });
    this.#workers.push(jvm);
    const nodeId = `${host}:${PORTS.nodeManagerRpc}`;
    await jvm.until(`${nodeId} to register`, () => jvm.log().includes('Registered with Resource'));
    await jvm.until(`${nodeId} to be schedulable`, async () => (await this.node(nodeId)).availMemoryMB > 0);
    return { nodeId, confDir, jvm };
  }

  /** As in a crash. */
  async stopResourceManager() {
    await this.#resourceManager.kill();
  }

  /** As in a crash, except that its containers die too. */
  async stopNodeManager() {
    await this.#nodeManager.kill();
  }

  /** Whatever runs in it is ended with the cluster. */
  newJobDir() {
    return join(this.#dir, `job-${++this.#jobs}`);
  }

  submit() {
    const dir = this.newJobDir();
    const launch = { prefix: this.security?.asJobOwner, flags: ['-Drig.rm-id=rm1'] };
    return Job.submit({ dir, confDir: this.confDir, ...launch, settle: (job) => this.#settle(job) });
  }

  /** Ends every process, jobs and containers included, and removes the files. */
  async stop() {
    await killProcessesIn(this.#dir);
    await Promise.all([...this.#resourceManagers, this.#nodeManager, ...this.#workers].map((jvm) => jvm?.kill()));
    rmSync(this.#dir, { recursive: true, force: true });
  }

  #launch(mainClass, options, index = 0) {
    return new Jvm({ mainClass, confDir: this.confDir, flags: [`-Drig.rm-id=rm${index + 1}`], ...options });
  }

  async #settle(job) {
    if (!this.#resourceManager.running || !this.#nodeManager?.running) return;
    const owner = this.security?.jobOwner ?? userInfo().username;
    const dir = join(this.#dir, 'nodemanager/local/usercache', owner, 'appcache', job.id);
    await this.#nodeManager.until(`the containers of ${job.id} to end`, () => processesIn(dir).length === 0);
  }
}

/**
 * `properties` override Hadoop's settings. `nodeManagerPrefix` is an argv that the NodeManager's java is run through.
 * `nodeManagerHost` is the host in the node's id: any name, or an address that the sandbox has.
 * `ha` starts two ResourceManagers, the second of them active. `secure` turns on Kerberos and HTTPS.
 * `aggregatesLogs` turns on log aggregation, into a local folder.
 */
export async function startYarn({
  vcores = 8,
  memoryMb = 8192,
  properties = {},
  nodeManagerPrefix = [],
  nodeManagerHost = 'localhost',
  ha = false,
  secure = false,
  hasNodeManager = true,
  aggregatesLogs = false,
} = {}) {
  // This cluster has no authentication: whoever can reach it can run commands as root.
  if (!existsSync(SANDBOX_MARKER)) {
    throw new Error('Hadoop starts only in the sandbox. Use: node test/rigs/sandbox.js -- COMMAND');
  }
  const yarn = new Yarn();
  try {
    const nodeManager = { vcores, memoryMb, nodeManagerPrefix, nodeManagerHost, hasNodeManager };
    await yarn.start({ ...nodeManager, properties, ha, secure, aggregatesLogs });
  } catch (error) {
    await yarn.stop();
    throw error;
  }
  return yarn;
}
