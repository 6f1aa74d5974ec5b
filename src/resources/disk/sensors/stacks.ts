import type { TrafficByDisk } from '../../../cgroup/controllers/disk-counters.js';
import { addTraffic, NO_TRAFFIC, type Traffic } from '../../../model/cgroup-values.js';
import type { Disk } from '../model.js';

// A volume that YARN has left stays under the cap for this long.
const USED_FOR_MS = 60_000;

/** Turns figures by device into figures by disk, and a disk's cap into the devices that must carry it. */
export class Stacks {
  disks: readonly Disk[] = [];
  private readonly usedAtMs = new Map<string, number>();

  /** A request is counted at every layer, unless a kernel thread passes it on, so the layer that counted more is taken. */
  layerOf<One extends Traffic>({ devices }: Disk, byDevice: ReadonlyMap<string, One>): One[] {
    const tops = devices.flatMap(({ id, above }) => (above.length === 0 && byDevice.get(id)) || []);
    const drives = devices.flatMap(({ id, isDrive }) => (isDrive && byDevice.get(id)) || []);
    const bytesOf = (layer: One[]): number => layer.reduce((sum, { bytes }) => sum + bytes, 0);
    return bytesOf(drives) >= bytesOf(tops) ? drives : tops;
  }

  readonly regroup = (byDevice: TrafficByDisk): TrafficByDisk => {
    const byDisk = new Map<string, Traffic>();
    for (const disk of this.disks) {
      const layer = this.layerOf(disk, byDevice);
      if (layer.length > 0) byDisk.set(disk.name, layer.reduce(addTraffic, NO_TRAFFIC));
    }
    return byDisk;
  };

  noteYarn(byDevice: TrafficByDisk, atMs: number): void {
    for (const [id, usedAtMs] of this.usedAtMs) if (atMs - usedAtMs >= USED_FOR_MS) this.usedAtMs.delete(id);
    for (const [id, { ios }] of byDevice) if (ios > 0) this.usedAtMs.set(id, atMs);
  }

  /** Those at which YARN's requests enter. One write there does for a dozen members. */
  entriesOf(name: string): string[] {
    const devices = this.disks.find((disk) => disk.name === name)?.devices ?? [];
    const used = devices.filter(
      ({ id, above }) => this.usedAtMs.has(id) && !above.some((one) => this.usedAtMs.has(one)),
    );
    return (used.length > 0 ? used : devices.filter(({ above }) => above.length === 0)).map(({ id }) => id);
  }
}
