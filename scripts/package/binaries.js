// The native files of the portable build: Node, its libraries, and the addons, compiled against the old glibc.
import { chmodSync, copyFileSync, cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { cached, digest } from '../setup/cache.js';
import { projectDir, run, say } from '../setup/command.js';
import { downloadsFor } from './downloads.js';
import { dynamicOf, isGlibc } from './elf.js';
import { filesIn, output } from './files.js';
import { bundledName, COMPAT, relocate } from './relocate.js';
import { LIBRARIES } from './targets.js';

/** @typedef {import('./targets.js').Target} Target */

const ADDONS = ['system', 'netlink', 'bpf'].map((name) => `build/Release/${name}.node`);
const RECIPE = ['binaries.js', 'relocate.js', 'glibc-compat.c', 'libbpf-stderr.c'].map(
  (name) => `scripts/package/${name}`,
);
// As Debian and Red Hat build their own packages.
const HARDENING = '-fstack-protector-strong -D_FORTIFY_SOURCE=2';
const LINKING = '-Wl,-z,relro,-z,now';

/**
 * Holds what goes in the program's directory. Its name changes with the sources.
 * @param {Target} target
 */
export function binariesDir(target) {
  const native = filesIn(join(projectDir, 'native')).filter((name) => !name.startsWith('bpf/'));
  const inputs = ['binding.gyp', 'package-lock.json', ...RECIPE, ...native.map((name) => `native/${name}`)];
  return join(downloadsFor(target).dir, `binaries-${digest(...inputs.map((path) => join(projectDir, path)))}`);
}

/** @type {(dir: string, target: Target) => Promise<void>} */
async function compile(dir, target) {
  const { tool, runtime, debian } = downloadsFor(target);
  const multiarch = `${target.machine}-linux-gnu`;
  const headers = [
    join(debian('libbpf-dev'), 'usr/include'),
    ...['usr/include', `usr/include/${multiarch}`].map((path) => join(debian('linux-libc-dev'), path)),
  ].flatMap((path) => ['-isystem', path]);
  const compat = join(dir, LIBRARIES, COMPAT);
  const flags = [...`-fPIC -O2 -Wall -Wextra -Werror ${HARDENING}`.split(' '), ...headers];
  const gcc = (/** @type {string[]} */ ...args) =>
    output(join(projectDir, 'scripts/package'), tool('gcc'), ...flags, ...args);
  gcc('-shared', LINKING, `-Wl,-soname,${COMPAT}`, 'glibc-compat.c', '-o', compat);

  // node-gyp builds beside binding.gyp, and the checkout's own build must stay.
  const work = join(dir, 'work');
  for (const path of ['binding.gyp', 'native']) cpSync(join(projectDir, path), join(work, path), { recursive: true });
  symlinkSync(join(projectDir, 'node_modules'), join(work, 'node_modules'));
  gcc('-c', 'libbpf-stderr.c', '-o', join(work, 'stderr.o'));
  const libbpf = [
    join(work, 'stderr.o'),
    join(debian('libbpf-dev'), 'usr/lib', multiarch, 'libbpf.a'),
    join(debian('libelf1'), 'usr/lib', multiarch, 'libelf.so.1'),
    join(runtime, 'lib/libz.so.1'),
    compat,
    '-Wl,--exclude-libs,ALL,--wrap=stderr',
  ];
  const gyp = [process.execPath, createRequire(import.meta.url).resolve('node-gyp/bin/node-gyp.js'), 'rebuild'];
  const options = ['--loglevel=error', '--jobs=max', `--directory=${work}`, `--arch=${target.node}`];
  const env = {
    npm_config_nodedir: runtime,
    CC: tool('gcc'),
    CXX: tool('g++'),
    CXXFLAGS: `${HARDENING} ${headers.join(' ')}`,
    LDFLAGS: LINKING,
    MAKEFLAGS: '--silent',
  };
  if ((await run([...gyp, ...options, '--', '-Dwith_libbpf=1', `-Dlibbpf=${libbpf.join(' ')}`], { env })) !== 0) {
    throw new Error(`the addons did not compile for ${target.node} and glibc ${target.glibc}`);
  }
  for (const path of ADDONS) cpSync(join(work, path), join(dir, path));
  rmSync(work, { recursive: true });
}

/**
 * Copies Node, and every library that it or an addon needs. Returns the paths of all the ELF files.
 * @type {(dir: string, target: Target) => string[]}
 */
function gather(dir, target) {
  const { runtime, debian } = downloadsFor(target);
  const libelfDir = join(debian('libelf1'), `usr/lib/${target.machine}-linux-gnu`);
  copyFileSync(join(runtime, 'bin/node'), join(dir, 'node'));
  const paths = new Set(['node', join(LIBRARIES, COMPAT), ...ADDONS].map((path) => join(dir, path)));
  // The set grows as it is walked.
  for (const path of paths) {
    for (const name of dynamicOf(path).libraries.filter((one) => !isGlibc(one))) {
      const to = join(dir, LIBRARIES, bundledName(name));
      if (!paths.has(to)) copyFileSync(join(name.startsWith('libelf') ? libelfDir : join(runtime, 'lib'), name), to);
      paths.add(to);
    }
  }
  return [...paths];
}

/** @param {Target} target */
export function buildBinaries(target) {
  return cached(binariesDir(target), async (dir) => {
    say(`Building the addons for ${target.node} and glibc ${target.glibc}`);
    mkdirSync(join(dir, LIBRARIES));
    await compile(dir, target);
    for (const path of gather(dir, target)) {
      chmodSync(path, 0o755);
      // First, since strip can break what patchelf has rearranged.
      output(dir, downloadsFor(target).tool('strip'), '--strip-unneeded', path);
      relocate(path, join(dir, LIBRARIES), target);
    }
  });
}
