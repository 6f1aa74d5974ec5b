// Where downloads are kept between runs.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

const PARTIAL = '.partial-';
const ABANDONED_AFTER_MS = 24 * 3600 * 1000;

/** COTENANT_CACHE carries the location past sudo, which changes HOME. */
export const cacheDir =
  process.env.COTENANT_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cotenant');

/**
 * A short digest of files, for naming what is made from them.
 * @param {string[]} files
 */
export function digest(...files) {
  const contents = Buffer.concat(files.map((file) => readFileSync(file)));
  return createHash('sha256').update(contents).digest('hex').slice(0, 12);
}

/**
 * The same for a value.
 * @param {unknown} value
 */
export const digestOf = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12);

/** @param {string} parent */
function removeAbandoned(parent) {
  for (const name of readdirSync(parent).filter((entry) => entry.startsWith(PARTIAL))) {
    const path = join(parent, name);
    if (Date.now() - statSync(path).mtimeMs > ABANDONED_AFTER_MS) rmSync(path, { recursive: true, force: true });
  }
}

/**
 * Makes `dir` unless it exists. It appears only when complete, so interrupted work is redone.
 * @param {string} dir
 * @param {(partial: string) => Promise<void>} fill
 */
export async function cached(dir, fill) {
  if (existsSync(dir)) return;
  mkdirSync(dirname(dir), { recursive: true });
  removeAbandoned(dirname(dir));
  const partial = mkdtempSync(join(dirname(dir), PARTIAL));
  try {
    await fill(partial);
    renameSync(partial, dir);
  } catch (error) {
    // Another run may have finished first.
    if (!existsSync(dir)) throw error;
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}
