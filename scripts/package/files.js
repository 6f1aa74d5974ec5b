// What laying out any package takes.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { projectDir } from '../setup/command.js';

/** @type {(path: string) => string} */
export const source = (path) => fs.readFileSync(join(projectDir, path), 'utf8');

/** @type {string} */
export const VERSION = JSON.parse(source('package.json')).version;

/** @type {(cwd: string, program: string, ...args: string[]) => string} */
export function output(cwd, program, ...args) {
  // The output of readelf is parsed, and Node's symbols take megabytes.
  const options = { cwd, env: { ...process.env, LC_ALL: 'C' }, maxBuffer: 2 ** 28 };
  return execFileSync(program, args, { ...options, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/**
 * A file of the project with each `@NAME@` replaced.
 * @type {(path: string, fields: Record<string, string>) => string}
 */
export const filled = (path, fields) =>
  source(path).replace(/@([A-Z]+)@/g, (_, name) => {
    if (fields[name] === undefined) throw new Error(`${path} has the unknown field ${name}`);
    return fields[name];
  });

/** @type {(root: string, files: Record<string, Buffer | string>, mode?: number) => void} */
export function write(root, files, mode = 0o644) {
  for (const [path, contents] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), contents);
    fs.chmodSync(join(root, path), mode);
  }
}

/**
 * The regular files at any depth, from `dir`.
 * @param {string} dir
 */
export const filesIn = (dir) =>
  output(dir, 'find', '.', '-type', 'f', '-printf', '%P\\n').split('\n').filter(Boolean).sort();

/**
 * As sha256sum and md5sum print them.
 * @type {(algorithm: string, dir: string, paths: string[]) => string}
 */
export function checksums(algorithm, dir, paths) {
  const sum = (/** @type {Buffer} */ bytes) => createHash(algorithm).update(bytes).digest('hex');
  return paths.map((path) => `${sum(fs.readFileSync(join(dir, path)))}  ${path}\n`).join('');
}

/** @type {<T>(use: (dir: string) => T) => T} */
export function withTemporaryDir(use) {
  const dir = fs.mkdtempSync(join(tmpdir(), 'cotenant-package-'));
  try {
    return use(dir);
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}
