// The RPM, installed by real rpm into a root that has only glibc 2.17.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { write } from '../../scripts/package/files.js';
import { packRpm } from '../../scripts/package/rpm.js';
import { testPackageLife } from '../rigs/packages/package-life.js';
import { makeOldRoot, run } from '../rigs/packages/roots.js';

const root = makeOldRoot();
const DIR = `${root.ROOT}/tmp`;
const rpm = (...args) => run('rpm', '--root', root.ROOT, '--dbpath', '/var/lib/rpm', ...args);
const RPM = packRpm(DIR, { isCompressed: false });
const EARLIER = packRpm(DIR, { isCompressed: false, version: '0.0.1' });

/** Tells rpm's database what the root has. */
function installBase(glibc) {
  const spec = ['Name: base', `Version: ${glibc}`, 'Release: 1', 'Summary: base', 'License: none'];
  const provides = `Provides: /bin/sh, libc.so.6(GLIBC_${glibc})(64bit)`;
  write(DIR, { 'base.spec': [...spec, provides, '%description', '%files', ''].join('\n') });
  const macros = [`_topdir ${DIR}`, `_dbpath ${DIR}/database`].flatMap((macro) => ['--define', macro]);
  run('rpmbuild', '-bb', ...macros, `${DIR}/base.spec`);
  rpm('--upgrade', `${DIR}/RPMS/x86_64/base-${glibc}-1.x86_64.rpm`);
}

test('rpm refuses it beside an older glibc', () => {
  installBase('2.12');
  assert.throws(() => rpm('--install', RPM), /GLIBC_2\.17.* is needed by cotenant/);
  installBase('2.17');
});

test('rpm verifies it after an upgrade, and it offers none of its libraries to other packages', () => {
  rpm('--install', EARLIER);
  rpm('--upgrade', RPM);
  assert.equal(rpm('--verify', 'cotenant'), '');
  assert.doesNotMatch(rpm('--query', '--provides', 'cotenant'), /\.so/);
  assert.doesNotMatch(rpm('--query', 'cotenant'), /0\.0\.1/);
});

testPackageLife(root, {
  install: () => rpm('--upgrade', '--replacepkgs', RPM),
  installEarlier: () => rpm('--install', EARLIER),
  remove: () => rpm('--erase', 'cotenant'),
  savedConfig: '/etc/cotenant/config.yaml.rpmsave',
});
