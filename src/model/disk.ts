import type { AboutPod, Steering } from './steering.js';
import type { Cgroup } from './topology.js';

export interface DiskSettings {
  protect: boolean;
  /** The least cap. */
  floorBytesPerSecond: number;
  steering?: Steering;
}

/** What one request costs a disk beside its bytes. It lets one figure cap both bulk and small random I/O. */
export const REQUEST_BYTES = 64 * 1024;

export const DISK_LIMITS = ['readBps', 'writeBps', 'readIops', 'writeIops'] as const;
/** One cgroup's limits on one disk. One that is absent is not set. */
export type DiskLimits = Partial<Record<(typeof DISK_LIMITS)[number], number>>;

/** The inode is that of the blkio or io hierarchy. */
export interface DiskOriginals extends Cgroup {
  /** By `MAJOR:MINOR`. A disk that is absent had none. */
  caps: Record<string, DiskLimits>;
}

/** Reads and writes together. */
export interface Traffic {
  bytes: number;
  ios: number;
}

export const NO_TRAFFIC: Traffic = { bytes: 0, ios: 0 };

export function addTraffic(a: Traffic, b: Traffic): Traffic {
  return { bytes: a.bytes + b.bytes, ios: a.ios + b.ios };
}

/** How much traffic asks of a disk, in bytes. */
export function workOf({ bytes, ios }: Traffic): number {
  return bytes + ios * REQUEST_BYTES;
}

export interface PodDiskSample extends Traffic {
  pod: string;
  /** The part of its I/O stall that falls to this disk. Undefined without PSI. */
  stallUs: number | undefined;
}

/** One whole disk since the last sample. */
export interface DiskSample {
  /** Such as `sda`. */
  device: string;
  atMs: number;
  spanMs: number;
  /** Everyone's requests, and the time that they took together. */
  all: Traffic & { waitUs: number };
  yarn: Traffic;
  /** The pods that have used it lately. */
  pods: PodDiskSample[];
}

export interface DiskVerdict extends AboutPod {
  /** Its cost per I/O over its baseline. Null while it has no baseline. */
  slowdown: number | null;
  /** The share of the time for which it waited for the disk. */
  waiting: number;
}

/** `trial` and `check` are moments at the floor, to see how the pods do without YARN. */
export type CapReason = 'trial' | 'check' | 'room' | 'harm' | 'resumed' | 'lifted';
export type DiskRelease = 'pods_idle' | 'cap_unused' | 'no_help' | 'no_harm' | 'unwatched';

export type DiskEvent = { resource: 'disk'; device: string } & (
  | { type: 'pressure_started'; verdicts: DiskVerdict[]; yarnShare: number; yarnBytesPerSecond: number }
  | { type: 'pressure_ended'; durationMs: number; reason: DiskRelease }
  | {
      type: 'limit_changed';
      fromBytesPerSecond: number | null;
      toBytesPerSecond: number | null;
      reason: CapReason;
      verdicts: DiskVerdict[];
    }
  | ({ type: 'pod_excused'; forMs: number } & AboutPod)
);

export interface DeviceStatus {
  device: string;
  yarnBytesPerSecond: number;
  /** Of the disk's work. */
  yarnShare: number;
  /** What the plan allows YARN, for reads and for writes each. */
  capBytesPerSecond: number | null;
  /** Whether YARN's cgroups hold that cap. */
  inForce: boolean;
  verdicts: DiskVerdict[];
}

export interface DiskStatus {
  /** Why no disk is protected. */
  idleReason: string | null;
  /** The disks that YARN or a pod has used lately. */
  devices: DeviceStatus[];
  pressureSeconds: number;
}
