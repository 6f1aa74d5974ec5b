// The page cache on a node of 768 MiB, of which 128 are kept free.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { Cgroup, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { startIn } from '../rigs/loads.js';
import {
  cacheOf,
  dropCache,
  fill,
  HARD_LIMIT_FILE,
  hold,
  limitOf,
  living,
  MIB,
  scan,
  smallNode,
  writeData,
} from '../rigs/memory.js';
import { cleanUpAfterEach, whileItRuns } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

const folder = diskFolder();
const shards = Array.from({ length: 3 }, (_, index) => writeData(join(folder, `shard-${index}`), 280));
const start = () => startDaemon({ 'memory.headroom': '128Mi', 'disk.protect': false });
const evictions = (daemon) => daemon.events('container_evicted').map(({ reason }) => reason);

function node() {
  for (const shard of shards) dropCache(shard);
  return smallNode(768);
}

async function untilItReads(reader, mebibytes) {
  const endBytes = reader.bytesRead() + mebibytes * MIB;
  await until(`${mebibytes} MiB to be read`, () => reader.bytesRead() >= endBytes, 180_000);
}

test('YARN’s cache makes way first, by a limit if it keeps refilling, and no container dies', async () => {
  const { pod, yarn } = node();
  const containers = await fill(yarn, [64]);
  const reader = scan(makeContainer(yarn.path), shards.slice(0, 2));
  await until('a full cache', () => cacheOf(yarn) > 500 * MIB);
  const daemon = await start();
  assert.notEqual(await hold(pod.container, 200, { perSecond: 100 }).held, null);
  await until('the limit', () => limitOf(yarn) < 480 * MIB);
  assert.ok(daemon.events('cache_reclaimed').length > 0);
  await untilItReads(reader, 100);

  await pod.container.remove();
  await reader.stop();
  await until('the limit to be lifted', () => limitOf(yarn) === Infinity);
  assert.deepEqual([living(containers), evictions(daemon)], [[true], []]);
});

test('a trainer gets back the cache for its data, and containers that fit stay alive', async () => {
  const { pod, yarn } = node();
  // 280 MiB of data fit beside four of these, but not five.
  const containers = await fill(yarn, [100, 100, 100, 100, 100, 100]);
  const daemon = await start();
  const trainer = scan(pod.container, shards.slice(0, 1));
  await until('the data to fit', () => cacheOf(pod) >= 280 * MIB, 180_000);
  await untilItReads(trainer, 1000);
  assert.deepEqual(living(containers), [true, true, true, true, false, false]);
  assert.deepEqual(evictions(daemon), ['thrashing', 'thrashing']);
  assert.equal(
    daemon.events('pressure_started').find(({ resource }) => resource === 'memory').verdicts[0].pod,
    pod.path,
  );
});

test('a pod at its own limit or writing costs YARN nothing, and one that streams costs one container at most', async () => {
  const { pod, yarn } = node();
  const containers = await fill(yarn, [100, 100, 100, 100, 100]);
  const sidecar = Cgroup.make(`${pod.path}/sidecar`);
  sidecar.write(HARD_LIMIT_FILE, 60 * MIB);
  await hold(pod.container, 100).held;
  const daemon = await start();
  const confined = scan(sidecar, shards.slice(0, 1));
  await untilItReads(confined, 2 * 280);
  await whileItRuns(sidecar, 2000);
  await confined.stop();
  await pod.container.remove();
  assert.equal(await hold(sidecar, 200, { perSecond: 200 }).held, null);
  // Cache that is dropped and dirtied again must not look like heap that comes and goes.
  const write = `dd if=/dev/zero of=${join(folder, 'out')} bs=1M count=200 status=none`;
  await startIn(Cgroup.make(pod.container.path), ['sh', '-c', `${write}; ${write}; rm ${join(folder, 'out')}`]).exited;
  assert.deepEqual(daemon.said(/no longer fits|preempt|killed/), []);

  await pod.remove();
  dropCache(shards[0]);
  const streamer = scan(makePod('/node').container, shards);
  await until('the pod to be excused', () => daemon.events('pod_excused').length > 0, 180_000);
  await untilItReads(streamer, 280);
  assert.ok(living(containers).slice(0, 4).every(Boolean));
  assert.ok(evictions(daemon).length <= 1);
});
