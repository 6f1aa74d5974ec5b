import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { afterEach, test } from 'node:test';
import { Cgroup, isEmulated, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { endlessWriter, freeBytesIn, kubeletWithRoom } from '../rigs/kubernetes/kubelet-stand-in.js';
import { startIn } from '../rigs/loads.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const MIB = 2 ** 20;
const FOLDER = diskFolder();
const WRITER = ['sh', '-c', endlessWriter(FOLDER, isEmulated ? 4 : 16)];
afterEach(() => {
  for (const name of readdirSync(FOLDER)) rmSync(`${FOLDER}/${name}`);
});

async function nearlyFull(settings) {
  const threshold = kubeletWithRoom(Cgroup.make('/kubelet.service'), FOLDER, (isEmulated ? 384 : 1024) * MIB);
  const [calm, writer] = [makeContainer(), makeContainer()];
  startIn(calm, ['sleep', 600]);
  const daemon = await startDaemon({ 'disk.reserve': '256Mi', 'cpu.sensor': 'schedstat', ...settings });
  await until('kubelet’s threshold', async () => (await daemon.status()).diskSpace.volumes[0].threshold === threshold);
  return { daemon, calm, writer, isPassed: () => freeBytesIn(FOLDER) < threshold };
}

test('a container that writes without end is stopped above kubelet’s threshold, and its files stay', async () => {
  const { daemon, calm, writer, isPassed } = await nearlyFull();
  await startIn(writer, WRITER).exited;
  await until('its processes to end', () => writer.pids.length === 0);
  assert.deepEqual([isPassed(), calm.pids.length, readdirSync(FOLDER).length], [false, 1, 1]);
  const evictions = (await daemon.untilEvents('container_evicted')).map(({ container, reason, route }) => [
    container,
    reason,
    route,
  ]);
  assert.deepEqual(evictions, [[writer.path.split('/').at(-1), 'disk_space', 'local']]);
  assert.equal(daemon.events('disk_space_changed')[0].isClosed, true);
  assert.match((await cotenant(['status'])).stdout, /^Disk space +\/.* free; kubelet evicts at /m);
  assert.match((await cotenant(['check'])).stdout, /^ok +disk-space +\/.* free; kubelet evicts at /m);
});

test('control: in observe the same container passes it, and is only named', async () => {
  const { daemon, writer, isPassed } = await nearlyFull({ mode: 'observe' });
  startIn(writer, WRITER);
  await until('the threshold to be passed', isPassed);
  assert.deepEqual(
    daemon.events('eviction_withheld').map(({ containers }) => containers),
    [[writer.path.split('/').at(-1)]],
  );
});

test('a pod that fills it costs no container', async () => {
  const { daemon, writer, isPassed } = await nearlyFull();
  startIn(writer, ['sh', '-c', endlessWriter(FOLDER, 1).replace('0.1', '1')]);
  startIn(makePod().container, WRITER);
  await until('the threshold to be passed', isPassed);
  assert.deepEqual([daemon.events('container_evicted'), writer.pids.length > 0], [[], true]);
});
