// Debian and Ubuntu packages.
import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { capture, hasProgram, run, say } from './command.js';
import { asRoot, requireRoot } from './root.js';
import { Unavailable } from './unavailable.js';

// A machine that has just booted is often busy with unattended upgrades.
const APT_GET = ['apt-get', '-o', 'DPkg::Lock::Timeout=300'];
const ENV = { DEBIAN_FRONTEND: 'noninteractive' };
let updated = false;

/**
 * Makes sure that apt-get is there and that its lists are fresh.
 * @param {string} wanted
 */
export async function prepare(wanted) {
  if (!hasProgram('apt-get')) throw new Unavailable(`there is no apt-get with which to install ${wanted}`);
  await requireRoot(`to install ${wanted}`);
  if (updated) return;
  say('Updating the package lists');
  // One broken source fails the update, yet the install may well succeed.
  await run(asRoot([...APT_GET, 'update'], ENV));
  updated = true;
}

/** @param {string[]} packages */
export async function install(packages) {
  if (packages.length === 0) return;
  const wanted = packages.join(', ');
  await prepare(wanted);
  say(`Installing ${wanted}`);
  const status = await run(asRoot([...APT_GET, 'install', '--yes', '--no-install-recommends', ...packages], ENV));
  if (status !== 0) throw new Unavailable(`apt-get could not install ${wanted}`);
}

/**
 * Installs the first of `choices` that this release has.
 * @param {string[]} choices
 */
export async function installOneOf(choices) {
  const wanted = choices.join(' or ');
  await prepare(wanted);
  for (const name of choices) {
    if ((await capture(['apt-get', 'install', '--simulate', name])).ok) return install([name]);
  }
  throw new Unavailable(`this release has no ${wanted}`);
}

/**
 * Installs the packages whose program is missing.
 * @param {Record<string, string>} packageByProgram
 */
export function installPrograms(packageByProgram) {
  const missing = Object.entries(packageByProgram).filter(([program]) => !hasProgram(program));
  return install([...new Set(missing.map(([, name]) => name))]);
}

/**
 * Unpacks packages into `dir` without installing them. `list` may ask apt, whose lists are fresh by then.
 * @type {(wanted: string, list: () => Promise<string[]>, dir: string) => Promise<void>}
 */
export async function unpackPackages(wanted, list, dir) {
  await prepare(wanted);
  const packages = await list();
  say(`Downloading ${wanted} into the cache`);
  try {
    execFileSync('apt-get', ['download', ...packages], { cwd: dir, stdio: 'pipe' });
  } catch (error) {
    throw new Unavailable(`apt-get could not download ${wanted}: ${error}`);
  }
  for (const name of readdirSync(dir)) {
    execFileSync('dpkg', ['--extract', name, '.'], { cwd: dir });
    rmSync(join(dir, name));
  }
}
