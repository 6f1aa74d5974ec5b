import type { Config } from '../../../config/schema.js';
import type { Disk, Mechanism } from '../model.js';

/** io.cost works on drives alone, so a volume needs it on each of its members. */
const drivesOf = ({ devices }: Disk): Disk['devices'] => devices.filter(({ isDrive }) => isDrive);

/** The best that the disk has. `ioCost` lists the devices on which that is on. */
export function mechanismOf(disk: Disk, ioCost: readonly string[]): Mechanism {
  if (drivesOf(disk).every(({ id }) => ioCost.includes(id))) return 'io.weight';
  return disk.honoursIdleClass ? 'idle class' : 'none';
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
