// The built program with only the packages that it runs on.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { projectDir } from '../setup/command.js';

const ONLY_FOR_BUILDING = ['node-gyp', 'node-addon-api'];
const BUILT = ['system.node', 'netlink.node', 'bpf.node', 'runqueue.bpf.o', 'descent.bpf.o', 'egress.bpf.o'].map(
  (name) => `build/Release/${name}`,
);
const NOT_RUN =
  /^(node_modules|tests?|docs?|examples?|benchmarks?|musl_\w+|\..*|.*\.(d\.[cm]?ts|map|html)|(?!licen[cs]e).*\.md)$/i;

/** @type {(from: string, name: string) => string | undefined} */
function resolve(from, name) {
  const path = join(from, 'node_modules', name);
  if (existsSync(join(projectDir, path))) return path;
  return from === '' ? undefined : resolve(from.slice(0, Math.max(0, from.lastIndexOf('/node_modules/'))), name);
}

/** @type {(from: string, found: Set<string>) => Set<string>} */
function packagesFor(from, found) {
  const { dependencies, optionalDependencies } = JSON.parse(
    readFileSync(join(projectDir, from, 'package.json'), 'utf8'),
  );
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
    const path = ONLY_FOR_BUILDING.includes(name) ? undefined : resolve(from, name);
    if (path && !found.has(path)) packagesFor(path, found.add(path));
  }
  return found;
}

/** @param {string} to */
export function copyProgram(to) {
  const missing = BUILT.find((path) => !existsSync(join(projectDir, path)));
  if (missing) throw new Error(`${missing} was not built; a package needs clang and libbpf-dev`);
  for (const path of ['package.json', 'dist/main.js', 'dist/bundle', ...BUILT])
    cpSync(join(projectDir, path), join(to, path), { recursive: true });
  for (const path of packagesFor('', new Set())) {
    const from = join(projectDir, path);
    // Only at a package's top: deeper down, such a name may hold code.
    const isWanted = (/** @type {string} */ file) =>
      !NOT_RUN.test(basename(file)) || (file !== join(from, basename(file)) && !basename(file).includes('.'));
    cpSync(from, join(to, path), { recursive: true, filter: isWanted });
  }
}
