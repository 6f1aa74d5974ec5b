// What the daemon relies on in Hadoop itself. No part of the daemon runs here. HADOOP_VERSION picks the release.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, beforeEach, describe, it } from 'node:test';
import { startYarn } from '../../rigs/hadoop.js';
import { until } from '../../rigs/wait.js';

const FAR_DEADLINE_MS = 2 ** 31 - 1;
const PREEMPTED = -102;
const FULL_SIZE = { memoryMb: 8192, vcores: 8 };
const JSON_HEADERS = { accept: 'application/json', 'content-type': 'application/json' };

const get = (url) => fetch(url, { headers: JSON_HEADERS });
const getJson = async (url) => (await get(url)).json();
const nodeInfo = async (yarn) => (await getJson(`${yarn.nmUrl}/ws/v1/node/info`)).nodeInfo;
const setting = async (url, name) => (await getJson(`${url}/conf?name=${name}`)).property.value;
const idsOf = (containers) => [...new Set(containers.map(({ id }) => id))].sort();

function postSize(yarn, body, query = '?user.name=yarn') {
  const url = `${yarn.rmUrl}/ws/v1/cluster/nodes/${yarn.nodeId}/resource${query}`;
  return fetch(url, { method: 'POST', headers: JSON_HEADERS, body: JSON.stringify(body) });
}

function untilSize(yarn, memory, vCores) {
  return until(`a node of ${memory} MB and ${vCores} vcores`, async () => {
    const { totalResource } = await yarn.node();
    return totalResource.memory === memory && totalResource.vCores === vCores;
  });
}

function untilNodeManagerHas(yarn, memoryMb) {
  return until(`the NodeManager to hear of ${memoryMb} MB`, async () => {
    return (await nodeInfo(yarn)).totalPmemAllocatedContainersMB === memoryMb;
  });
}

/** Starts containers that idle, and returns their ids, oldest first, once the ResourceManager may pick them. */
async function runContainers(yarn, job, { count, ...size }) {
  const earlier = job.started.length;
  // One by one: those made in the same millisecond are equally new.
  for (let index = 0; index < count; index++) {
    job.request({ command: 'sleep 600', ...size });
    await until('a container to start', () => job.started[earlier + index]);
  }
  await heartbeats(yarn, 3);
  return idsOf(job.started.slice(earlier));
}

/** The scheduler places and kills on a node's heartbeat, so "nothing happened" means nothing in several of them. */
async function heartbeats(yarn, count) {
  const handled = async () => {
    const { beans } = await getJson(
      `${yarn.rmUrl}/jmx?qry=Hadoop:service=ResourceManager,name=CapacitySchedulerMetrics`,
    );
    return beans[0].NodeUpdateNumOps;
  };
  const from = await handled();
  await until(`${count} heartbeats`, async () => (await handled()) >= from + count);
}

describe('a running cluster', () => {
  let yarn;
  let job;
  before(async () => {
    // For this long after it starts, the ResourceManager ignores the nodes' sizes when it checks a request.
    yarn = await startYarn({ properties: { 'yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms': 0 } });
  });
  after(() => yarn?.stop());
  beforeEach(async () => {
    // Two steps, since a deadline is taken only with a change of size.
    await yarn.resize({ memoryMb: 8191, vcores: 8, timeoutMs: FAR_DEADLINE_MS });
    await yarn.resize({ ...FULL_SIZE, timeoutMs: FAR_DEADLINE_MS });
  });
  afterEach(async () => {
    await job?.stop();
    job = undefined;
    await until('the node to be empty', async () => (await yarn.node()).numContainers === 0);
  });

  it("gives the node's id and the NodeManager's start time", async () => {
    const info = await nodeInfo(yarn);
    assert.equal(info.id, 'localhost:8041');
    assert.equal((await yarn.node()).id, info.id);
    assert.equal(typeof info.nmStartupTime, 'number');
  });

  it("serves the scheduler's minimum at /conf, and 404 for a key that is not set", async () => {
    assert.equal(await setting(yarn.rmUrl, 'yarn.scheduler.minimum-allocation-mb'), '512');
    assert.equal((await get(`${yarn.rmUrl}/conf?name=yarn.no-such-key`)).status, 404);
  });

  it("shows a resize in the NodeManager's info, but not in its /conf", async () => {
    await yarn.resize({ memoryMb: 4096 });
    await untilNodeManagerHas(yarn, 4096);
    assert.equal(await setting(yarn.nmUrl, 'yarn.nodemanager.resource.memory-mb'), '8192');
  });

  it('takes a resize with no user name, and wraps its reply', async () => {
    const response = await postSize(yarn, { resource: { memory: 4096, vCores: 4 }, overCommitTimeout: -1 }, '');
    assert.equal(response.status, 200);
    assert.deepEqual(Object.keys(await response.json()), ['resourceInfo']);
    await untilSize(yarn, 4096, 4);
  });

  it('reads a misspelt field as zero', async () => {
    const response = await postSize(yarn, { resource: { memory: 4096, vcores: 4 }, overCommitTimeout: -1 });
    assert.equal(response.status, 200);
    await untilSize(yarn, 4096, 0);
  });

  it('reads a wrapped body as all zeros', async () => {
    const resourceOption = { resource: { memory: 4096, vCores: 4 }, overCommitTimeout: -1 };
    assert.equal((await postSize(yarn, { resourceOption })).status, 200);
    await untilSize(yarn, 0, 0);
  });

  it('kills the newest container on a shrink with -1, once any deadline has passed', async () => {
    job = await yarn.submit();
    const [, , newest] = await runContainers(yarn, job, { count: 3 });
    await yarn.resize({ memoryMb: 4096, timeoutMs: 0 });
    await yarn.resize({ ...FULL_SIZE, timeoutMs: -1 });
    await yarn.resize({ memoryMb: 1024, timeoutMs: -1 });
    await until('a container to be killed', () => job.finished.length > 0);
    assert.deepEqual(job.finished, [{ id: newest, exitStatus: PREEMPTED }]);
  });

  it('only warns on a shrink with a far deadline, even after one has passed', async () => {
    job = await yarn.submit();
    const [, ...newer] = await runContainers(yarn, job, { count: 3 });
    await yarn.resize({ memoryMb: 4096, timeoutMs: 0 });
    await yarn.resize({ memoryMb: 512, timeoutMs: FAR_DEADLINE_MS });
    await until('the notices', () => job.preemptionNotices.length >= newer.length);
    await heartbeats(yarn, 10);
    assert.deepEqual(idsOf(job.preemptionNotices), newer);
    assert.deepEqual(job.finished, []);
    assert.equal((await yarn.node()).availMemoryMB, -1024);
  });

  it('ignores the timeout of a resize that leaves the size as it is', async () => {
    job = await yarn.submit();
    await runContainers(yarn, job, { count: 2 });
    await yarn.resize({ memoryMb: 512, timeoutMs: FAR_DEADLINE_MS });
    await yarn.resize({ memoryMb: 512, timeoutMs: 0 });
    await heartbeats(yarn, 10);
    assert.deepEqual(job.finished, []);
    await yarn.resize({ memoryMb: 513, timeoutMs: 0 });
    await until('a container to be killed', () => job.finished.length === 1);
  });

  it('counts one vcore per container, and places by memory alone', async () => {
    job = await yarn.submit();
    await runContainers(yarn, job, { count: 2, vcores: 3 });
    assert.equal((await yarn.node()).usedVirtualCores, 2);
    await yarn.resize({ vcores: 1, timeoutMs: 0 });
    await runContainers(yarn, job, { count: 1 });
    assert.equal((await yarn.node()).availableVirtualCores, -2);
    assert.deepEqual(job.finished, []);
  });

  for (const [resource, size] of Object.entries({ memoryMb: 1024, vcores: 2 })) {
    it(`keeps a container with more ${resource} than the largest node, but refuses to give another`, async () => {
      const request = { command: 'sleep 600', count: 1, memoryMb: 2048, vcores: 4 };
      job = await yarn.submit();
      await runContainers(yarn, job, request);
      await yarn.resize({ [resource]: size, timeoutMs: FAR_DEADLINE_MS });
      await heartbeats(yarn, 10);
      assert.deepEqual([job.errors, job.finished], [[], []]);
      job.request(request);
      assert.match(await until('a refusal', () => job.errors[0]), /InvalidResourceRequestException/);
    });
  }

  it("runs a container as the NodeManager's grandchild, which leads a session and is in the pid file", async () => {
    job = await yarn.submit();
    const [id] = await runContainers(yarn, job, { count: 1 });
    const localDir = await setting(yarn.nmUrl, 'yarn.nodemanager.local-dirs');
    const pidFile = join(localDir, 'nmPrivate', job.id, id, `${id}.pid`);
    const leader = await until('the pid file', () => Number(readFileSync(pidFile, 'utf8')));
    const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
    const field = (pid, name) => Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(read(pid, 'status'))[1]);
    await until('the container to lead a session', () => field(leader, 'NSsid') === leader);

    const wrapper = field(leader, 'PPid');
    assert.equal(field(wrapper, 'PPid'), yarn.nodeManagerPid);
    assert.ok(read(wrapper, 'cmdline').endsWith(`/${job.id}/${id}/default_container_executor.sh\0`));
    assert.ok(read(wrapper, 'environ').split('\0').includes(`CONTAINER_ID=${id}`));
  });
});

describe('restarts', () => {
  let yarn;
  before(async () => {
    yarn = await startYarn();
  });
  after(() => yarn?.stop());

  async function shrinkAndRestartResourceManager(memoryMb) {
    await yarn.resize({ memoryMb, vcores: 4 });
    await untilNodeManagerHas(yarn, memoryMb);
    await yarn.stopResourceManager();
    await yarn.startResourceManager();
  }

  it('keep a shrunk size when the ResourceManager restarts', async () => {
    await shrinkAndRestartResourceManager(4096);
    await untilSize(yarn, 4096, 4);
  });

  it('lose it when the NodeManager restarts', async () => {
    await yarn.resize({ memoryMb: 2048, vcores: 2 });
    const { nmStartupTime } = await nodeInfo(yarn);
    await yarn.stopNodeManager();
    await yarn.startNodeManager();
    await untilSize(yarn, 8192, 8);
    assert.notEqual((await nodeInfo(yarn)).nmStartupTime, nmStartupTime);
  });

  it("end a NodeManager that was shrunk below the scheduler's minimum", async () => {
    await shrinkAndRestartResourceManager(511);
    await until('the NodeManager to exit', () => !yarn.nodeManagerRunning);
    assert.match(yarn.nodeManagerLog(), /doesn't satisfy minimum allocations/);
  });
});

describe('a cluster with ACLs and a custom resource', () => {
  let yarn;
  before(async () => {
    yarn = await startYarn({
      properties: {
        'yarn.acl.enable': true,
        'yarn.admin.acl': 'admin',
        // With a custom resource, the memory-only calculator refuses to start.
        'yarn.scheduler.capacity.resource-calculator':
          'org.apache.hadoop.yarn.util.resource.DominantResourceCalculator',
        'yarn.resource-types': 'widgets',
        'yarn.nodemanager.resource-type.widgets': 2,
      },
    });
  });
  after(() => yarn?.stop());

  it('drops the custom resource in a resize, even one that names it', async () => {
    const resources = async () => (await yarn.node()).totalResource.resourceInformations;
    const widgets = ({ resourceInformation }) => resourceInformation.find(({ name }) => name === 'widgets').value;
    const resourceInformations = await resources();
    assert.equal(widgets(resourceInformations), 2);
    const resource = { memory: 4096, vCores: 4, resourceInformations };
    assert.equal((await postSize(yarn, { resource, overCommitTimeout: -1 }, '?user.name=admin')).status, 200);
    await untilSize(yarn, 4096, 4);
    assert.equal(widgets(await resources()), 0);
  });

  it('takes a resize from a user who is not an administrator', async () => {
    const body = { resource: { memory: 2048, vCores: 2 }, overCommitTimeout: -1 };
    assert.equal((await postSize(yarn, body, '?user.name=cotenant')).status, 200);
    await untilSize(yarn, 2048, 2);
  });
});
