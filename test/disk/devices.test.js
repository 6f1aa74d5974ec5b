// Real volumes, arrays and multipath NVMe. A pod and YARN on each count as being on one disk, which gets one cap.
import '../rigs/guest/whole-guest.js';
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import { guestDisk } from '../rigs/disks.js';
import { idOf, makeStripe, mountNew, run, slowDisk } from '../rigs/guest/guest-disks.js';
import { until } from '../rigs/wait.js';

const { Cgroup, isV2, makeContainer, makePod } = await import('../rigs/cgroups.js');
const { startDaemon } = await import('../rigs/daemon.js');
const { BULK, capsOf, dataFile, useDisk } = await import('../rigs/loads/disk-loads.js');
const { cleanUpAfterEach } = await import('../rigs/scene.js');

cleanUpAfterEach();
const SLOW = await slowDisk();
const SLOW_MS = 180_000;

/** `entry` is the device through which YARN reaches the disk, and `others` those that must get no cap. */
async function assertCapped({ name, podFolder, yarnFolder = podFolder, entry, others = [] }) {
  const container = makeContainer();
  const [podFile, yarnFile] = [dataFile(podFolder, 'pod', 8), dataFile(yarnFolder, 'yarn', 8)];
  useDisk(makePod('', 'burstable').container, podFile);
  useDisk(container, yarnFile, BULK);
  const daemon = await startDaemon({
    'cpu.floor': '100%',
    'cpu.sensor': 'schedstat',
    'disk.floor': '1Mi',
    'disk.prevent': false,
  });
  const capped = isV2 ? new Cgroup('/hadoop-yarn') : container;
  const hasHelped = () => daemon.events('limit_changed').some(({ reason }) => reason === 'harm');
  await until(`a cap on ${entry} that helps`, () => hasHelped() && capsOf(capped, idOf(entry)).rbps, SLOW_MS);
  for (const other of others) assert.deepEqual(capsOf(capped, idOf(other)), {});
  assert.deepEqual([...new Set(daemon.events('pressure_started').flatMap(({ device }) => device ?? []))], [name]);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual(capsOf(capped, idOf(entry)), {});
}

test('two logical volumes on one drive', async () => {
  const SECTORS = 200_000;
  run('modprobe', 'dm-mod');
  for (const at of [0, 1])
    run('dmsetup', 'create', '--noudevsync', `lv${at}`, '--table', `0 ${SECTORS} linear /dev/${SLOW} ${at * SECTORS}`);
  const [podFolder, yarnFolder] = ['/dev/dm-0', '/dev/dm-1'].map(mountNew);
  await assertCapped({ name: SLOW, podFolder, yarnFolder, entry: 'dm-1', others: ['dm-0', SLOW] });
});

test('an md array', async () => {
  const members = ['cotenant-blank-0', 'cotenant-blank-1'].map(guestDisk);
  makeStripe('md0', members);
  await assertCapped({ name: 'md0', podFolder: mountNew('/dev/md0'), entry: 'md0', others: members });
});

test('a multipath NVMe drive', async () => {
  run('modprobe', 'nvme');
  const paths = () => readdirSync('/sys/block').filter((name) => /^nvme\d+c\d+n1$/.test(name));
  const name = await until('both paths', () => paths().length === 2 && paths()[0].replace(/c\d+/, ''));
  await until('its device', () => existsSync(`/dev/${name}`));
  await assertCapped({ name, podFolder: mountNew(`/dev/${name}`), entry: name });
});
