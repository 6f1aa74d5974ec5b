import type { ContainerTraits, Framework } from '../../model/containers.js';
import type { ContainerEvicted, EvictionReason, EvictionSettings, MemoryRequest } from '../../model/eviction.js';
import type { ClusterAccess, ConfiguredSizes, Floor, Resources } from '../../model/hadoop.js';
import type { StepRecord } from '../../model/interfaces/policy.js';
import type { Overcommit } from '../../model/metering.js';
import type { Mode } from '../../model/mode.js';

// What the capacity plan is given, and what it decides. Traces store both.

/** A container as the RM has allocated it. One that has no cgroup yet has no unreclaimable memory, and counts as the newest. */
export interface AllocatedContainer extends ContainerTraits {
  id: string;
  startTime: number;
  memoryMb: number;
  unreclaimableBytes: number | null;
  framework?: Framework | undefined;
  canDecommission?: boolean | undefined;
}

/** Another node, as the RM lists it. */
export interface Peer {
  id: string;
  totalMb: number;
  usedMb: number;
  freeVcores?: number | undefined;
}

export interface ClusterLoad {
  availableMb: number;
  pendingMb: number;
  totalMb: number;
  /** Less those that are pending. */
  freeVcores?: number | undefined;
}

/** What rules overcommit out, whatever containers use. */
type OvercommitObstacle = 'elastic' | 'queueing' | 'pod_requests' | 'unstated_size' | 'unknown';
/** What holds all that is allocated. */
type OvercommitLimit = 'limit' | 'planned' | 'maximum_allocation';
/** Why no more is offered. */
export type OvercommitBound =
  | OvercommitObstacle
  | OvercommitLimit
  | ('unused' | 'room' | 'ceiling' | 'cpu' | 'rising' | 'not_full' | 'paused' | 'mode' | 'no_preemption');

/** The figures for overcommit that change slowly. */
export interface UnusedMemory {
  allocatedMb: number;
  /** By the peaks of the containers that have stopped growing. */
  unusedMb: number;
  /** What pods have requested, and do not use yet. */
  promisedBytes: number;
  /** On the containers together. It is infinite where there is none. */
  limitBytes: number;
  obstacle: OvercommitObstacle | null;
}

export interface OvercommitSample extends Pick<UnusedMemory, 'allocatedMb' | 'unusedMb' | 'obstacle'> {
  usedMb: number;
  /** What containers can really hold, beside the reserve and all that pods use or have requested. */
  roomMb: number;
  limits: { name: OvercommitLimit; memoryMb: number }[];
}

export interface CapacitySample {
  atMs: number;
  /** From 0 to 1. */
  random: number;
  node: { id: string; total: Resources; used: Resources; containers: number; canPreempt: boolean };
  capacity: Resources;
  floor: Floor;
  /** The scheduler's. Under it, the NodeManager is shut down when it next registers. */
  minimum: Resources;
  /** Which parts of the floor `yarn.minimumOffer` states. */
  isFloorStated: Record<keyof Resources, boolean>;
  /** `meanMb` is the greatest mean size of a node that has been seen. `listEveryMs` is how often each may list all. */
  cluster: { nodes: number; meanMb: number; listEveryMs: number };
  cpuShare: number | null;
  /** Null while the node's memory cannot be read. */
  memory: MemoryRequest | null;
  /** What the planned ceilings let the RM allocate, and how much of the rest a pod is waiting for. */
  planned: { memoryMb: number; awaitedMb: number };
  placesNothing: boolean;
  /** `jvms` is how many the floor keeps alive. */
  starvation: { forMs: number; jvms: number } | null;
  /** The containers that have a cgroup here. */
  running: string[];
  /** Absent while nothing is known to lie unused. */
  overcommit?: OvercommitSample | undefined;
  /** These three each cost a call, so they are present only if the plan asked. Null is a call that failed. */
  containers?: AllocatedContainer[];
  peers?: Peer[] | null;
  load?: ClusterLoad | null;
}

export interface CapacityContext {
  settings: { eviction: EvictionSettings; overcommit?: number | undefined; controlLimits?: undefined };
  permissions: { mode: Mode };
}

export interface Resize {
  size: Resources;
  timeoutMs: number;
}

export type CapacityDecision = {
  /** What the node would like to have. Null until there is enough history. */
  offer: Resources | null;
  /** It stays large, so that the RM goes on accepting the largest request. */
  keepsLargestRequest: boolean;
  /** In order. A preemption takes two. */
  calls: Resize[];
  preempt: string[];
  decommission: string[];
  reason: EvictionReason | null;
};

export interface SyncSettings {
  stated: ConfiguredSizes;
  access: ClusterAccess;
  capacity: Partial<Resources>;
  minimumOffer: Partial<Resources>;
  eviction: EvictionSettings;
  /** The ceiling, as a multiple of the size. Undefined is off. */
  overcommit?: number | undefined;
  /** For all nodes together. */
  callsPerSecond: number;
  /** Until the RM has said. */
  nodes: number | undefined;
  meanNodeMb?: number | undefined;
}

export interface OvercommitStatus extends Overcommit {
  /** Null is off. */
  ceiling: number | null;
  /** What is allocated because of it. */
  placedMb: number;
  bound: OvercommitBound;
}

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
  /** What is allocated to containers. */
  used: Resources | null;
  canPreempt: boolean;
  /** It would shrink, but stays large so that the RM goes on accepting the largest request. */
  keepsLargestRequest: boolean;
  overcommit: OvercommitStatus | null;
  /** How many nodes share the RM, which sets how often each may call it. */
  nodes: number | null;
  /** HTTP requests to the RMs since the start. */
  calls: number;
}

export type CapacityEvent =
  | ContainerEvicted
  | { type: 'executor_decommissioned'; container: string; reason: EvictionReason; deadlineMs: number }
  | { type: 'node_resized'; nodeId: string; from: Resources; to: Resources; timeoutMs: number };

/** The node's size at the RM before the first resize, and how to reach the RM again without any configuration. */
export interface NodeOriginal extends ClusterAccess {
  nodeId: string;
  nodeManagerStartedAt: number;
  size: Resources;
  /** Only if the node may be overcommitted: how long that may last while no daemon runs. */
  overcommitMs?: number | undefined;
}

export interface NodeJournal {
  node: NodeOriginal | null;
}

export type CapacityRecord = StepRecord<'capacity', CapacityContext, CapacitySample, CapacityDecision>;
