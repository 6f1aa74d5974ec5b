import { EVICTORS_UNSEEN } from '../ceilings/cluster-rules.js';
import type { PlannedLimits } from '../ceilings/planner.js';
import type { CeilingsInputs } from '../ceilings/task.js';
import type { DiscoveryInputs } from '../cgroup/discovery/topology-watcher.js';
import type { Config } from '../config/schema.js';
import type { HostLoad } from '../host/load.js';
import { NO_CPUSET_LIMITS } from '../model/ceilings.js';
import type { Observed } from '../model/containers.js';
import { NO_SPACE_REQUEST, type SpaceRequest } from '../model/eviction.js';
import type { Service } from '../model/hadoop.js';
import type { NodeBasics } from '../model/interfaces/task.js';
import type { Harm } from '../model/interfaces/view.js';
import type { KubeletStorage } from '../model/kube.js';
import { type Metering, NO_OVERCOMMIT, type Overcommit } from '../model/metering.js';
import type { Topology } from '../model/topology.js';
import type { DiskFacts, WritebackShares } from '../resources/disk/model.js';
import type { ControlStatus } from '../resources/index.js';
import type { DesiredCapacity } from '../yarn/capacity/desired.js';
import type { UnusedMemory } from '../yarn/capacity/model.js';
import { NO_REQUESTS, type Requests } from '../yarn/capacity/task.js';
import { type ContainerOutputs, NO_CONTAINERS } from '../yarn/containers/task.js';
import type { NodeManagerAddress } from '../yarn/node-manager/pod.js';

/** All that the main thread's tasks know of each other. Each key has one publisher. */
export interface NodeState extends NodeBasics, ContainerOutputs, DiscoveryInputs, CeilingsInputs {
  planned: PlannedLimits;
  nodeManager: NodeManagerAddress;
  observed: Observed | undefined;
  yieldsTo: DesiredCapacity['yieldsTo'];
  canPreempt: boolean;
  host: HostLoad | null;
  services: Service[];
  kubeletStorage: KubeletStorage | undefined;
  diskFacts: DiskFacts | undefined;
  writeback: WritebackShares;
  spaceRequest: SpaceRequest;
  /** The ledger's last reading. */
  metering: Metering | undefined;
  unusedMemory: UnusedMemory | undefined;
  overcommit: Overcommit;
  /** The control thread's last report, and the three things that follow from it. */
  control: ControlStatus | undefined;
  requests: Requests;
  isCpuShort: boolean;
  harms: Harm[];
}

export function initialState(config: Config, topology: Topology, planned: PlannedLimits): NodeState {
  return {
    mode: 'observe',
    action: 'watch',
    topology,
    planned,
    cluster: undefined,
    cpusetLimits: NO_CPUSET_LIMITS,
    ...EVICTORS_UNSEEN,
    nodeManager: { url: config.yarn.nodeManager, nodeId: null },
    nodeManagerCgroup: { yarnPod: undefined, nodeManagerPath: undefined },
    createdCgroups: 0,
    containerChanges: 0,
    observed: undefined,
    containers: NO_CONTAINERS,
    running: undefined,
    containerFacts: undefined,
    yarnDemand: undefined,
    yieldsTo: () => false,
    canPreempt: config.yarn.resourceManagers.length > 0,
    host: null,
    services: [],
    kubeletStorage: undefined,
    diskFacts: undefined,
    writeback: {},
    spaceRequest: NO_SPACE_REQUEST,
    metering: undefined,
    unusedMemory: undefined,
    overcommit: NO_OVERCOMMIT,
    control: undefined,
    requests: NO_REQUESTS,
    isCpuShort: false,
    harms: [],
  };
}
