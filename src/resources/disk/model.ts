import type { AboutPod, ControlLimits } from '../../model/ceilings.js';
import type { DiskCaps, Traffic } from '../../model/cgroup-values.js';
import { SERVICES, type Service, type ServiceName } from '../../model/hadoop.js';
import type { Cgroup } from '../../model/topology.js';

export interface DiskSettings {
  protect: boolean;
  /** The least cap. */
  floorBytesPerSecond: number;
  controlLimits?: ControlLimits;
}

/** What one request costs a disk beside its bytes. It lets one figure cap both bulk and small random I/O. */
export const REQUEST_BYTES = 64 * 1024;

/** The inode is that of the blkio or io hierarchy. */
export interface DiskOriginals extends Cgroup {
  caps: DiskCaps;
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

/** The block devices that compete for the same drives: one disk, or volumes and the disks beneath them. */
export interface Disk {
  /** Such as `sda`. */
  name: string;
  /** `above` has those that are built on it, at any height. Ids are `MAJOR:MINOR`. */
  devices: { id: string; name: string; above: string[]; isDrive: boolean }[];
  /** Of the first of its drives that ignores the idle class, if any does. */
  scheduler: string;
  honoursIdleClass: boolean;
  /** Larger requests are split. The least of its drives'. */
  maxRequestBytes: number | undefined;
}

/** How the kernel itself makes YARN lose a tie on a disk. A weight goes by the name of its file. */
export type Mechanism = 'io.weight' | 'io.bfq.weight' | 'blkio.bfq.weight' | 'blkio.weight' | 'idle class' | 'none';

/** What the main thread has found and set up. */
export interface DiskFacts {
  disks: (Disk & { mechanism: Mechanism })[];
  /** `cgroup` holds nothing else, in the blkio or io hierarchy. */
  services: (Service & { isGoverned: boolean; cgroup: string | undefined })[];
}

/** Who dirtied the pages that the kernel writes back in no cgroup's name. */
export type WritebackShares = Partial<Record<ServiceName | 'containers', number>>;

export type DiskInput = { facts: DiskFacts } | { writeback: WritebackShares };

/** What a cap does not reach. */
export const SOURCES = [...SERVICES, 'writeback'] as const;
export type Source = (typeof SOURCES)[number];

/** One disk since the last sample. What is optional is absent from older traces. */
export interface DiskSample {
  /** Such as `sda`. */
  device: string;
  atMs: number;
  spanMs: number;
  /** Everyone's requests, and the time that they took together. */
  all: Traffic & { waitUs: number };
  /** What a cap reaches: the containers, and the services that are governed through a cgroup. */
  yarn: Traffic;
  /** `writeback` is that of the containers and a governed DataNode. */
  beyondCap?: Partial<Record<Source, number>>;
  /** The part of that which has the low priority all the same: a governed service's, while it has no cgroup. */
  lowPriorityBytes?: number;
  /** The mean number of requests at its busiest drive. */
  queueLength?: number;
  maxRequestBytes?: Disk['maxRequestBytes'];
  /** YARN loses ties here, unless it is raised. */
  hasPriority?: boolean;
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
export type CapReason = 'trial' | 'check' | 'room' | 'harm' | 'resumed' | 'starved' | 'lifted';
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
  | { type: 'priority_changed'; low: boolean }
  | { type: 'write_limit_changed'; toBytesPerSecond: number | null }
  | ({ type: 'pod_excused'; forMs: number } & AboutPod)
);

export interface DeviceStatus {
  device: string;
  /** With its writeback, and the services that are capped with it. */
  yarnBytesPerSecond: number;
  /** The parts that a cap does not reach, in bytes a second. */
  beyondCap: Partial<Record<Source, number>>;
  /** Of the disk's work. */
  yarnShare: number;
  /** What the plan allows YARN, for reads and for writes each. */
  capBytesPerSecond: number | null;
  /** Whether YARN's cgroups hold that cap. */
  inForce: boolean;
  verdicts: DiskVerdict[];
  mechanism: Mechanism;
  /** Those beyond the cap that have slowed a pod lately. `remedy` is what the operator can do, where the daemon cannot. */
  causes: { source: Source; verdicts: DiskVerdict[]; remedy: string | null }[];
}

export interface DiskStatus {
  /** Why no disk is protected. */
  disabledReason: string | null;
  /** The disks that YARN or a pod has used lately. */
  devices: DeviceStatus[];
  pressureSeconds: number;
  /** The low priority starves YARN on some disk, so it is to have its own. */
  isRaised: boolean;
  /** How fast YARN may dirty pages, on all disks together. */
  writeLimitBytesPerSecond: number | null;
  /** YARN has a cgroup, but it cannot be capped or the pods' traffic cannot be seen. */
  isUnsupported: boolean;
  /** Another program keeps overwriting a cap. */
  contested: boolean;
}

export type DiskDecision = {
  capBytesPerSecond: number | null;
  isRaised: boolean;
  writeLimitBytesPerSecond: number | null;
};
