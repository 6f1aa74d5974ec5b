// Three real nodes among hundreds of simulated ones, all of which lose their CPU.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ELECTED } from '../../dist/yarn/capacity/policy/largest-request.js';
import { NODE_MB } from '../rigs/cluster/cluster.js';
import { useCluster } from '../rigs/cluster/cluster-trials.js';
import { addSimulatedNodes, syncOf } from '../rigs/cluster/simulated-nodes.js';
import { until } from '../rigs/wait.js';

const SIMULATED = 300;
const BUSY = 0.03;
// At the default pace, a start among this many nodes takes up to 85 s.
const QUICK = { 'yarn.callsPerSecond': 2000 };
// A master gives up at once on starting a container on a simulated node.
const properties = {
  'yarn.client.nodemanager-connect.max-wait-ms': 10,
  'yarn.client.nodemanager-connect.retry-interval-ms': 10,
};

describe('hundreds of nodes', () => {
  const scene = useCluster({ properties });

  /** Resolves with the status of each simulated node, once they and the real ones have been made busy. */
  async function crowd(t, memoryMb) {
    const { ids, stop } = await addSimulatedNodes(scene.yarn, { count: SIMULATED, memoryMb });
    t.after(stop);
    await scene.startDaemons(QUICK);
    const rounds = ids.map((id) => syncOf(scene.yarn, id));
    for (const round of rounds) await round(1);
    const statuses = [];
    for (const round of rounds) {
      const settled = async () => {
        const status = await round(BUSY);
        assert.equal(status.state, 'synced', status.error);
        return status;
      };
      statuses.push(await until('a simulated node to settle', settled));
    }
    await scene.each((node) => node.takeCpu());
    return statuses;
  }

  async function requestLargest() {
    const job = await scene.yarn.submit();
    scene.jobs.push(job);
    job.request({ command: 'sleep 600', memoryMb: NODE_MB, vcores: 4 });
    return job;
  }

  const rejectionsOf = (job) => job.errors.filter((error) => error.includes('InvalidResourceRequestException'));

  test('of equal nodes all but a few shrink, and those few are why the largest request is accepted', async (t) => {
    const statuses = await crowd(t, NODE_MB);
    await scene.each((node) => node.until('to shrink', ({ totalMb }) => totalMb < 2048));
    const large = statuses.filter(({ reported }) => reported.memoryMb >= 2048);
    assert.ok(large.length >= 2 && large.length <= 2 * ELECTED, `${large.length} stayed large`);
    assert.ok(large.every(({ keepsLargestRequest }) => keepsLargestRequest));
    assert.equal((await scene.yarn.clusterMetrics()).activeNodes, SIMULATED + scene.nodes.length);

    const job = await requestLargest();
    const isPlaced = async () => (await scene.yarn.clusterMetrics()).allocatedMB === NODE_MB;
    await until('the container, or a rejection', () => rejectionsOf(job).length > 0 || isPlaced(), 60_000, 250);
    assert.deepEqual(rejectionsOf(job), []);

    for (const { nodeId } of large) await scene.yarn.resize({ nodeId, memoryMb: 1024 });
    job.request({ command: 'sleep 600', memoryMb: NODE_MB });
    await until('a rejection, now that none is large', () => rejectionsOf(job).length > 0);
  });

  test('where only the real nodes are large enough, they keep the largest request, and it runs', async (t) => {
    const statuses = await crowd(t, NODE_MB / 2);
    const large = statuses.filter(({ reported }) => reported.memoryMb >= 2048);
    assert.ok(large.length <= 2 * ELECTED, `${large.length} stayed large`);
    const keeps = async ({ daemon }) => (await daemon.status()).yarn.keepsLargestRequest;
    await scene.each((node) => until('it to keep the request', () => keeps(node), 120_000, 250));

    const job = await requestLargest();
    await until('the container, or an error', () => job.started.length + job.errors.length > 0, 120_000);
    assert.deepEqual(job.errors, []);
  });
});
