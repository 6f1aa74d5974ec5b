// In a guest, since it turns swap on. The node has 1024 MiB.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { isV2, makeContainer } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder, guestDisk } from '../rigs/disks.js';
import { cacheOf, dropCache, fill, heapOf, hold, LIMIT_FILE, MIB, scan, smallNode, writeData } from '../rigs/memory.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const disk = guestDisk('cotenant-blank-1');
assert.ok(disk, 'only a guest has this disk');
execFileSync('mkswap', [`/dev/${disk}`], { stdio: 'ignore' });
execFileSync('swapon', [`/dev/${disk}`]);
after(() => execFileSync('swapoff', [`/dev/${disk}`]));
cleanUpAfterEach();

const HEAP_MIB = 200;
const [SWAP_FILE, USUAL] = isV2 ? ['memory.swap.max', 'max'] : ['memory.swappiness', '60'];
const file = writeData(join(diskFolder(), 'data'), 600);

/** An idle heap, and a cache that keeps refilling. The node itself is not full, so only a limit on YARN can swap. */
async function yarnWithCache() {
  dropCache(file);
  const { node, pod, yarn } = smallNode(1024);
  for (const cgroup of [node, yarn]) cgroup.write(SWAP_FILE, USUAL);
  const [container] = await fill(yarn, [HEAP_MIB]);
  const reader = scan(makeContainer(yarn.path), [file]);
  await until('a full cache', () => cacheOf(yarn) > 590 * MIB, 300_000);
  const untilItReads = (mebibytes, fromBytes = reader.bytesRead()) =>
    until('more reads', () => reader.bytesRead() > fromBytes + mebibytes * MIB, 300_000);
  return { pod, yarn, guarded: isV2 ? yarn : container.cgroup, container, reader, untilItReads };
}

test('plain reclaim of YARN’s cache pushes a heap into swap', async () => {
  const { yarn, container, reader, untilItReads } = await yarnWithCache();
  yarn.write(LIMIT_FILE, 600 * MIB);
  await untilItReads(1200);
  await reader.stop();
  if (!isV2) yarn.write('memory.force_empty', 0);
  assert.ok(heapOf(container.cgroup) < 0.9 * HEAP_MIB * MIB);
});

test('the daemon takes the cache alone, and after a crash a restore lets YARN swap again', async () => {
  const { pod, yarn, guarded, container, untilItReads } = await yarnWithCache();
  const daemon = await startDaemon({ 'disk.protect': false });
  await hold(pod.container, 150, { perSecond: 50 }).held;
  await until(
    'the cache to be confined',
    () => cacheOf(yarn) < 450 * MIB && Number(yarn.read(LIMIT_FILE)) < 1024 * MIB,
  );
  await untilItReads(1200);
  assert.ok(heapOf(container.cgroup) >= HEAP_MIB * MIB);
  assert.equal(guarded.read(SWAP_FILE), '0');

  const late = makeContainer(yarn.path);
  await daemon.stop('SIGKILL');
  assert.equal((await cotenant(['restore', '--throttle-only', ...setArgs({ stateDir: STATE_DIR })])).status, 0);
  assert.deepEqual([guarded.read(SWAP_FILE), late.read(SWAP_FILE)], [USUAL, USUAL]);
});
