// What one node's shortage means for the others, with the preemption monitor on.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { MONITOR, NODE_MB } from '../rigs/cluster/cluster.js';
import { assertOthersFill, runOn, SLOTS, startedOn, untilClosed, useCluster } from '../rigs/cluster/cluster-trials.js';
import { LOAD } from '../rigs/loads.js';
import { whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const PREEMPTED = -102;

describe('three nodes', () => {
  const scene = useCluster({ properties: MONITOR });

  test('control: a full node that is simply made small costs the others their containers', async () => {
    const [busy, ...others] = scene.nodes;
    const job = await runOn(scene, scene.nodes, { count: SLOTS });
    await scene.yarn.resize({ nodeId: busy.nodeId, memoryMb: 1024 });
    const healthy = others.flatMap((node) => startedOn(job, node)).map(({ id }) => id);
    await until('a preemption on another node', () =>
      job.finished.some(({ id, exitStatus }) => exitStatus === PREEMPTED && healthy.includes(id)),
    );
    await scene.yarn.resize({ nodeId: busy.nodeId, memoryMb: NODE_MB });
  });

  test('a full node that loses its CPU takes no more, and the others fill and lose nothing', async () => {
    const [busy] = scene.nodes;
    await scene.startDaemons();
    const job = await runOn(scene, [busy], { count: SLOTS });
    busy.takeCpu();
    await untilClosed(busy);
    await assertOthersFill(job, busy);

    await job.release(startedOn(job, busy)[0].id);
    await busy.until(
      'to follow its containers down',
      ({ totalMb, containers }) => totalMb < containers * 1024 && containers < SLOTS,
    );
    assert.equal(job.started.length, 3 * SLOTS);
    await busy.freeCpu();
    await until('the waiting container', () => startedOn(job, busy).length === SLOTS + 1);
  });

  test('with every node short of CPU, one shrinks, and the largest request is still placed', async () => {
    await scene.startDaemons();
    await scene.each((node) => node.takeCpu());
    const keepers = async () =>
      (await scene.each(({ daemon }) => daemon.metric('cotenant_yarn_keeps_largest_request'))).sort();
    await until(
      'two nodes to keep the request, and one to shrink',
      async () => {
        const sizes = (await scene.each((node) => node.report())).map(({ totalMb }) => totalMb);
        assert.ok(Math.max(...sizes) >= NODE_MB, String(sizes));
        return Math.min(...sizes) < 2048 && String(await keepers()) === '0,1,1';
      },
      120_000,
      250,
    );
    const job = await scene.yarn.submit();
    scene.jobs.push(job);
    job.request({ command: 'sleep 600', memoryMb: NODE_MB, vcores: 4 });
    await until('the container, or an error', () => job.started.length + job.errors.length > 0);
    assert.deepEqual(job.errors, []);
  });

  test('starved work stays while the cluster is full, and moves once there is room', async () => {
    const [busy, other] = scene.nodes;
    await scene.startDaemons({ 'eviction.grace': '1s' });
    const job = await runOn(scene, scene.nodes.slice(1), { count: SLOTS });
    job.request({ command: `exec ${LOAD} spin 1`, count: 2, memoryMb: 1024 });
    await until('the busy containers', () => busy.yarnCgroup.children.length === 2);
    busy.takeCpu();
    await until('the episode', () => busy.daemon.events('starvation_started').length > 0);
    await whileItRuns(busy.pod, 3000, () => assert.deepEqual(job.finished, []));

    await job.release(startedOn(job, other)[0].id);
    await until('a move', () => job.finished.length > 1);
    assert.deepEqual(job.finished[1], { id: startedOn(job, busy)[1].id, exitStatus: PREEMPTED });
    assert.deepEqual(
      (await busy.daemon.untilEvents('container_evicted')).map(({ reason }) => reason),
      ['starved'],
    );
    job.request({ command: 'sleep 600', memoryMb: 1024 });
    await until('its successor on the other node', () => startedOn(job, other).length === SLOTS + 1);
  });
});
