// The names that the release showed for the page cache. These scenes read a lot, so only the full run has them.
import { join } from 'node:path';
import { test } from 'node:test';
import { pinEvents, pinStatus } from '../golden/moments.js';
import { makeContainer } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { cacheOf, dropCache, fill, hold, MIB, scan, smallNode, writeData } from '../rigs/memory.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const FOLDER = diskFolder();
const SHARDS = [0, 1, 2].map((index) => writeData(join(FOLDER, `shard-${index}`), 280));
const SETTINGS = { 'memory.headroom': '128Mi', 'disk.protect': false };

function node() {
  for (const shard of SHARDS) dropCache(shard);
  return smallNode(768);
}

test('the release’s names for a reclaim of YARN’s cache', async () => {
  const { pod, yarn } = node();
  scan(makeContainer(yarn.path), SHARDS.slice(0, 2));
  await until('a full cache', () => cacheOf(yarn) > 500 * MIB);
  const daemon = await startDaemon(SETTINGS);
  hold(pod.container, 200, { perSecond: 100 });
  await pinEvents('reclaim', daemon, [{ event: 'cache_reclaimed' }]);
});

test('the release’s names for a pod whose data does not fit', async () => {
  const { pod, yarn } = node();
  await fill(yarn, [100, 100, 100, 100, 100, 100]);
  const daemon = await startDaemon({ ...SETTINGS, 'eviction.localKills': false });
  const reader = scan(pod.container, SHARDS.slice(0, 1));
  const verdict = async () => (await daemon.status()).memory.verdicts[0];
  // A slow reader is judged before its data has a size, and with no eviction that verdict stands until it pauses.
  if ((await until('a verdict', verdict)).missingBytes === null) {
    process.kill(reader.pid, 'SIGSTOP');
    await until('its end', async () => !(await verdict()));
    process.kill(reader.pid, 'SIGCONT');
  }
  await pinStatus('thrashing', ({ memory }) => memory.verdicts.some(({ missingBytes }) => missingBytes !== null));
  await pinEvents('thrashing', daemon, [{ event: 'pressure_started', resource: 'memory', reason: 'thrashing' }]);
});

test('the release’s names for a pod that no memory would help', async () => {
  const { pod, yarn } = node();
  await fill(yarn, [100, 100, 100, 100, 100]);
  const daemon = await startDaemon(SETTINGS);
  scan(pod.container, SHARDS);
  await pinEvents('streaming', daemon, [{ event: 'pod_excused', resource: 'memory' }]);
});
