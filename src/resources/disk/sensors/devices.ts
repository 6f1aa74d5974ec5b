// Which block devices share drives, and what their schedulers do with the idle class.

import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { nvmeHeadOf } from '../../../cgroup/controllers/disk-formats.js';
import { unlessGone } from '../../../model/errors.js';
import type { Disk } from '../model.js';

export const SYS_BLOCK = '/sys/block';

const read = (file: string): string | undefined => unlessGone(() => readFileSync(file, 'utf8').trim());

/** The whole devices that it is built on. Cgroups neither count nor cap a partition. */
function membersOf(dir: string): string[] {
  return (unlessGone(() => readdirSync(`${dir}/slaves`)) ?? []).flatMap((name) => {
    const member = unlessGone(() => realpathSync(`${dir}/slaves/${name}`));
    return member ? basename(existsSync(`${member}/partition`) ? dirname(member) : member) : [];
  });
}

function queueOf(dir: string): Pick<Disk, 'scheduler' | 'honoursIdleClass'> {
  const scheduler = /\[(.+)\]/.exec(read(`${dir}/queue/scheduler`) ?? '')?.[1] ?? 'none';
  // mq-deadline learnt the classes together with this setting.
  const honours = ['bfq', 'cfq'].includes(scheduler) || existsSync(`${dir}/queue/iosched/prio_aging_expire`);
  return { scheduler, honoursIdleClass: honours };
}

function maxRequestBytesOf(dirs: string[]): number | undefined {
  const sizes = dirs.flatMap((dir) => 1024 * Number(read(`${dir}/queue/max_sectors_kb`)) || []);
  return sizes.length > 0 ? Math.min(...sizes) : undefined;
}

/** A volume and its members slow each other, and so do two volumes on one drive, so each such group is one disk. */
export function readDisks(root = SYS_BLOCK): Disk[] {
  const names = readdirSync(root).sort();
  const devices = names.flatMap((name) => {
    const id = nvmeHeadOf(name) || read(`${root}/${name}/size`) === '0' ? undefined : read(`${root}/${name}/dev`);
    return id ? { id, name, members: membersOf(`${root}/${name}`) } : [];
  });
  type Device = (typeof devices)[number];
  const holdersOf = ({ name }: Device): Device[] => devices.filter(({ members }) => members.includes(name));
  const aboveOf = (device: Device): Device[] => holdersOf(device).flatMap((holder) => [holder, ...aboveOf(holder)]);

  const left = new Set(devices);
  const disks: Disk[] = [];
  for (const first of left) {
    const group = new Set([first]);
    for (const one of group) {
      left.delete(one);
      for (const other of left)
        if (one.members.includes(other.name) || other.members.includes(one.name)) group.add(other);
    }
    const all = devices.filter((one) => group.has(one));
    const drives = all.filter(({ members }) => members.length === 0);
    const tops = all.filter((one) => holdersOf(one).length === 0);
    // A multipath device has a scheduler of its own, unless it is NVMe's, whose paths have one each.
    const honoured = all
      .filter(({ members }) => members.length > 0)
      .map(({ name }) => queueOf(`${root}/${name}`))
      .find((queue) => queue.honoursIdleClass);
    const queues = drives.flatMap(({ name }) => {
      const paths = names.filter((path) => nvmeHeadOf(path) === name);
      return (paths.length > 0 ? paths : [name]).map((path) => queueOf(`${root}/${path}`));
    });
    disks.push({
      name: (drives.length === 1 ? drives : tops.length === 1 ? tops : drives).map(({ name }) => name).join('+'),
      devices: all.map((one) => ({
        id: one.id,
        name: one.name,
        above: aboveOf(one).map(({ id }) => id),
        isDrive: drives.includes(one),
      })),
      maxRequestBytes: maxRequestBytesOf(drives.map(({ name }) => `${root}/${name}`)),
      ...(honoured ??
        queues.find((queue) => !queue.honoursIdleClass) ??
        queues[0] ?? { scheduler: 'none', honoursIdleClass: false }),
    });
  }
  return disks;
}
