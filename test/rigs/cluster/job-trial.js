// What the daemon does to a real job while a pod takes the whole node.
import assert from 'node:assert/strict';
import { makePod } from '../cgroups.js';
import { startDaemon } from '../daemon.js';
import { spin } from '../loads.js';
import { until } from '../wait.js';
import { CONTAINER, EXPECTED_SUMS } from './frameworks.js';

/** Returns once a container has been preempted from a node that stays closed. */
async function drainUnder(t, { yarn }, submit, settings) {
  const pod = makePod();
  const daemon = await startDaemon({
    'yarn.confDir': yarn.confDir,
    'cpu.prevent': false,
    // This keeps two JVMs alive, so the others have to go.
    'cpu.floor': '1%',
    'eviction.grace': '1s',
    ...settings,
  });
  const job = submit(yarn);
  await job.untilItsTasksRun();
  const load = spin(pod.container, 2);
  t.after(load.stop);
  await job.client.until('a preemption from the drained node', async () => {
    const sync = (await daemon.status()).yarn;
    const isDone = daemon.events('container_evicted').length > 0 && sync.reported.memoryMb < sync.used.memoryMb;
    assert.ok(isDone, JSON.stringify([sync, daemon.logs.slice(-12).map(({ msg }) => msg)]));
    return true;
  });
  return { daemon, job, load };
}

export async function assertSurvivesDraining(t, scene, submit) {
  const { daemon, job, load } = await drainUnder(t, scene, submit, { 'yarn.minimumOffer': CONTAINER });
  // This is the request that the RM would reject if the node were any smaller.
  await job.client.until(
    'the job to ask for another container',
    async () => (await scene.yarn.clusterMetrics()).containersPending > 0,
  );
  await load.stop();
  const { sums, lost } = await job.finish();
  assert.deepEqual(sums, EXPECTED_SUMS);
  assert.deepEqual([...new Set(lost)], ['killed']);
  assert.deepEqual([...new Set(daemon.events('container_evicted').map(({ route }) => route))], ['rm']);
  await until('the whole node', async () => (await scene.yarn.node()).availMemoryMB === 8192);
}
