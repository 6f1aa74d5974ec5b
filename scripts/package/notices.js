// The list of what is bundled, and the texts of the licences.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { downloadsFor } from './downloads.js';
import { filesIn, source, write } from './files.js';
import { bundledName } from './relocate.js';
import { LIBRARIES } from './targets.js';

/** @typedef {import('./targets.js').Target} Target */
/** @typedef {{ name: string, version: string, license: string, from: string, texts: Record<string, string> }} Part */

export const LICENSES = 'usr/share/licenses/cotenant';
/** @type {(...path: string[]) => string} */
const read = (...path) => readFileSync(join(...path), 'utf8');
/** @type {(dir: string) => Record<string, string>} */
const textsIn = (dir) => Object.fromEntries(filesIn(dir).map((path) => [path, read(dir, path)]));

/**
 * @param {string} prefix
 * @returns {{ name: string, version: string, license: string, files: string[], extracted_package_dir: string }[]}
 */
export const condaPackages = (prefix) =>
  readdirSync(join(prefix, 'conda-meta'))
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(read(prefix, 'conda-meta', name)));

/** @type {(programDir: string, target: Target) => Part[]} */
export function runtimeParts(programDir, target) {
  const { runtime, licenses } = downloadsFor(target);
  const bundled = readdirSync(join(programDir, LIBRARIES));
  const parts = condaPackages(runtime)
    .filter(({ files }) => files.some((path) => bundled.includes(bundledName(basename(path)))))
    .map(({ name, version, license }) => ({ name, version, license, from: 'conda-forge' }));
  if (target.nodeFromNpm) {
    const { name, version } = target.nodeFromNpm;
    parts.push({ name: 'nodejs', version, license: 'MIT', from: `npm, as ${name}` });
  }
  return parts.map((part) => ({ ...part, texts: textsIn(join(licenses, part.name)) }));
}

/**
 * Debian's files state a licence in prose, so the caller names it.
 * @type {(name: string, license: string, target: Target) => Part}
 */
export function debianPart(name, license, target) {
  const dir = downloadsFor(target).debian(name);
  const version = /^Version: (.*)$/m.exec(read(dir, 'DEBIAN/control'))?.[1] ?? '';
  return {
    name,
    version,
    license,
    from: 'Debian',
    texts: { copyright: read(dir, 'usr/share/doc', name, 'copyright') },
  };
}

/** @type {(dir: string) => Part} */
export function npmPart(dir) {
  const { name, version, license } = JSON.parse(read(dir, 'package.json'));
  const named = (/** @type {RegExp} */ pattern) => readdirSync(dir).filter((file) => pattern.test(file));
  const own = named(/^(licen[cs]e|notice)/i);
  // Some have their licence only at the end of the README.
  const files = own.length > 0 ? own : named(/^readme/i);
  return { name, version, license, from: 'npm', texts: Object.fromEntries(files.map((one) => [one, read(dir, one)])) };
}

/** @type {(root: string, parts: Part[]) => void} */
export function writeNotices(root, parts) {
  const unnamed = parts.find(({ license }) => typeof license !== 'string');
  if (unnamed) throw new Error(`${unnamed.name} states no licence, so it cannot be bundled`);
  const rows = parts.map(({ name, version, license, from }) => [name, version, license, from].join('\t')).sort();
  const texts = Object.fromEntries(
    parts.flatMap(({ name, texts }) => Object.entries(texts).map(([file, text]) => [`${name}/${file}`, text])),
  );
  // Debian's and GCC's notices only point to these.
  for (const name of ['GPL-2', 'GPL-3', 'LGPL-2.1', 'LGPL-3']) texts[name] = read('/usr/share/common-licenses', name);
  const list = ['NAME\tVERSION\tLICENCE\tFROM', ...new Set(rows), ''].join('\n');
  write(join(root, LICENSES), { ...texts, LICENSE: source('LICENSE'), BUNDLED: list });
}
