// The tarball, in a root that has only glibc 2.17.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { packTarball } from '../../scripts/package/tarball.js';
import { testPackageLife } from '../rigs/packages/package-life.js';
import { makeOldRoot, run } from '../rigs/packages/roots.js';

const OBSOLETE = 'usr/lib/cotenant/obsolete';
const root = makeOldRoot();
const { ROOT, inside } = root;
const TARBALL = packTarball(`${ROOT}/tmp`);
const DIR = `/tmp/${basename(TARBALL, '.tar.gz')}`;
// As an ordinary user with a strict umask leaves it.
run('tar', '-xf', TARBALL, '-C', `${ROOT}/tmp`);
inside(`chown -R 1000 ${DIR}; chmod -R go= ${DIR}`);
const install = () => inside(`umask 077; ${DIR}/install`);

testPackageLife(root, {
  install,
  installEarlier: install,
  remove: () => inside('/usr/lib/cotenant/uninstall'),
  savedConfig: '/etc/cotenant/config.yaml',
});

test('the library that Kerberos is called through works, and so do TLS and time zones', () => {
  install();
  const script = `console.log(
    require("koffi").load("libc.so.6").func("int abs(int)")(-7),
    tls.createSecureContext() instanceof tls.SecureContext,
    new Date(0).toLocaleTimeString("de", { timeZone: "Asia/Tokyo" }))`;
  assert.equal(inside(`cd /usr/lib/cotenant; ./node -e '${script}'`), '7 true 09:00:00\n');
});

test('an upgrade drops the files that the new version lacks', () => {
  install();
  inside(`touch /${OBSOLETE}`);
  install();
  assert.equal(inside("find /usr -name obsolete -o -name '*.old'"), '');
});

test('a purge deletes the configuration and the state, and no other file of the operator’s', () => {
  install();
  inside('mkdir -p /var/lib/cotenant/traces; touch /etc/cotenant/kubeconfig');
  assert.throws(() => inside('/usr/lib/cotenant/uninstall --prune'), /Usage: uninstall/);
  inside('/usr/lib/cotenant/uninstall --purge');
  assert.deepEqual([inside('ls /etc/cotenant'), existsSync(`${ROOT}/var/lib/cotenant`)], ['kubeconfig\n', false]);
});

test('an installation that cannot succeed says why, and leaves the earlier one whole', () => {
  install();
  inside(`touch /${OBSOLETE}`);
  const page = `${DIR}/root/usr/share/doc/cotenant/install.md`;
  const usedKib = Number(run('df', '--output=used', ROOT).split('\n')[1]);
  const obstacles = [
    [`mv ${page} /tmp/page; echo >${page}`, `mv /tmp/page ${page}`, /damaged or missing/],
    ['mv /lib64/libm.so.6 /tmp', 'mv /tmp/libm.so.6 /lib64', /needs glibc 2\.17/],
    ['mv /usr/lib/cotenant/uninstall /tmp', 'mv /tmp/uninstall /usr/lib/cotenant', /belongs to a package/],
    [`mount -o remount,size=${usedKib + 9000}k /`, 'mount -o remount,size=2g /', /No space/],
  ];
  for (const [make, undo, reason] of obstacles) {
    inside(make);
    assert.throws(install, reason);
    inside(undo);
    assert.equal(inside(`test -e /${OBSOLETE}; find /usr -name '*.new'; cotenant config >/dev/null`), '');
  }
  assert.throws(() => inside(`${DIR}/install --prefix /opt`), /takes no arguments/);
});
