import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packDeb } from '../../scripts/package/deb.js';
import { machineOf } from '../../scripts/package/elf.js';
import { filesIn } from '../../scripts/package/files.js';
import { packImage } from '../../scripts/package/image.js';
import { packRpm } from '../../scripts/package/rpm.js';
import { TARGETS } from '../../scripts/package/targets.js';
import { run } from '../rigs/packages/roots.js';
import { scratch } from '../unit/scratch.js';

const target = TARGETS.arm64;

test('the RPM and the .deb name the architecture and its glibc', (t) => {
  const dir = scratch(t);
  const rpm = packRpm(dir, { target, isCompressed: false });
  const fields = run(
    'rpm',
    '--dbpath',
    scratch(t),
    '--query',
    '--queryformat',
    '%{ARCH} [%{REQUIRES} ]',
    '--package',
    rpm,
  );
  assert.match(fields, /^aarch64 .*GLIBC_2\.28/);
  const deb = packDeb(dir, { target, compression: 'none' });
  assert.equal(
    run('dpkg-deb', '--field', deb, 'Architecture', 'Depends'),
    'Architecture: arm64\nDepends: libc6 (>= 2.28)\n',
  );
});

test('the image is for arm64 throughout, and runs on its own glibc', (t) => {
  const [dir, root] = [scratch(t), scratch(t)];
  const readJson = (name) => JSON.parse(run('cat', `${dir}/${name}`));
  run('tar', '-xf', packImage(dir, { target }), '-C', dir);
  const [{ Config, Layers }] = readJson('manifest.json');
  assert.equal(readJson(Config).architecture, 'arm64');
  run('tar', '-xf', `${dir}/${Layers[0]}`, '-C', root);
  const machines = new Set(filesIn(root).flatMap((path) => machineOf(`${root}/${path}`) ?? []));
  assert.deepEqual([...machines].sort(), ['aarch64', 'bpf']);
  assert.equal(run('qemu-aarch64', '-L', root, `${root}/usr/lib/cotenant/node`, '-p', 'process.arch'), 'arm64\n');
});
