// Debian's packages for any architecture. They are unpacked, never installed.
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { output } from '../package/files.js';
import { say } from './command.js';
import { Unavailable } from './unavailable.js';

/**
 * Unpacks each package into a folder of its name in `dir`, with its control file in DEBIAN.
 * @param {string} dir
 * @param {string} architecture Debian's name for it
 * @param {(dependsOf: (name: string) => string[]) => string[]} choose returns the packages' names
 */
export function unpackDebs(dir, architecture, choose) {
  say(`Downloading Debian’s packages for ${architecture}`);
  // With lists of its own, apt needs no root, and the machine is not given another architecture.
  const state = join(dir, 'apt');
  mkdirSync(join(state, 'lists/partial'), { recursive: true });
  const options = [
    ...[`APT::Architecture=${architecture}`, `APT::Architectures=${architecture}`],
    ...[`Dir::State::Lists=${state}/lists`, `Dir::Cache=${state}`, 'Dir::State::status=/dev/null'],
  ].flatMap((option) => ['-o', option]);
  /** @param {string} name */
  const dependsOf = (name) =>
    output(state, 'env', 'LC_ALL=C', 'apt-cache', ...options, 'depends', name).match(/(?<=Depends: )\S+/g) ?? [];
  try {
    output(state, 'apt-get', ...options, 'update');
    output(state, 'apt-get', ...options, 'download', ...choose(dependsOf));
  } catch (error) {
    throw new Unavailable(`apt-get could not download Debian 12’s packages for ${architecture}: ${error}`);
  }
  for (const file of readdirSync(state).filter((name) => name.endsWith('.deb'))) {
    output(state, 'dpkg-deb', '--raw-extract', file, join(dir, file.slice(0, file.indexOf('_'))));
  }
  rmSync(state, { recursive: true });
}
