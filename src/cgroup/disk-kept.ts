import { isDeepStrictEqual } from 'node:util';
import { Cooldown } from '../model/cooldown.js';
import { DISK_LIMITS, type DiskLimits, type DiskOriginals, REQUEST_BYTES } from '../model/disk.js';
import { isGone, messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { Cgroup } from '../model/topology.js';
import type { DiskFiles } from './disk-files.js';
import { KeptSetting } from './kept-setting.js';

const REPEAT_FAILURE_MS = 10_000;

/** Bytes a second, by `MAJOR:MINOR`. */
export type Caps = ReadonlyMap<string, number>;

/** The original, or less where that is over the cap. */
function limitsWithin(original: DiskLimits, bytesPerSecond: number): DiskLimits {
  const most = (limit: string): number => Math.ceil(bytesPerSecond / (limit.endsWith('Iops') ? REQUEST_BYTES : 1));
  // io.max refuses a limit of 1.
  const within = (limit: keyof DiskLimits): number => Math.min(original[limit] ?? Infinity, Math.max(2, most(limit)));
  return Object.fromEntries(DISK_LIMITS.map((limit) => [limit, within(limit)]));
}

/** The disk caps of one of YARN's cgroups. None is written until their originals are in the journal. */
export class KeptCaps {
  journalled: DiskOriginals | undefined;
  private readonly disks = new Map<string, KeptSetting<DiskLimits>>();
  private found: DiskOriginals['caps'] = {};
  private wasRead = false;
  private readonly failures = new Cooldown(REPEAT_FAILURE_MS);

  constructor(
    readonly cgroup: Cgroup,
    private readonly files: DiskFiles,
    private readonly emit: Emit,
  ) {}

  /** Undefined until they could be read. */
  get originals(): DiskOriginals | undefined {
    const set = [...this.disks].filter(([, { original }]) => Object.keys(original).length > 0);
    const caps = Object.fromEntries(set.map(([id, { original }]) => [id, original]));
    return this.wasRead ? { ...this.cgroup, caps } : undefined;
  }

  get writable(): boolean {
    return this.wasRead && isDeepStrictEqual(this.journalled, this.originals);
  }

  get isHeld(): boolean {
    return [...this.disks.keys()].some((id) => this.isCapped(id));
  }

  isCapped(id: string): boolean {
    const disk = this.disks.get(id);
    return disk !== undefined && !isDeepStrictEqual(disk.present, disk.original);
  }

  /** A disk that is not among `caps` gets its original back. */
  apply(caps: Caps, nowMs: number): void {
    // Its owner may have set a limit since the last audit.
    if (this.journalled && [...caps.keys()].some((id) => !this.disks.get(id)?.held)) this.audit(nowMs);
    const writable = caps.size > 0 && this.writable;
    for (const id of new Set([...this.disks.keys(), ...(writable ? caps.keys() : [])])) {
      const [disk, cap] = [this.diskOf(id), caps.get(id)];
      if (cap !== undefined && !writable) continue;
      this.attempt(nowMs, () => disk.set(cap === undefined ? disk.original : limitsWithin(disk.original, cap), nowMs));
    }
  }

  /** Returns whether it could try. */
  prime(id: string, nowMs: number): boolean {
    this.audit(nowMs);
    if (this.writable && !this.found[id]) this.attempt(nowMs, () => this.files.prime(id));
    return this.writable;
  }

  audit(nowMs: number): void {
    this.attempt(nowMs, () => {
      this.found = this.files.readCaps();
      this.wasRead = true;
      for (const id of new Set([...this.disks.keys(), ...Object.keys(this.found)])) {
        const drift = this.diskOf(id).audit(nowMs);
        if (drift?.kind !== 'overwritten') continue;
        const found = `${id} ${JSON.stringify(drift.found)}`;
        const { backOffMs } = drift;
        this.emit({ type: 'setting_overwritten', cgroup: this.cgroup.path, setting: 'disk_cap', found, backOffMs });
      }
    });
  }

  close(): void {
    this.files.close();
  }

  private diskOf(id: string): KeptSetting<DiskLimits> {
    const write = (limits: DiskLimits): void => {
      try {
        this.files.writeLimits(id, limits);
      } catch (error) {
        this.found = this.files.readCaps();
        throw error;
      }
    };
    const disk = this.disks.get(id) ?? new KeptSetting(() => this.found[id] ?? {}, write);
    this.disks.set(id, disk);
    return disk;
  }

  private attempt(nowMs: number, action: () => void): void {
    try {
      action();
    } catch (error) {
      if (isGone(error) || !this.failures.admits(nowMs)) return;
      this.emit({ type: 'write_failed', cgroup: this.cgroup.path, setting: 'disk_cap', error: messageOf(error) });
    }
  }
}
