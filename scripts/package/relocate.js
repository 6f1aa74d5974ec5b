// Makes a prebuilt ELF file load from the tree, with the tree's libraries and an old glibc.
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import { dynamicOf, isNewerThan, symbolsOf, versionsNeeded } from './elf.js';
import { output } from './files.js';

/** Built from glibc-compat.c. */
export const COMPAT = 'libcotenant-compat.so.1';

/**
 * The host's Kerberos library needs the host's OpenSSL, and would be given ours if the two had one name.
 * @param {string} name
 */
export const bundledName = (name) => name.replace(/^lib(crypto|ssl)\./, 'libcotenant-$1.');

/**
 * The loader refuses a file that lists a version which glibc lacks, even when no symbol uses it, and patchelf leaves the
 * list alone. So such an entry becomes a copy of an older one.
 * @type {(path: string, glibc: string) => void}
 */
function dropNewerVersions(path, glibc) {
  const [bytes, needs] = [readFileSync(path), versionsNeeded(path)];
  for (const { library, version, offset } of needs.filter((need) => isNewerThan(need.version, glibc))) {
    const older = needs.find((need) => need.library === library && !isNewerThan(need.version, glibc));
    if (!older) throw new Error(`${path} needs ${version} of ${library}`);
    // vna_hash and vna_name of an Elf64_Vernaux.
    for (const field of [0, 8]) bytes.copy(bytes, offset + field, older.offset + field, older.offset + field + 4);
  }
  writeFileSync(path, bytes);
}

/** @type {(path: string, libraryDir: string, target: import('./targets.js').Target) => void} */
export function relocate(path, libraryDir, { glibc, pageBytes }) {
  // One change at a time, since patchelf 0.14 mixes up some that are made together.
  const patch = (/** @type {string[]} */ ...args) =>
    output('/', 'patchelf', '--page-size', `${pageBytes}`, ...args, path);
  const newer = symbolsOf(path).filter(({ isDefined, version }) => !isDefined && isNewerThan(version, glibc));
  if (newer.length > 0) {
    patch(...newer.flatMap(({ name }) => ['--clear-symbol-version', name]));
    dropNewerVersions(path, glibc);
    patch('--add-needed', COMPAT);
  }
  for (const name of dynamicOf(path).libraries) {
    if (bundledName(name) !== name) patch('--replace-needed', name, bundledName(name));
  }
  if (basename(path).startsWith('libcotenant-')) patch('--set-soname', basename(path));
  // An RPATH, unlike a RUNPATH, comes before the LD_LIBRARY_PATH that Hadoop's users often set.
  patch('--force-rpath', '--set-rpath', `$ORIGIN/${relative(dirname(path), libraryDir)}`.replace(/\/$/, ''));
}
