import { DISK_LIMITS, type DiskLimits, type DiskOriginals } from '../model/disk.js';
import type { Cgroup, Hierarchy } from '../model/topology.js';
import { IO_MAX_KEYS, parseCaps } from './disk-formats.js';
import { OpenCgroup } from './open-cgroup.js';

export const V1_CAP_FILES = {
  readBps: 'blkio.throttle.read_bps_device',
  writeBps: 'blkio.throttle.write_bps_device',
  readIops: 'blkio.throttle.read_iops_device',
  writeIops: 'blkio.throttle.write_iops_device',
} as const;

/** The one writer of disk caps, for v1 and v2. */
export class DiskFiles {
  private constructor(
    private readonly version: 1 | 2,
    private readonly folder: OpenCgroup,
  ) {}

  /** Undefined if that very cgroup no longer exists. */
  static open(blkio: Hierarchy, cgroup: Cgroup): DiskFiles | undefined {
    const folder = OpenCgroup.open(blkio, cgroup);
    return folder && new DiskFiles(blkio.version, folder);
  }

  readCaps(): DiskOriginals['caps'] {
    if (this.version === 1) return parseCaps((limit) => this.folder.read(V1_CAP_FILES[limit]));
    const text = this.folder.read('io.max');
    return parseCaps(() => text);
  }

  writeLimits(id: string, limits: DiskLimits): void {
    if (this.version === 1) {
      for (const limit of DISK_LIMITS) this.folder.write(V1_CAP_FILES[limit], `${id} ${limits[limit] ?? 0}`);
      return;
    }
    const fields = DISK_LIMITS.map((limit) => `${IO_MAX_KEYS[limit]}=${limits[limit] ?? 'max'}`);
    this.folder.write('io.max', `${id} ${fields.join(' ')}`);
  }

  /**
   * Writes "no limit" for a disk that has none. Until some rule has been written, v1 counts nothing on it. The first
   * also waits for the disk's queue to empty, so this one is written in the background. If it fails, so will a cap.
   */
  prime(id: string): void {
    if (this.version === 1) this.folder.startWrite(V1_CAP_FILES.readBps, `${id} 0`);
    else this.folder.startWrite('io.max', `${id} rbps=max`);
  }

  close(): void {
    this.folder.close();
  }
}
