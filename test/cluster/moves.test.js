// Real jobs beside one node whose pod takes its CPU.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { FRAMEWORKS, mastersNode, useCluster } from '../rigs/cluster/cluster-trials.js';
import { EXPECTED_SUMS } from '../rigs/cluster/frameworks.js';
import { until } from '../rigs/wait.js';

describe('three nodes', () => {
  const scene = useCluster();

  /** Resolves once a node that has tasks, and not the master, has lost its CPU. */
  async function starveTasks(framework, settings) {
    await scene.startDaemons();
    const job = FRAMEWORKS[framework](scene.yarn, { atOnce: 3, settings });
    await job.untilItsTasksRun(300_000);
    const master = await mastersNode(scene);
    const busy = scene.nodes.find((node) => node !== master && node.yarnCgroup.children.length > 0);
    busy.takeCpu();
    return { job, busy };
  }

  const untilEmpty = (busy) => busy.until('to be empty', ({ containers }) => containers === 0);

  for (const framework of Object.keys(FRAMEWORKS)) {
    test(`${framework}’s starved tasks move, and the job ends while the pod still runs`, async () => {
      const { job, busy } = await starveTasks(framework);
      await untilEmpty(busy);
      const { sums, lost } = await job.finish();
      assert.deepEqual([sums, [...new Set(lost)]], [EXPECTED_SUMS, ['killed']]);
      const evictions = busy.daemon.events('container_evicted').map(({ route, reason }) => `${route} ${reason}`);
      assert.deepEqual([[...new Set(evictions)], busy.daemon.events('executor_decommissioned')], [['rm starved'], []]);
    });
  }

  test('an executor that handles the decommission signal finishes its task, and is not preempted', async () => {
    const { job, busy } = await starveTasks('Spark', { 'decommission.enabled': true });
    await until('the signal', () => busy.daemon.events('executor_decommissioned').length > 0, 120_000);
    await busy.freeCpu();
    assert.deepEqual(await job.finish(), { sums: EXPECTED_SUMS, lost: [] });
    assert.deepEqual(busy.daemon.events('container_evicted'), []);
  });

  test('one that cannot finish is preempted at the deadline, with no failure counted', async () => {
    const { job, busy } = await starveTasks('Spark', { 'decommission.enabled': true });
    await untilEmpty(busy);
    await busy.daemon.untilEvents('container_evicted');
    const order = busy.daemon.logs.map(({ event }) => event).filter((event) => /decommissioned|evicted/.test(event));
    assert.deepEqual([...new Set(order)], ['executor_decommissioned', 'container_evicted']);
    const { sums, lost } = await job.finish();
    assert.deepEqual([sums, [...new Set(lost)]], [EXPECTED_SUMS, ['killed']]);
  });
});
