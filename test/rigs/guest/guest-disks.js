// Block devices that only a guest may make.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { until } from '../wait.js';

export const run = (program, ...args) => execFileSync(program, args.map(String), { encoding: 'utf8', stdio: 'pipe' });
export const idOf = (name) => readFileSync(`/sys/block/${name}/dev`, 'utf8').trim();

/** A disk that serves one request at a time, of at most 128 KiB, in 4 ms: about 30 MiB or 250 requests a second. */
export async function slowDisk() {
  run('modprobe', 'sd_mod');
  run('modprobe', 'scsi_debug', 'dev_size_mb=400', 'max_queue=1', 'ndelay=4000000');
  const name = await until('the disk', () => readdirSync('/sys/block').find((one) => one.startsWith('sd')));
  writeFileSync(`/sys/block/${name}/queue/max_sectors_kb`, '128');
  return name;
}

export function setScheduler(name, scheduler) {
  writeFileSync(`/sys/block/${name}/queue/scheduler`, scheduler);
  // It would hold only two requests, and so have no choice to make.
  if (scheduler !== 'none') writeFileSync(`/sys/block/${name}/queue/nr_requests`, '64');
}

/** Through sysfs, since installing mdadm would have the host scan its own disks. */
export function makeStripe(name, members) {
  run('modprobe', 'raid0');
  writeFileSync('/sys/module/md_mod/parameters/new_array', name);
  const set = (file, value) => writeFileSync(`/sys/block/${name}/md/${file}`, String(value));
  const settings = { metadata_version: 'none', level: 'raid0', chunk_size: 2 ** 19, raid_disks: members.length };
  for (const [file, value] of Object.entries(settings)) set(file, value);
  for (const [slot, member] of members.entries()) {
    set('new_dev', idOf(member));
    set(`dev-${member}/size`, 256 * 1024);
    set(`dev-${member}/slot`, slot);
  }
  set('array_state', 'active');
}

/** ext4 with its journal. Returns the folder. */
export function mountNew(device) {
  const folder = mkdtempSync('/run/disk-');
  run('mkfs.ext4', '-qF', '-b', 4096, '-T', 'largefile', '-J', 'size=4', '-E', 'nodiscard,lazy_itable_init=0', device);
  run('mount', device, folder);
  return folder;
}
