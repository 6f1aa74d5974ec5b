import type { Amounts, PodClass, Shares } from './ceilings.js';
import type { Labels } from './selector.js';
import type { Amount } from './units.js';

export const GROUP = 'cotenant.dev';

/** Without a kubeconfig, it is the pod's own service account. */
export interface KubeAccess {
  nodeName: string;
  kubeconfig?: string | undefined;
}

/** The little of a pod that is kept. */
export interface KubePod {
  namespace: string;
  name: string;
  uid: string;
  /** The one in its cgroup's name, which for a static pod is another. */
  cgroupUid: string;
  labels: Labels;
  priorityClass: string | null;
  priority: number;
  isBestEffort: boolean;
  isOptedOut: boolean;
  /** Bound, but not started. */
  isWaiting: boolean;
  requests: Amounts;
  /** Of Koordinator's batch resources. */
  batchRequests: Amounts;
  /** Set for a pod that has the NodeManager's label. The host is the pod's address. */
  nodeManager: { host: string | null; nodeId: string | null } | null;
}

export interface KubeNode {
  uid: string;
  labels: Labels;
  allocatable: Amounts;
  /** Koordinator's batch pool; null without Koordinator. */
  origin: Amounts | null;
}

/** What Koordinator's ConfigMap says for this node. */
export interface KoordinatorSettings {
  ratio: Shares;
  cgroupPath: string | null;
  /** Paths beneath the BestEffort tier that koordlet counts as batch work. */
  batchApplications: string[];
  setsTierQuota: boolean;
  /** The used fraction of the node's memory at which koordlet evicts pods. */
  memoryEvictThreshold: number | null;
}

export interface Pool {
  source: 'koordinator' | 'own';
  size: Amounts;
  /** By this node's training pods. */
  requested: Amounts;
  /** Koordinator has withdrawn it. */
  isStale: boolean;
}

export interface PodStatus {
  name: string;
  class: PodClass;
  protected: boolean;
  cgroups: string[];
}

export interface KubeStatus {
  /** While it is `away`, the last known state stays in force. */
  state: 'off' | 'connecting' | 'connected' | 'away';
  error: string | null;
  nodeName: string | null;
  policy: string | null;
  /** Bad input that is being ignored. */
  problems: string[];
  /** Why koordlet would take YARN for online load. */
  koordletWarning: string | null;
  writeError: string | null;
  relists: number;
  pool: Pool | null;
  pods: PodStatus[];
}

/** What kubelet wants free on a file system. An amount of inodes has its count in `bytes`. */
export type SpaceThresholds = Record<'bytes' | 'inodes', Amount[]>;

/** A running kubelet's files, as the daemon reaches them, and when it evicts pods for their file systems. */
export interface KubeletStorage extends Record<'nodefs' | 'imagefs', SpaceThresholds> {
  pid: number;
  rootDir: string;
}
