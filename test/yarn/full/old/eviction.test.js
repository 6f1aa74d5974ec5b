// An RM from before Hadoop 3.3 takes a resize, but preempts nothing for it.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { heapOf, hold, MEMORY_LOAD, MIB, smallNode, UNTIL_ADOPTED } from '../../../rigs/memory.js';
import { ClusterScene } from '../../../rigs/servers/cluster-scene.js';
import { until } from '../../../rigs/wait.js';

const KILLED = 137;

describe('eviction on an old cluster', () => {
  const scene = new ClusterScene();
  const node = smallNode(1536);

  test('the RM is never asked, and a shortage is met by a local kill', async (t) => {
    // The first would wait for an RM that could preempt, and the others make a planned preemption due at once.
    const settings = { 'eviction.patience': '10m', 'eviction.grace': '1ms', 'yarn.capacity.memory': '1Gi' };
    const command = `${UNTIL_ADOPTED}; exec ${MEMORY_LOAD} hold 250 0 1 0`;
    await scene.runContainers(4, { command });
    const daemon = await scene.start(settings);
    await until('the heaps', () => heapOf(node.yarn) >= 1000 * MIB);
    await until('the small node', async () => (await scene.yarn.node()).availMemoryMB < 0);
    assert.equal((await daemon.status()).yarn.canPreempt, false);

    t.after(hold(node.pod.container, 420, { perSecond: 100 }).stop);
    await until('the eviction', () => scene.job.finished.length > 0);
    assert.equal(scene.job.finished[0].exitStatus, KILLED);
    const evictions = await daemon.untilEvents('container_evicted');
    assert.deepEqual([...new Set(evictions.map(({ route }) => route))], ['local']);
    assert.ok(daemon.events('node_resized').every(({ timeoutMs }) => timeoutMs !== 0));
  });
});
