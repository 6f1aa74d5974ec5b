// The names that the release showed beside Hadoop and the API server, and its journal there.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { after, test } from 'node:test';
import { pinEvents, pinStatus } from '../golden/moments.js';
import { JOURNAL, storeJournal } from '../golden/stored.js';
import { Cgroup } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, stopDaemons } from '../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../rigs/hadoop.js';
import { batch, KubeScene, ratioOf } from '../rigs/kubernetes/kube-scene.js';
import { spin } from '../rigs/loads.js';
import { until } from '../rigs/wait.js';

const yarn = new Cgroup('/hadoop-yarn');
const scene = new KubeScene();
// The two start side by side, since that is most of this file's time.
const [hadoop] = await Promise.all([startYarn(), scene.setUp()]);
after(async () => {
  await stopDaemons();
  await Promise.all([hadoop.stop(), scene.kube.stop()]);
});

const memoryAtRm = async () => (await hadoop.node()).totalResource.memory;

test('a node in a cluster has the release’s names, and is restored from the release’s journal', async (t) => {
  const job = await hadoop.submit();
  job.request({ command: 'sleep 600' });
  await scene.setPool('2k', '8Gi');
  await scene.setConfig({ 'colocation-config': { enable: true, ...ratioOf(75, 75) } });
  await scene.setPolicy('mixed', { nodeSelector: { matchLabels: { pool: 'mixed' } }, share: { cpu: '90%' } });
  await scene.run('trainer', { requests: batch('200', '1Gi') });
  const web = await scene.run('web');
  const daemon = await scene.start({
    'yarn.resourceManagers': hadoop.rmUrls,
    ...MAY_SHRINK,
    'cpu.prevent': false,
    'disk.protect': false,
    'metrics.harmedPods': 5,
  });
  await cotenant(['hold', '--cpu', '90%', '--memory', '50%', '--for', '1h']);
  const { id } = await until('the container', () => job.started[0]);
  const container = new Cgroup(`${yarn.path}/${id}`);
  await until('its adoption', () => container.pids.length > 0);
  await until('a smaller node', async () => (await memoryAtRm()) < 8192, 60_000, 200);

  await t.test('the names', async () => {
    const loads = [spin(container, 2), spin(web.container, 2)];
    try {
      await pinStatus(
        'cluster',
        ({ cpu, yarn: sync, applications }) => cpu.verdicts.length > 0 && sync.used && applications[0].queue,
      );
      await pinEvents('cluster', daemon, [
        { event: 'container_adopted' },
        { event: 'node_resized' },
        { event: 'pressure_started', resource: 'cpu' },
      ]);
    } finally {
      await Promise.all(loads.map((load) => load.stop()));
    }
  });

  await t.test('the journal', async () => {
    await until('the entry for Koordinator', async () => (await scene.allocations()).length === 1);
    await daemon.stop('SIGKILL');
    assert.ok((await memoryAtRm()) < 8192);
    const [pid] = container.pids;
    const reply = await fetch(`${hadoop.nmUrl}/ws/v1/node/info`, { headers: { accept: 'application/json' } });
    const { nmStartupTime } = (await reply.json()).nodeInfo;
    storeJournal('journal-cluster', (journal) => {
      journal.node.nodeManagerStartedAt = nmStartupTime;
      journal.marked.kubeconfig = scene.settings.kubernetes.kubeconfig;
      journal.adopted[0].path = container.path;
      // test/node/golden.test.js restores these.
      Object.assign(journal, { cgroups: [], memory: [], disks: [], oomScores: [] });
    });
    const { status, stderr } = await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })]);
    assert.deepEqual([status, stderr], [0, '']);
    assert.deepEqual(
      [await memoryAtRm(), await scene.allocations(), Cgroup.of(pid).path, yarn.exists, existsSync(JOURNAL)],
      [8192, [], Cgroup.of(hadoop.nodeManagerPid).path, false, false],
    );
  });
});
