import type { Config } from '../../../config/schema.js';
import type { Disk, Mechanism } from '../model.js';

export type WeightFile = Exclude<Mechanism, 'idle class' | 'none'>;

export const LEAST_WEIGHTS: Record<WeightFile, number> = {
  'io.weight': 1,
  'io.bfq.weight': 1,
  'blkio.bfq.weight': 1,
  'blkio.weight': 10,
};
const SCHEDULER_WEIGHTS: Record<string, WeightFile[]> = {
  bfq: ['io.bfq.weight', 'blkio.bfq.weight'],
  cfq: ['blkio.weight'],
};

/** io.cost works on drives alone, so a volume needs it on each of its members. */
const drivesOf = ({ devices }: Disk): Disk['devices'] => devices.filter(({ isDrive }) => isDrive);

/** The best that the disk has. `ioCost` lists the devices on which that is on, and `has` says whether cgroups have a file. */
export function mechanismOf(disk: Disk, ioCost: readonly string[], has: (file: WeightFile) => boolean): Mechanism {
  if (drivesOf(disk).every(({ id }) => ioCost.includes(id))) return 'io.weight';
  if (!disk.honoursIdleClass) return 'none';
  return SCHEDULER_WEIGHTS[disk.scheduler]?.find(has) ?? 'idle class';
}

/** The drives that `disk.ioCost` stands for, and its names that are no disk's. */
export function namedDrives(disks: readonly Disk[], { ioCost }: Config['disk']): { ids: string[]; unknown: string[] } {
  const drivesUnder = (name: string): string[] =>
    disks.flatMap((disk) => {
      const named = disk.devices.find((device) => device.name === name);
      return drivesOf(disk).flatMap(({ id, above }) => (named && [id, ...above].includes(named.id) ? id : []));
    });
  return {
    ids: [...new Set(ioCost.flatMap(drivesUnder))],
    unknown: ioCost.filter((name) => drivesUnder(name).length === 0),
  };
}
