// Real jobs under the schedulers and calculators that test/yarn/spark.test.js leaves out.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { makePod } from '../../rigs/cgroups.js';
import { SHUFFLE, submitMapReduce, submitSpark } from '../../rigs/cluster/frameworks.js';
import { assertSurvivesDraining } from '../../rigs/cluster/job-trial.js';
import { spin } from '../../rigs/loads.js';
import { ClusterScene, FULL } from '../../rigs/servers/cluster-scene.js';
import { until } from '../../rigs/wait.js';

const DOMINANT = {
  'yarn.scheduler.capacity.resource-calculator': 'org.apache.hadoop.yarn.util.resource.DominantResourceCalculator',
};
const FAIR = {
  'yarn.resourcemanager.scheduler.class': 'org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler',
  // A queue cannot be named after the user root.
  'yarn.scheduler.fair.user-as-default-queue': false,
};
const SURVIVES = 'is throttled, drained and preempted, and finishes with no failure counted';

for (const [name, properties] of [
  ['the CapacityScheduler by dominant resource', DOMINANT],
  ['the FairScheduler', FAIR],
]) {
  describe(name, () => {
    const scene = new ClusterScene({ properties: { ...SHUFFLE, ...properties } });
    test(`Spark ${SURVIVES}`, (t) => assertSurvivesDraining(t, scene, submitSpark));
    test(`MapReduce ${SURVIVES}`, (t) => assertSurvivesDraining(t, scene, submitMapReduce));
  });
}

describe('the CapacityScheduler by memory, with requests of up to 2 vcores and 2048 MB', () => {
  const largest = { 'yarn.scheduler.maximum-allocation-mb': 2048, 'yarn.scheduler.maximum-allocation-vcores': 2 };
  const scene = new ClusterScene({ properties: { ...SHUFFLE, ...largest } });
  const floorAt = (memory) => ({ 'yarn.minimumOffer': { vcores: 2, memory } });
  const alarms = (daemon) =>
    Promise.all(['floor_too_low', 'under_largest_request'].map((name) => daemon.metric(`cotenant_yarn_${name}`)));

  test(`MapReduce ${SURVIVES}`, (t) => assertSurvivesDraining(t, scene, submitMapReduce));

  test('check says whether the floor holds the largest request', async () => {
    assert.match((await scene.check()).floor, /^warn .*shrink to 1 vcore.* 512 MB.*2 vcores, 2048 MB.*→.*minimumOffer/);
    const unstated = await scene.check({ 'yarn.minimumOffer.memory': null });
    assert.match(unstated.floor, /^ok a few nodes stay large .* 2 vcores, 2048 MB/);
    assert.match((await scene.check(floorAt('2Gi'))).floor, /^ok 2 vcores, 2048 MB/);
    assert.match((await scene.check(floorAt('9Gi'))).floor, /^warn .*more than the node’s 8 vcores, 8192 MB/);
  });

  test('the floor holds on an empty node, which still takes the largest request', async (t) => {
    const daemon = await scene.start(floorAt('2Gi'));
    t.after(spin(makePod().container, 2).stop);
    await scene.untilSize('8 vcores, 2048 MB');
    await scene.runContainers(1, { memoryMb: 2048, vcores: 2 });
    assert.deepEqual([scene.job.errors, await alarms(daemon)], [[], [0, 0]]);
  });

  test('with a stated floor under a request the RM rejects it, as the metrics warn', async (t) => {
    await scene.untilSize(FULL);
    const daemon = await scene.start(floorAt('1Gi'));
    t.after(spin(makePod().container, 2).stop);
    await scene.untilSize('8 vcores, 1024 MB');
    await until('the alarms', async () => String(await alarms(daemon)) === '1,1');
    scene.job = await scene.yarn.submit();
    scene.job.request({ command: 'sleep 600', memoryMb: 2048 });
    assert.match(await until('the rejection', () => scene.job.errors[0]), /Invalid resource request/);
  });
});
