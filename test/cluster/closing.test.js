// Each way to stop placement on a full node that is larger than the largest request, with the preemption monitor on.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { loadConfig } from '../../dist/config/load.js';
import { Drain } from '../../dist/yarn/capacity/drain.js';
import { syncSettings } from '../../dist/yarn/capacity/settings.js';
import { MONITOR } from '../rigs/cluster/cluster.js';
import { assertOthersFill, runOn, SLOTS, startedOn, untilClosed, useCluster } from '../rigs/cluster/cluster-trials.js';
import { until } from '../rigs/wait.js';

const CAUSES = {
  'a pod': (node) => node.takeCpu(),
  'a hold on CPU': (node) => node.cotenant('hold', '--cpu', '10%', '--for', '1h'),
  'a hold on memory': (node) => node.cotenant('hold', '--memory', '10%', '--for', '1h'),
  async 'a schedule'(node) {
    await node.stopDaemon();
    await node.startDaemon({ schedules: [{ name: 'sale', from: new Date().toISOString(), for: '1d', cpu: '10%' }] });
  },
};

describe('three nodes', () => {
  const scene = useCluster({ properties: { ...MONITOR, 'yarn.scheduler.maximum-allocation-mb': 4096 } });

  for (const [cause, close] of Object.entries(CAUSES)) {
    test(`${cause} costs the other nodes nothing, and the node comes to rest`, async () => {
      const [node] = scene.nodes;
      await scene.startDaemons();
      const job = await runOn(scene, [node], { count: SLOTS });
      await close(node);
      await untilClosed(node);
      const resizes = node.daemon.events('node_resized').length;
      await assertOthersFill(job, node);
      assert.ok(node.daemon.events('node_resized').length <= resizes + 1);
    });
  }

  test('so does a drain, which goes down with its containers', async () => {
    const [node] = scene.nodes;
    await scene.startDaemons();
    const job = await runOn(scene, [node], { count: SLOTS });
    const { config, stated } = loadConfig('/dev/null', [`yarn.confDir=${node.confDir}`]);
    const drain = new Drain(syncSettings(config, stated), () => {});
    const drained = drain.run();
    await untilClosed(node);
    await until('the daemon to stand back', async () => /is draining/.test((await node.daemon.status()).yarn.warning));
    await assertOthersFill(job, node);

    await job.release(startedOn(job, node)[0].id);
    await node.until('to follow', ({ totalMb, usedMb, containers }) => containers < SLOTS && totalMb < usedMb);
    assert.equal(startedOn(job, node).length, SLOTS);
    await scene.jobs.pop().stop();
    await drained;
    await drain.undo(node.nodeId);
  });
});
