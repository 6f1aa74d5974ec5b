// The built program with only the packages that it runs on.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { projectDir } from '../setup/command.js';

const ONLY_FOR_BUILDING = ['node-gyp', 'node-addon-api'];
// They are the same for every little-endian machine.
const EBPF = ['runqueue', 'descent', 'egress'].map((name) => `build/Release/${name}.bpf.o`);
// Written by scripts/bundle.js.
const BUNDLED_PACKAGES = 'dist/bundled-packages.json';
const NOT_RUN =
  /^(node_modules|tests?|docs?|examples?|benchmarks?|musl_\w+|\..*|.*\.(d\.[cm]?ts|map|html|cc|hh?|S|asm|inc|def)|(?!licen[cs]e).*\.md)$/i;

/** @type {(root: string, from: string, name: string) => string | undefined} */
function resolve(root, from, name) {
  const path = join(from, 'node_modules', name);
  if (existsSync(join(root, path))) return path;
  return from === '' ? undefined : resolve(root, from.slice(0, Math.max(0, from.lastIndexOf('/node_modules/'))), name);
}

/** @type {(root: string, from: string, found: Set<string>) => Set<string>} */
function packagesFor(root, from, found) {
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(root, from, 'package.json'), 'utf8'));
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
    const path = ONLY_FOR_BUILDING.includes(name) ? undefined : resolve(root, from, name);
    if (path && !found.has(path)) packagesFor(root, path, found.add(path));
  }
  return found;
}

/**
 * All but the addons. `npmDir` holds the target's node_modules. Returns the directories of the packages that it took.
 * @type {(to: string, npmDir: string) => string[]}
 */
export function copyProgram(to, npmDir) {
  const missing = EBPF.find((path) => !existsSync(join(projectDir, path)));
  if (missing) throw new Error(`${missing} was not built; a package needs clang and libbpf-dev`);
  for (const path of ['package.json', 'dist/main.js', 'dist/bundle', ...EBPF])
    cpSync(join(projectDir, path), join(to, path), { recursive: true });
  const packages = [...packagesFor(npmDir, '', new Set())];
  for (const path of packages) {
    const from = join(npmDir, path);
    // Only at a package's top: deeper down, such a name may hold code.
    const isWanted = (/** @type {string} */ file) =>
      !NOT_RUN.test(basename(file)) || (file !== join(from, basename(file)) && !basename(file).includes('.'));
    cpSync(from, join(to, path), { recursive: true, filter: isWanted });
  }
  const inBundle = JSON.parse(readFileSync(join(projectDir, BUNDLED_PACKAGES), 'utf8'));
  return [
    ...packages.map((path) => join(npmDir, path)),
    ...inBundle.map((/** @type {string} */ path) => join(projectDir, path)),
  ];
}
