// Temporary folders, and stand-ins for the files of /proc and /sys.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));

/** A folder that lasts as long as the test, holding `files`: a text by path. */
export function scratch(t, files = {}) {
  const dir = fs.mkdtempSync(join(tmpdir(), 'cotenant-unit-'));
  t.after(() => fs.rmSync(dir, { recursive: true, force: true }));
  for (const [path, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
    fs.writeFileSync(join(dir, path), text);
  }
  return dir;
}

/** Copies parts of the project into `dir`, and lends it the packages. */
export function copyProject(dir, parts) {
  for (const part of parts) fs.cpSync(join(PROJECT, part), join(dir, part), { recursive: true });
  fs.symlinkSync(join(PROJECT, 'node_modules'), join(dir, 'node_modules'));
  return dir;
}

/** Replaces a function of node:fs until the test ends. `replacement` gets the real one first. */
export function replaceFs(t, name, replacement) {
  const real = fs[name];
  const install = (implementation) => {
    fs[name] = implementation;
    syncBuiltinESMExports();
  };
  install((...args) => replacement(real, ...args));
  t.after(() => install(real));
}

export function pretendFiles(t, files) {
  replaceFs(t, 'readFileSync', (real, path, ...rest) => files[path] ?? real(path, ...rest));
}

/** Returns a function that puts a text in one file, and gives its path. */
export function rewritable(t, name = 'file') {
  const path = join(scratch(t), name);
  return (text) => {
    fs.writeFileSync(path, text);
    return path;
  };
}
