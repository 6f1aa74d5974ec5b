// A release from before the resize over REST. OLD_HADOOP_VERSION picks it.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Cluster } from '../../../../dist/yarn/client/cluster.js';
import { hadoopVersion } from '../../../../scripts/setup/hadoop.js';
import { makePod } from '../../../rigs/cgroups.js';
import { spin } from '../../../rigs/loads.js';
import { ClusterScene, FULL, GPUS, SHRINK, untilError } from '../../../rigs/servers/cluster-scene.js';
import { until } from '../../../rigs/wait.js';

const [HEALTH_SCRIPT, ILLNESS] = [join(tmpdir(), 'health.sh'), join(tmpdir(), 'illness')];
writeFileSync(HEALTH_SCRIPT, `#!/bin/sh\ntest ! -e ${ILLNESS} || echo ERROR\n`, { mode: 0o755 });

describe('an old cluster', () => {
  const scene = new ClusterScene({
    properties: {
      ...GPUS,
      'yarn.nodemanager.health-checker.script.path': HEALTH_SCRIPT,
      'yarn.nodemanager.health-checker.interval-ms': 500,
    },
  });

  test('check finds the RPC, and warns that the RM cannot preempt', async () => {
    const found = await scene.check();
    assert.match(found.resize, /^warn over the admin RPC at 127.0.0.1:8033 \(simple\), since this RM has no .*preempt/);
    assert.equal(found.status, 0);
  });

  test('a busy pod shrinks the node, which keeps its GPUs and its containers', async () => {
    const pod = makePod();
    await scene.runContainers(4, { memoryMb: 1536 });
    await scene.start();
    const load = spin(pod.container, 2);
    await until('a small node', async () => (await scene.yarn.node()).availMemoryMB < 0).finally(load.stop);
    await scene.untilSize(FULL);
    assert.deepEqual([await scene.gpus(), scene.job.finished], [2, []]);
  });

  test('a timeout of 0 preempts nothing', async () => {
    const { rmUrls: resourceManagers, nmUrl: nodeManager, nodeId } = scene.yarn;
    await scene.runContainers(3);
    const manager = await new Cluster({ user: 'yarn', nodeManager, resourceManagers }).findActive();
    const node = await manager.readNode(nodeId);
    await manager.resize(node, { vcores: 8, memoryMb: 512 }, 0);
    await scene.untilSize('8 vcores, 512 MB');
    // Each of these takes a heartbeat.
    for (let reports = 0; reports < 3; reports++) {
      const { lastHealthUpdate } = await scene.yarn.node();
      await until('a report of health', async () => (await scene.yarn.node()).lastHealthUpdate > lastHealthUpdate);
    }
    assert.deepEqual(scene.job.finished, []);
    await manager.resize(node, node.total, -1);
    await scene.untilSize(FULL);
  });

  test('an unhealthy node, whose size is not shown, is left alone until it is well', async (t) => {
    writeFileSync(ILLNESS, '');
    t.after(() => rmSync(ILLNESS, { force: true }));
    await until('the illness', async () => (await scene.yarn.node()).state === 'UNHEALTHY');
    const daemon = await scene.start(SHRINK);
    await untilError(daemon, /UNHEALTHY, so it is left alone/);
    rmSync(ILLNESS);
    await scene.untilSynced(daemon);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
    assert.equal(await scene.gpus(), 2);
  });

  test('it converges after an RM restart, and restore works after a crash', async () => {
    const daemon = await scene.startAndShrink();
    await scene.yarn.stopResourceManager();
    await scene.yarn.startResourceManager();
    await scene.untilSynced(daemon);
    await daemon.stop('SIGKILL');
    assert.equal((await scene.restore()).status, 0);
    assert.deepEqual([await scene.size(), await scene.gpus()], [FULL, 2]);
  });
});

describe('an old cluster with Kerberos', () => {
  // The web server of Hadoop 2 cannot do TLS on this JDK.
  const scene = new ClusterScene({
    secure: true,
    properties: { 'yarn.http.policy': hadoopVersion.startsWith('2.') ? 'HTTP_ONLY' : 'HTTPS_ONLY' },
  });

  test('the node is resized under `privacy`', async () => {
    assert.match((await scene.check()).resize, /\(Kerberos, privacy\)/);
    assert.equal(await (await scene.startAndShrink()).stop(), 0);
    assert.equal(await scene.size(), FULL);
  });
});
