// From the last release's .deb to today's, while YARN is busy.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { packDeb } from '../../scripts/package/deb.js';
import { DEBIAN_ROOT } from '../../scripts/setup/debian.js';
import { releaseDir } from '../../scripts/setup/release.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { makeRoot, run } from '../rigs/packages/roots.js';
import { busyNode, cleanUpAfterEach, untilFloor, untilQuota } from '../rigs/scene.js';

cleanUpAfterEach();
const { ROOT, ENTER, inside } = makeRoot((dir) => {
  run('tar', '-xf', DEBIAN_ROOT, '-C', dir);
  run('sh', '-c', 'cp -a "$0"/libraries/usr "$0"/*.deb "$1"', releaseDir, dir);
});

test('the configuration, the journal and a hold are kept, and a removal restores what the release found', async () => {
  const { pod, yarn } = busyNode();
  yarn.weight = 3 * yarn.usualWeight;
  const found = yarn.weight;
  const start = (settings) =>
    startDaemon({ stateDir: '/var/lib/cotenant', ...settings }, { command: [...ENTER, 'cotenant'] });
  const journal = () => readFileSync(`${ROOT}/var/lib/cotenant/journal.json`, 'utf8');
  inside(`dpkg --force-depends --install /*.deb; echo 'mode: throttle' >/etc/cotenant/config.yaml`);
  const released = await start();
  inside('cotenant hold --cpu 25% --for 1h');
  await untilQuota(yarn, 0.5);

  const before = journal();
  inside(`dpkg --install /tmp/${basename(packDeb(`${ROOT}/tmp`, { compression: 'none' }))}`);
  assert.deepEqual([released.end, yarn.quotaCores, journal()], [null, 0.5, before]);
  inside('test -e /lib/systemd/system/cotenant.service; test -e /usr/share/licenses/cotenant/BUNDLED');
  // As the unit does in a restart.
  assert.equal(await released.stop('SIGUSR2'), 0);
  assert.notEqual(yarn.weight, found);

  const daemon = await start({ 'cpu.prevent': false });
  assert.equal((await daemon.status()).mode, 'throttle');
  await untilQuota(yarn, 0.5);
  spin(pod.container, 2);
  await untilFloor(yarn);
  inside('dpkg --remove cotenant');
  assert.deepEqual([yarn.quotaCores, yarn.weight], [Infinity, found]);
  inside('dpkg --purge cotenant; test ! -e /etc/cotenant');
});
