// The portable build's files, and the check that keeps them portable.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { downloadsFor } from '../../scripts/package/downloads.js';
import { portabilityFaults } from '../../scripts/package/elf.js';
import { LIB, TARGETS } from '../../scripts/package/targets.js';
import { layOutTree } from '../../scripts/package/tree.js';
import { cacheDir } from '../../scripts/setup/cache.js';
import { run } from '../rigs/packages/roots.js';
import { scratch } from '../unit/scratch.js';

const TREE = mkdtempSync(join(tmpdir(), 'tree-'));
layOutTree(TREE, TARGETS.x64);

test('the check names each thing that ties a file to a newer or fuller host', (t) => {
  const dir = scratch(t, {
    'a.c': '#include <unistd.h>\nint absent(void);\nint f(char *to) { return getentropy(to, 1) + absent(); }',
  });
  const options = ['-shared', '-fPIC', '-Wl,--no-as-needed,-rpath,/opt/lib', '-lbpf'];
  run('cc', join(dir, 'a.c'), '-o', join(dir, 'a.node'), ...options);
  const faultsFor = (target) => portabilityFaults(dir, target, join(downloadsFor(TARGETS.x64).sysroot, 'lib64'));
  const always = ['a.node looks for libraries in /opt/lib', 'a.node needs libbpf.so.1'];
  const symbol = 'a.node needs the symbol absent';
  assert.deepEqual(faultsFor(TARGETS.x64), [...always, 'a.node needs GLIBC_2.25 of libc.so.6', symbol]);
  assert.deepEqual(faultsFor(TARGETS.arm64), [
    'a.node is for x86_64',
    'a.node is not aligned for pages of 65536 bytes',
    ...always,
    symbol,
  ]);
});

test('no file names the cache of the machine that built it', () => {
  const { stdout, status } = spawnSync('grep', ['-rlF', cacheDir, TREE], { encoding: 'utf8' });
  assert.deepEqual([stdout, status], ['', 1]);
});

test('the host’s Kerberos library loads, and is not given the bundled OpenSSL', () => {
  const script = `const koffi = require('koffi');
    const held = ['libgssapi_krb5.so.2', 'libcrypto.so.3'].map((name) => koffi.load(name, { deep: true }));
    fs.readFileSync('/proc/self/maps', 'utf8')`;
  const maps = run('env', '-C', join(TREE, LIB), './node', '-p', script);
  assert.match(maps, / (\/usr)?\/lib\S*\/libcrypto\.so\.3$/m);
  assert.match(maps, /libcotenant-crypto/);
});

test('all that is bundled is listed, with the text of its licence', () => {
  const dir = join(TREE, 'usr/share/licenses/cotenant');
  const rows = readFileSync(join(dir, 'BUNDLED'), 'utf8').trim().split('\n').slice(1);
  const names = rows.map((row) => /^(\S+)\t\d\S*\t[^\t]+\t[^\t]+$/.exec(row)[1]);
  const native = ['nodejs', 'openssl', 'icu', 'libuv', 'libzlib', 'libstdcxx', 'libgcc', 'libbpf-dev', 'libelf1'];
  const npm = readdirSync(join(TREE, LIB, 'node_modules')).filter((name) => !name.startsWith('@'));
  const expected = [...native, ...npm, 'yaml', 'node-addon-api'];
  assert.deepEqual(
    expected.filter((name) => !names.includes(name) || !existsSync(join(dir, name))),
    [],
  );
});
