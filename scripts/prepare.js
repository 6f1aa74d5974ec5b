// npm runs this after an install in a clone, before it packs, and twice when it installs from a git URL.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, readdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';

const { env } = process;

/** @type {(dir: string, which: string) => void} */
function installPackages(dir, which) {
  const flags = ['--global=false', `--prefix=${resolve(dir)}`, which, '--ignore-scripts', '--no-audit', '--no-fund'];
  execFileSync('npm', ['ci', ...flags], { cwd: dir, stdio: ['ignore', 2, 2] });
}

// To install from a git URL, npm first runs an inner install in a temporary clone. That one need build nothing.
if (env._PACOTE_NO_PREPARE_) process.exit(0);

// For `install -g`, the inner install is global too. So it leaves out the development packages, and puts a link to this
// temporary clone in the package's place, over what the outer one is unpacking there.
const place = join(env.npm_config_global_prefix ?? '/', 'lib/node_modules/cotenant');
const isLinked =
  /git-clone\w+$/.test(process.cwd()) &&
  lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() &&
  realpathSync(place) === realpathSync('.');
if (isLinked) {
  unlinkSync(place);
  for (const file of ['package.json', 'package-lock.json']) cpSync(file, join(place, file));
}
if (!existsSync('node_modules/.bin/tsc')) installPackages('.', '--include=dev');
await import('./build.js');
if (isLinked) installPackages(place, '--omit=dev');

// The objects are the same for every kernel, so the tarball carries them, and its users need no clang.
rmSync('prebuilt', { recursive: true, force: true });
const objects = readdirSync('build/Release').filter((name) => name.endsWith('.bpf.o'));
for (const name of objects) cpSync(`build/Release/${name}`, `prebuilt/${name}`);
if (objects.length === 0 && ['pack', 'publish'].includes(env.npm_command ?? '')) {
  throw new Error('a tarball needs clang and libbpf-dev');
}
