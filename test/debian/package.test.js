// The .deb, in a stock Debian 12.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { packDeb } from '../../scripts/package/deb.js';
import { DEBIAN_ROOT } from '../../scripts/setup/debian.js';
import { assertProtects } from '../rigs/packages/main-job.js';
import { ACTING, makeRoot, run } from '../rigs/packages/roots.js';
import { cleanUpAfterEach } from '../rigs/scene.js';

cleanUpAfterEach();
const { ROOT, ENTER, inside } = makeRoot((dir) => run('tar', '-xf', DEBIAN_ROOT, '-C', dir));
const DEB = packDeb(ROOT, { compression: 'none' });
const install = () => inside(`dpkg --install /${basename(DEB)}`);

test('it installs with no compiler and no Node, in the mode observe, with a manual for every command', () => {
  assert.equal(inside('for one in cc c++ clang make python3 node; do command -v $one || true; done'), '');
  install();
  assert.match(inside('cotenant config'), /^mode: observe$/m);
  inside('test -e /etc/systemd/system/multi-user.target.wants/cotenant.service');
  const page = spawnSync('man', ['--warnings', '-l', `${ROOT}/usr/share/man/man8/cotenant.8.gz`], { encoding: 'utf8' });
  assert.equal(page.stderr, '');
  const words = inside('cotenant --help').match(/(?<=^ {2})\w+|(?<=\[)--[\w-]+/gm);
  assert.deepEqual(
    words.filter((word) => !page.stdout.includes(word)),
    [],
  );
  // Its examples are valid too.
  const examples = inside(`sed -E 's/^#([a-z]|  )/\\1/' /etc/cotenant/config.yaml | grep -v confDir >/tmp/all.yaml
    cotenant config --config /tmp/all.yaml`);
  assert.match(examples, /Europe\/Berlin/);
});

for (const isCrashed of [false, true]) {
  test(`it protects a pod, and its removal restores the node ${isCrashed ? 'after a crash' : 'under a running daemon'}`, async () => {
    install();
    const { daemon, yarn } = await assertProtects([...ENTER, 'cotenant'], ACTING);
    if (isCrashed) await daemon.stop('SIGKILL');
    inside('dpkg --remove cotenant');
    assert.deepEqual([yarn.quotaCores, existsSync(`${ROOT}/usr/lib/cotenant`)], [Infinity, false]);
    assert.match(readFileSync(`${ROOT}/etc/cotenant/config.yaml`, 'utf8'), /^mode: observe/m);
    inside('dpkg --purge cotenant');
    assert.deepEqual(
      ['/etc/cotenant', ACTING.stateDir].filter((path) => existsSync(ROOT + path)),
      [],
    );
  });
}
