// The portable build, as it lies on a node. Every package is made from it.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { projectDir } from '../setup/command.js';
import { binariesDir } from './binaries.js';
import { completions } from './completions.js';
import { downloadsFor } from './downloads.js';
import { portabilityFaults } from './elf.js';
import { filesIn, output, source, write } from './files.js';
import { debianPart, LICENSES, npmPart, runtimeParts, writeNotices } from './notices.js';
import { copyProgram } from './program.js';
import { relocate } from './relocate.js';
import { LIB, LIBRARIES } from './targets.js';

/** @typedef {import('./targets.js').Target} Target */
/** @typedef {{ target?: Target, version?: string }} PackOptions */

export const [DOC, UNIT] = ['usr/share/doc/cotenant', 'usr/lib/systemd/system/cotenant.service'];
const SHARE = 'usr/share/cotenant';
const OWN_DIRS = [LIB, DOC, SHARE, LICENSES];

/** @type {(from: string, to: string, names: RegExp) => Record<string, Buffer>} */
function copies(from, to, names) {
  const dir = join(projectDir, from);
  const wanted = filesIn(dir).filter((name) => names.test(name));
  return Object.fromEntries(wanted.map((name) => [`${to}/${name}`, readFileSync(join(dir, name))]));
}

/** @type {(root: string, target: Target) => import('./notices.js').Part[]} */
function layOutProgram(root, target) {
  const [dir, binaries] = [join(root, LIB), binariesDir(target)];
  if (!existsSync(binaries)) throw new Error(`the addons are not built for ${target.node}. Run: npm run tarball`);
  cpSync(binaries, dir, { recursive: true });
  const packages = copyProgram(dir, downloadsFor(target).npm);
  for (const path of filesIn(dir).filter((name) => /^node_modules\/.*\.node$/.test(name))) {
    relocate(join(dir, path), join(dir, LIBRARIES), target);
  }
  return [
    ...runtimeParts(dir, target),
    debianPart('libbpf-dev', 'LGPL-2.1-only OR BSD-2-Clause', target),
    debianPart('libelf1', 'LGPL-3.0-or-later OR GPL-2.0-or-later', target),
    // Its headers are compiled into the addons.
    ...[...packages, join(projectDir, 'node_modules/node-addon-api')].map(npmPart),
  ];
}

/**
 * Returns what is bundled. `setUpPortable` and the build must have run.
 * @type {(root: string, target: Target) => import('./notices.js').Part[]}
 */
export function layOutTree(root, target) {
  const parts = layOutProgram(root, target);
  writeNotices(root, parts);
  write(root, {
    'usr/bin/cotenant': source('deploy/package/launcher'),
    [`${LIB}/setup`]: source('deploy/package/setup'),
    'etc/cotenant/config.yaml': source('deploy/package/config.yaml'),
    [UNIT]: source('deploy/systemd/cotenant.service'),
    'usr/share/man/man8/cotenant.8.gz': gzipSync(source('deploy/package/cotenant.8'), { level: 9 }),
    ...completions(output(projectDir, process.execPath, 'dist/main.js', '--help')),
    ...copies('deploy/systemd', SHARE, /\.conf$/),
    ...copies('deploy', SHARE, /^[^/]*\.schema\.json$/),
    ...copies('docs', DOC, /./),
  });
  output(root, 'find', '.', '-type', 'd', '-empty', '-delete');
  output(root, 'chmod', '-R', 'a-x,u=rwX,go=rX', '.');
  output(root, 'chmod', '755', 'usr/bin/cotenant', ...['node', 'setup'].map((name) => `${LIB}/${name}`));

  const faults = portabilityFaults(root, target, join(downloadsFor(target).sysroot, 'lib64'));
  if (faults.length > 0) throw new Error(`it would not run on glibc ${target.glibc} alone:\n${faults.join('\n')}`);
  return parts;
}

/**
 * What an upgrade replaces and a removal deletes: the package's own directories, and its files in shared ones.
 * @param {string} root
 */
export function ownedPaths(root) {
  const isShared = (/** @type {string} */ path) => !['etc', ...OWN_DIRS].some((dir) => path.startsWith(`${dir}/`));
  return [...OWN_DIRS, ...filesIn(root).filter(isShared)].map((path) => `/${path}`);
}
