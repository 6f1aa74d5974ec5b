// Folders on a real block device, which the sandbox's own scratch space is not.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isEmulated } from './emulation.js';

const PREFIX = 'cotenant-disk-';
const HOST_PLACES = ['/var/tmp', fileURLToPath(new URL('../../build', import.meta.url))];
const STALE_MS = 6 * 3_600_000;
const mounted = new Map();

/** By the serial number that guest.js gives it, so that no disk of a real machine can be taken for it. */
export function guestDisk(serial) {
  const fileOf = (name) => `/sys/block/${name}/serial`;
  return readdirSync('/sys/block').find(
    (name) => name.startsWith('vd') && existsSync(fileOf(name)) && readFileSync(fileOf(name), 'utf8') === serial,
  );
}

/** The mount goes with the sandbox. */
function mountGuestDisk(serial) {
  const name = guestDisk(serial);
  if (name && !mounted.has(name)) {
    const point = mkdtempSync(join(tmpdir(), PREFIX));
    execFileSync('mkfs.ext4', ['-qF', '-O', '^has_journal', '-T', 'largefile', '-E', 'nodiscard', `/dev/${name}`]);
    execFileSync('mount', ['-t', 'ext4', '-o', 'noinit_itable', `/dev/${name}`, point]);
    mounted.set(name, point);
  }
  return mounted.get(name);
}

/** `MAJOR:MINOR` of the whole disk that holds a file; undefined if it is on none. */
export function diskOf(path) {
  const { dev } = statSync(path);
  const folder = `/sys/dev/block/${(dev >> 8) & 0xfff}:${(dev & 0xff) | ((dev >> 12) & 0xfff00)}`;
  if (!existsSync(folder)) return undefined;
  return readFileSync(existsSync(`${folder}/partition`) ? `${folder}/../dev` : `${folder}/dev`, 'utf8').trim();
}

/** Removes what a killed run left. Pids say nothing across sandboxes, so it goes by age. */
function sweep(place) {
  for (const name of readdirSync(place).filter((one) => one.startsWith(PREFIX))) {
    const stat = statSync(join(place, name), { throwIfNoEntry: false });
    if (stat && Date.now() - stat.mtimeMs > STALE_MS) rmSync(join(place, name), { recursive: true, force: true });
  }
}

/** A new folder with ordinary page cache, which is removed at exit. */
export function diskFolder() {
  const place = mountGuestDisk('cotenant-blank-0') ?? HOST_PLACES.filter(existsSync).find(diskOf);
  if (!place) throw new Error(`none of ${HOST_PLACES.join(', ')} is on a block device`);
  sweep(place);
  const folder = mkdtempSync(join(place, PREFIX));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Whether the folder's disk honours the idle class. A guest's is made to. */
export function honoursIdleClass(folder) {
  const queue = `/sys/dev/block/${diskOf(folder)}/queue`;
  if (isEmulated) writeFileSync(`${queue}/scheduler`, 'mq-deadline');
  return existsSync(`${queue}/iosched/prio_aging_expire`);
}

/** A folder on another disk than `diskFolder`'s. Only the guests have one. */
export const otherDiskFolder = () => mountGuestDisk('cotenant-blank-1');
