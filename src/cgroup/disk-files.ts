import { closeSync, constants, fstatSync, openSync, readFileSync, write, writeSync } from 'node:fs';
import { DISK_LIMITS, type DiskLimits, type DiskOriginals } from '../model/disk.js';
import { unlessGone } from '../model/errors.js';
import type { Cgroup, Hierarchy } from '../model/topology.js';
import { IO_MAX_KEYS, parseCaps } from './disk-formats.js';
import { fileOf } from './tree.js';

export const V1_CAP_FILES = {
  readBps: 'blkio.throttle.read_bps_device',
  writeBps: 'blkio.throttle.write_bps_device',
  readIops: 'blkio.throttle.read_iops_device',
  writeIops: 'blkio.throttle.write_iops_device',
} as const;

/** The one writer of disk caps, for v1 and v2. It goes through the cgroup's open folder. */
export class DiskFiles {
  private constructor(
    private readonly version: 1 | 2,
    private readonly folderFd: number,
  ) {}

  /** Undefined if that very cgroup no longer exists. */
  static open(blkio: Hierarchy, { path, inode }: Cgroup): DiskFiles | undefined {
    const fd = unlessGone(() => openSync(fileOf(blkio, path), constants.O_RDONLY | constants.O_DIRECTORY));
    if (fd === undefined) return undefined;
    if (fstatSync(fd).ino === inode) return new DiskFiles(blkio.version, fd);
    closeSync(fd);
    return undefined;
  }

  readCaps(): DiskOriginals['caps'] {
    if (this.version === 1) return parseCaps((limit) => this.read(V1_CAP_FILES[limit]));
    const text = this.read('io.max');
    return parseCaps(() => text);
  }

  writeLimits(id: string, limits: DiskLimits): void {
    if (this.version === 1) {
      for (const limit of DISK_LIMITS) this.write(V1_CAP_FILES[limit], `${id} ${limits[limit] ?? 0}`);
      return;
    }
    this.write('io.max', [id, ...DISK_LIMITS.map((key) => `${IO_MAX_KEYS[key]}=${limits[key] ?? 'max'}`)].join(' '));
  }

  /**
   * Writes "no limit" for a disk that has none. Until some rule has been written, v1 counts nothing on it. The first
   * also waits for the disk's queue to empty, so this one is written in the background. If it fails, so will a cap.
   */
  prime(id: string): void {
    const [file, text] = this.version === 1 ? [V1_CAP_FILES.readBps, `${id} 0`] : ['io.max', `${id} rbps=max`];
    const fd = this.openToWrite(file);
    write(fd, text, () => closeSync(fd));
  }

  close(): void {
    closeSync(this.folderFd);
  }

  private read(file: string): string {
    return readFileSync(`/proc/self/fd/${this.folderFd}/${file}`, 'utf8');
  }

  private openToWrite(file: string): number {
    return openSync(`/proc/self/fd/${this.folderFd}/${file}`, constants.O_WRONLY);
  }

  private write(file: string, text: string): void {
    const fd = this.openToWrite(file);
    try {
      writeSync(fd, text);
    } finally {
      closeSync(fd);
    }
  }
}
