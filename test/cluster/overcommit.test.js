// One backlog of real Spark jobs, through the life of an overcommit. Each test goes on from the one before.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { markedAbove } from '../../dist/yarn/capacity/policy/size-marks.js';
import { CONTAINER_MB, OVERCOMMIT, PLACES, SIZE_MB, startBacklog } from '../rigs/cluster/backlog.js';
import { MIB } from '../rigs/memory.js';
import { until } from '../rigs/wait.js';

const PREEMPTED = -102;

describe('a backlog whose containers use 40% of their memory', () => {
  let backlog;
  let node;
  before(async () => {
    backlog = await startBacklog();
    ({ node } = backlog);
    await backlog.cluster.startDaemons(OVERCOMMIT);
    await backlog.submit();
  });
  after(() => backlog?.stop());
  const liftThrottle = () =>
    node.cotenant('restore', '--throttle-only', '--set', `stateDir=${join(node.dir, 'state')}`);
  const untilPlaced = () => backlog.untilStatus('what is placed', ({ yarn }) => yarn.overcommit?.placedMb > 0);

  test('gets more containers than the NodeManager’s size holds, and loses none', async () => {
    await backlog.untilContainers(PLACES + 3);
    await untilPlaced();
    assert.ok((await node.daemon.metric('cotenant_yarn_overcommit_bytes{figure="offered"}')) >= 3 * CONTAINER_MB * MIB);
    assert.match(await node.cotenant('status'), /memory\.overcommit adds \d/);
    assert.equal((await backlog.losses()).preempted, 0);
  });

  test('after a crash the node has its own size, and the next daemon keeps the containers', async () => {
    await node.daemon.stop('SIGKILL');
    assert.match(await liftThrottle(), /which was overcommitted/);
    await node.until('to have its own size', ({ totalMb }) => totalMb === SIZE_MB);
    await backlog.cluster.startDaemons(OVERCOMMIT);
    await node.until('to follow its containers', ({ totalMb, usedMb }) => totalMb === usedMb - 1);
    await untilPlaced();
    assert.equal((await backlog.losses()).preempted, 0);
  });

  test('when all grow, the RM takes the extra back before any is killed, and the jobs finish', async () => {
    const extra = (await node.report()).containers - PLACES;
    await backlog.grow();
    const { containers } = await node.report();
    const evictions = node.daemon.events('container_evicted').map(({ route, reason }) => `${route} ${reason}`);
    const { yarn } = await node.daemon.status();
    const { preempted, killedHere, podsKilled, failedTasks } = await backlog.finish();
    assert.deepEqual(new Set(evictions), new Set(['rm overcommit']));
    assert.deepEqual([containers, yarn.overcommit.bound], [PLACES, 'paused']);
    assert.deepEqual([preempted, killedHere, podsKilled, failedTasks], [extra, 0, 0, 0]);
  });

  const ENDS = {
    'a stop': () => node.stopDaemon(),
    async 'a crash that no daemon follows'() {
      await node.daemon.stop('SIGKILL');
      await liftThrottle();
    },
  };
  for (const [name, end] of Object.entries(ENDS)) {
    test(`${name} has the extra preempted, even after the journal was lost`, async (t) => {
      await node.stopDaemon();
      await node.until('to be empty', ({ usedMb }) => usedMb === 0);
      const memoryMb = markedAbove(SIZE_MB + 2 * CONTAINER_MB, 'overcommitted');
      await backlog.yarn.resize({ nodeId: node.nodeId, memoryMb });
      const job = await backlog.yarn.submit();
      t.after(() => job.stop());
      job.request({ command: 'sleep 600', count: PLACES + 2, memoryMb: CONTAINER_MB });
      await until('the containers', () => job.started.length === PLACES + 2);
      // In this mode the daemon preempts nothing while it runs.
      await backlog.cluster.startDaemons({ ...OVERCOMMIT, mode: 'throttle', 'eviction.grace': '2s' });
      assert.deepEqual(job.finished, []);
      await end();
      await until('the job to hear of it', () => job.finished.length >= 2);
      await node.until('to be as it was', ({ totalMb, usedMb }) => totalMb === SIZE_MB && usedMb === SIZE_MB);
      assert.deepEqual(
        job.finished.map(({ exitStatus }) => exitStatus),
        [PREEMPTED, PREEMPTED],
      );
    });
  }
});
