// Pods take the CPU of every node for longer than any of the frameworks' timeouts but a task's.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { MONITOR, NODE_CORES } from '../rigs/cluster/cluster.js';
import { FRAMEWORKS, useCluster } from '../rigs/cluster/cluster-trials.js';
import { EXPECTED_SUMS } from '../rigs/cluster/frameworks.js';
import { until } from '../rigs/wait.js';

// As CPU time of the pods, so that a slow machine does not make it any easier.
const OUTAGE_MS = 300_000 * NODE_CORES;

describe('three nodes', () => {
  const scene = useCluster({ properties: MONITOR });

  test('running jobs, and new ones with 4 GiB containers, outlast five minutes without CPU', async (t) => {
    const { yarn, nodes } = scene;
    await scene.startDaemons();
    const submitBoth = (options) => Object.values(FRAMEWORKS).map((submit) => submit(yarn, options));
    const jobs = submitBoth({ memoryMb: 1024 });
    await Promise.all(jobs.map((job) => job.untilItsTasksRun(300_000)));

    const untilPodsHaveUsed = (ms) =>
      until(
        'the pods',
        () => jobs.some(({ client }) => !client.running) || nodes.every(({ pod }) => pod.usageMs >= ms),
        900_000,
        1000,
      );
    await scene.each((node) => node.takeCpu());
    await untilPodsHaveUsed(OUTAGE_MS / 10);
    jobs.push(...submitBoth({ memoryMb: 4096, atOnce: 1 }));
    await untilPodsHaveUsed(OUTAGE_MS);
    const episodes = nodes.flatMap(({ daemon }) => daemon.events('starvation_started'));
    t.diagnostic(
      `at its end: ${(await yarn.applications()).map(({ applicationType, state }) => `${applicationType} ${state}`)}`,
    );
    await scene.each((node) => node.freeCpu());

    for (const { sums, lost } of await Promise.all(jobs.map((job) => job.finish()))) {
      assert.deepEqual([sums, lost.filter((how) => how !== 'killed')], [EXPECTED_SUMS, []]);
    }
    assert.deepEqual(await yarn.failedApplications(), []);
    assert.doesNotMatch(yarn.resourceManagerLog(), /Invalid resource (ask|request)/i);
    assert.deepEqual([...new Set(episodes.map(({ cause }) => cause))], ['pods']);
    t.diagnostic(`containers moved: ${nodes.flatMap(({ daemon }) => daemon.events('container_evicted')).length}`);
  });
});
