// What the tests of the daemon's ways to reach Hadoop have in common.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { after, afterEach, before } from 'node:test';
import { cotenant, setArgs } from '../cli.js';
import { clearState, STATE_DIR, startDaemon, stopDaemons } from '../daemon.js';
import { MAY_SHRINK, startYarn } from '../hadoop.js';
import { until } from '../wait.js';

export const FULL = '8 vcores, 8192 MB';
export const SMALL = '3 vcores, 3072 MB';
const SMALL_BESIDE_ONE = '3 vcores, 3074 MB';
/** Makes the daemon shrink the node to SMALL without any load. */
export const SHRINK = {
  'yarn.capacity': { vcores: 3, memory: '3Gi' },
  'yarn.minimumOffer': { vcores: 3, memory: '3Gi' },
};
/** Properties for a node with two GPUs, as far as the scheduler knows. */
export const GPUS = {
  // With a custom resource, the memory-only calculator refuses to start.
  'yarn.scheduler.capacity.resource-calculator': 'org.apache.hadoop.yarn.util.resource.DominantResourceCalculator',
  'yarn.resource-types': 'yarn.io/gpu',
  'yarn.nodemanager.resource-type.yarn.io/gpu': 2,
};

/** One cluster for the tests of the enclosing suite. `settings` are those with which the daemon reaches it. */
export class ClusterScene {
  yarn;
  job;

  constructor(options) {
    before(async () => {
      this.yarn = await startYarn(options);
    });
    afterEach(async () => {
      await stopDaemons();
      await this.job?.stop();
      this.job = undefined;
      clearState();
    });
    after(() => this.yarn?.stop());
  }

  get settings() {
    const { rmUrls, nmUrl, security } = this.yarn;
    const servers = { 'yarn.resourceManagers': rmUrls, 'yarn.nodeManager': nmUrl };
    // With no directory named, the running NodeManager's would fill in whatever a test leaves out.
    return { stateDir: STATE_DIR, 'yarn.confDir': '/none', ...MAY_SHRINK, ...servers, ...security?.settings };
  }

  start(settings) {
    return startDaemon({ ...this.settings, ...settings });
  }

  /** Resolves with the daemon once it has shrunk the node and read that back. */
  async startAndShrink(settings) {
    const daemon = await this.start({ ...SHRINK, ...settings });
    await this.untilSynced(daemon);
    return daemon;
  }

  async untilSynced(daemon, url = this.yarn.rmUrl) {
    await until(`the daemon to have shrunk ${this.yarn.nodeId} at ${url}`, async () => {
      const { state, error, nodeId, resourceManager } = (await daemon.status()).yarn;
      assert.deepEqual([state, error, nodeId, resourceManager], ['synced', null, this.yarn.nodeId, url]);
      // A NodeManager's former port is a second node until it expires. A daemon that has counted it adds the spare memory.
      const size = await this.size();
      if (size === SMALL_BESIDE_ONE) assert.equal((await this.yarn.clusterMetrics()).activeNodes, 2);
      else assert.equal(size, SMALL);
      return true;
    });
  }

  /** The scheduler's figure, which every release shows. */
  async size() {
    const node = await this.yarn.node();
    return `${node.usedVirtualCores + node.availableVirtualCores} vcores, ${node.usedMemoryMB + node.availMemoryMB} MB`;
  }

  /** Asks seldom: the RM's answers take CPU from the pods, and what the pods cannot get is offered to YARN. */
  untilSize(expected) {
    const hasIt = async () => {
      assert.equal(await this.size(), expected);
      return true;
    };
    return until(`the RM to have ${expected}`, hasIt, 60_000, 500);
  }

  async gpus() {
    const { resourceInformation } = (await this.yarn.node()).availableResource.resourceInformations;
    return resourceInformation.find(({ name }) => name === 'yarn.io/gpu').value;
  }

  async runContainers(count, request) {
    this.job = await this.yarn.submit();
    this.job.request({ command: 'sleep 600', count, ...request });
    await until('the containers', () => this.job.started.length === count);
  }

  /** The exit status, and each finding by its name as `status detail → fix`. */
  async check(settings) {
    const { status, stdout } = await cotenant(['check', '--json', ...setArgs({ ...this.settings, ...settings })]);
    const lines = JSON.parse(stdout).checks.map((one) => [
      one.name,
      `${one.status} ${one.detail}${one.fix ? ` → ${one.fix}` : ''}`,
    ]);
    return { status, ...Object.fromEntries(lines) };
  }

  /** With nothing but the journal to go by. */
  restore() {
    return cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })]);
  }
}

export const untilError = (daemon, pattern) =>
  until(`the daemon to report ${pattern}`, async () => {
    assert.match((await daemon.status()).yarn.error, pattern);
    return true;
  });

/** Passes one port of a host on, keeping all that goes by. `alter` may change each of the server's chunks. */
export async function tap(t, host, port, alter = (chunk) => chunk) {
  const chunks = [];
  const server = createServer((client) => {
    const upstream = connect(port, host);
    let count = 0;
    client.on('data', (chunk) => chunks.push(chunk)).pipe(upstream);
    upstream.on('data', (chunk) => client.write(alter(chunk, count++))).on('end', () => client.end());
    for (const socket of [client, upstream]) socket.on('error', () => [client, upstream].map((one) => one.destroy()));
  });
  await once(server.listen(0, host), 'listening');
  t.after(() => server.close());
  return { address: `${host}:${server.address().port}`, sent: () => Buffer.concat(chunks).toString('latin1') };
}
