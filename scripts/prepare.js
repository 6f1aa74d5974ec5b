// npm runs this after an install in a clone, before it packs, and when it installs from a git URL.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const OBJECT = 'build/Release/runqueue.bpf.o';
const { env } = process;

// For `install -g` from git, npm's inner install is global too, and so leaves out the development packages.
if (!existsSync('node_modules/.bin/tsc')) {
  const flags = ['--global=false', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  execFileSync('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
}
await import('./build.js');

// The object is the same for every kernel, so the tarball carries it, and its users need no clang.
rmSync('prebuilt', { recursive: true, force: true });
if (existsSync(OBJECT)) cpSync(OBJECT, 'prebuilt/runqueue.bpf.o');
else if (['pack', 'publish'].includes(env.npm_command ?? '')) throw new Error('a tarball needs clang and libbpf-dev');

// That inner install also leaves a link to this temporary clone where the package is to go.
if (
  env.npm_config_global === 'true' &&
  env.npm_config_global_prefix &&
  /git-clone\w+$/.test(process.cwd()) &&
  !env._PACOTE_NO_PREPARE_
) {
  const place = join(env.npm_config_global_prefix, 'lib/node_modules/cotenant');
  if (lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(place) === realpathSync('.')) {
    unlinkSync(place);
    mkdirSync(place);
  }
}
