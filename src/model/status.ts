import type { CpusetStatus } from './cpuset.js';
import type { DiskStatus } from './disk.js';
import type { Event } from './events.js';
import type { KubeStatus } from './kube.js';
import type { MemoryStatus } from './memory.js';
import type { NetworkStatus } from './network.js';
import type { CpuPlan, Floor, Mode, Resources, Usage } from './plan.js';
import type { SensorName } from './sample.js';
import type { Forecasts, Shares } from './steering.js';
import type { Layout } from './topology.js';

export interface SensorStatus {
  name: SensorName;
  /** Why each better sensor is not in use. */
  passedOver: string[];
  /** eBPF: the scheduler's events since the start, and the time that the hooks took over them. */
  hooks?: { events: number; seconds: number };
}

/** Since the start. */
export interface CpuTotals {
  lostSeconds: number;
  pressureSeconds: number;
  /** The part of that in which a pod went on losing time, though YARN had been limited for it. */
  unrelievedSeconds: number;
  podsSeconds: number;
  yarnSeconds: number;
  /** YARN's CPU time above a limit that was only planned. */
  overLimitSeconds: number;
}

/** The control thread's view. It doubles as its heartbeat. */
export interface ControlStatus {
  sensor: SensorStatus;
  cpu: CpuPlan & {
    nodeCores: number;
    usage: Usage;
    /** What YARN's cgroup holds now; null when it is unlimited or absent. */
    quotaCores: number | null;
    /** Another program keeps overwriting a setting. */
    contested: boolean;
  } & CpuTotals;
  offerShare: number | null;
  /** Null while the node's memory cannot be read. */
  memory: MemoryStatus | null;
  disk: DiskStatus;
}

export const isUnderPressure = ({ cpu, memory, disk }: ControlStatus): boolean =>
  cpu.verdicts.length > 0 || Boolean(memory?.pressure) || disk.devices.some(({ verdicts }) => verdicts.length > 0);

export interface SyncStatus {
  state: 'off' | 'waiting' | 'observing' | 'syncing' | 'synced' | 'failing' | 'yielding';
  error: string | null;
  warning: string | null;
  nodeId: string | null;
  resourceManager: string | null;
  capacity: Resources | null;
  floor: Floor | null;
  offer: Resources | null;
  /** The RM's own figure for the node. */
  reported: Resources | null;
  /** What containers have booked. */
  used: Resources | null;
  canPreempt: boolean;
  /** How many nodes share the RM, which sets how often each may call it. */
  nodes: number | null;
  /** HTTP requests to the RMs since the start. */
  calls: number;
}

export interface AdoptionStatus {
  nodeManagerPid: number | null;
  containers: number;
  /** Why nothing is being adopted. */
  idleReason: string | null;
}

export interface HostLoad {
  cpuBusy: number;
  memoryTotalBytes: number;
  memoryAvailableBytes: number;
}

/** What `cotenant status --json` prints. */
export interface Status extends ControlStatus {
  version: string;
  pid: number;
  mode: Mode;
  ready: boolean;
  cgroups: { layout: Layout; podRoots: string[]; pods: number; yarn: string | null; refusal: string | null };
  /** While the journal cannot be written, nothing new is changed. */
  journalError: string | null;
  yarn: SyncStatus;
  adoption: AdoptionStatus;
  /** These two are null while they are off. */
  cpuset: CpusetStatus | null;
  network: NetworkStatus | null;
  kubernetes: KubeStatus;
  hold: (Shares & { until: string }) | null;
  forecast: Forecasts;
  host: HostLoad | null;
  /** The newest that this run has recorded. */
  trace: string | null;
  /** Why the last reload was refused. */
  reloadError: string | null;
  events: (Event & { time: string })[];
}
