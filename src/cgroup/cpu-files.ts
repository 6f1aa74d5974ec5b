import { closeSync, constants, fstatSync, openSync, writeSync } from 'node:fs';
import { system } from '../kernel/addon.js';
import { unlessGone } from '../model/errors.js';
import type { Bandwidth, Priority } from '../model/settings.js';
import type { Cgroup, Hierarchy } from '../model/topology.js';
import { parseBandwidth, parseCount } from './formats.js';
import { fileOf, readFile } from './tree.js';

const FILES = {
  1: { bandwidth: ['cpu.cfs_quota_us', 'cpu.cfs_period_us'], burst: 'cpu.cfs_burst_us', weight: 'cpu.shares' },
  2: { bandwidth: ['cpu.max'], burst: 'cpu.max.burst', weight: 'cpu.weight' },
} as const;
const LEAST_WEIGHT = { 1: 2, 2: 1 } as const;
const LEAST_QUOTA_US = 1000;
const USUAL_PERIOD_US = 100_000;

export function readBandwidth(cpu: Hierarchy, path: string): Bandwidth | undefined {
  return parseBandwidth(FILES[cpu.version].bandwidth.map((file) => readFile(cpu, path, file)).join(' '));
}

/**
 * The one writer of CPU settings, for v1 and v2. It reaches files through the cgroup's open folder, so it can
 * never write to a later cgroup of the same name.
 */
export class CpuFiles {
  private readonly fds = new Map<string, number>();

  private constructor(
    private readonly version: 1 | 2,
    private readonly folderFd: number,
  ) {}

  /** Undefined if that very cgroup no longer exists. */
  static open(cpu: Hierarchy, { path, inode }: Cgroup): CpuFiles | undefined {
    const fd = unlessGone(() => openSync(fileOf(cpu, path), constants.O_RDONLY | constants.O_DIRECTORY));
    if (fd === undefined) return undefined;
    if (fstatSync(fd).ino === inode) return new CpuFiles(cpu.version, fd);
    closeSync(fd);
    return undefined;
  }

  readBandwidth(): Bandwidth {
    const text = FILES[this.version].bandwidth.map((file) => this.read(file)).join(' ');
    const bandwidth = parseBandwidth(text);
    if (!bandwidth) throw new Error(`unexpected CPU quota "${text}"`);
    return bandwidth;
  }

  writeBandwidth({ quotaUs, periodUs }: Bandwidth): void {
    if (this.version === 2) {
      this.write('cpu.max', `${quotaUs ?? 'max'} ${periodUs}`);
      return;
    }
    if (this.readBandwidth().periodUs !== periodUs) {
      // The state between the two writes must be valid too, and no quota always is.
      this.write('cpu.cfs_quota_us', -1);
      this.write('cpu.cfs_period_us', periodUs);
    }
    this.write('cpu.cfs_quota_us', quotaUs ?? -1);
  }

  /** The nearest to `cores` that the kernel accepts. It keeps the period, unless that is too short for the quota. */
  bandwidthFor(cores: number, preferredPeriodUs: number): Bandwidth {
    const burstUs = parseCount(unlessGone(() => this.read(FILES[this.version].burst))) ?? 0;
    const leastUs = Math.max(LEAST_QUOTA_US, burstUs);
    const fits = cores * preferredPeriodUs >= leastUs;
    const periodUs = fits ? preferredPeriodUs : Math.max(preferredPeriodUs, USUAL_PERIOD_US);
    // Rounded down, but for floating-point dust: on v1 a child may not exceed its parent by one microsecond.
    return { quotaUs: Math.max(leastUs, Math.floor(cores * periodUs + 1e-6)), periodUs };
  }

  readPriority(): Priority {
    return this.readIdle() === '1' ? 'idle' : Number(this.read(FILES[this.version].weight));
  }

  writePriority(priority: Priority): void {
    if (priority === 'idle') {
      this.write('cpu.idle', 1);
      return;
    }
    // Leaving the idle class resets the weight, which cannot be written before.
    if (this.readIdle() === '1') this.write('cpu.idle', 0);
    this.write(FILES[this.version].weight, priority);
  }

  lowestPriority(): Priority {
    return this.readIdle() === undefined ? LEAST_WEIGHT[this.version] : 'idle';
  }

  close(): void {
    for (const fd of [...this.fds.values(), this.folderFd]) closeSync(fd);
  }

  private readIdle(): string | undefined {
    return unlessGone(() => this.read('cpu.idle'));
  }

  private read(file: string): string {
    return system().readText(this.hold(file, constants.O_RDONLY)).trim();
  }

  private write(file: string, value: string | number): void {
    writeSync(this.hold(file, constants.O_WRONLY), String(value), 0);
  }

  private hold(file: string, flags: number): number {
    const key = `${file} ${flags}`;
    const fd = this.fds.get(key) ?? openSync(`/proc/self/fd/${this.folderFd}/${file}`, flags);
    this.fds.set(key, fd);
    return fd;
  }
}
