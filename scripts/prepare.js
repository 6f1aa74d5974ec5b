// npm runs this after an install in a clone, before it packs, and when it installs from a git URL.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, readdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const OBJECT = 'build/Release/runqueue.bpf.o';
const { env } = process;

/** @type {(dir: string, which: string) => void} */
function installPackages(dir, which) {
  const flags = ['--global=false', `--prefix=${resolve(dir)}`, which, '--ignore-scripts', '--no-audit', '--no-fund'];
  execFileSync('npm', ['ci', ...flags], { cwd: dir, stdio: ['ignore', 2, 2] });
}

/** The outer install may still be unpacking into this clone, through a link. */
async function untilQuiet() {
  const count = () => (existsSync('node_modules') ? readdirSync('node_modules', { recursive: true }).length : 0);
  for (let before = -1; before !== count(); await sleep(2000)) before = count();
}

// For `install -g` from git, npm's inner install is global too, and so leaves out the development packages.
if (!existsSync('node_modules/.bin/tsc')) {
  await untilQuiet();
  installPackages('.', '--include=dev');
}
await import('./build.js');

// The object is the same for every kernel, so the tarball carries it, and its users need no clang.
rmSync('prebuilt', { recursive: true, force: true });
if (existsSync(OBJECT)) cpSync(OBJECT, 'prebuilt/runqueue.bpf.o');
else if (['pack', 'publish'].includes(env.npm_command ?? '')) throw new Error('a tarball needs clang and libbpf-dev');

// That inner install also leaves a link to this temporary clone where the package is to go, in place of the packages
// that the outer one had put there.
if (
  env.npm_config_global === 'true' &&
  env.npm_config_global_prefix &&
  /git-clone\w+$/.test(process.cwd()) &&
  !env._PACOTE_NO_PREPARE_
) {
  const place = join(env.npm_config_global_prefix, 'lib/node_modules/cotenant');
  if (lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(place) === realpathSync('.')) {
    unlinkSync(place);
    for (const file of ['package.json', 'package-lock.json']) cpSync(file, join(place, file));
    installPackages(place, '--omit=dev');
  }
}
