import type { LimitsPlanner } from '../ceilings/planner.js';
import { CeilingsTask } from '../ceilings/task.js';
import { TopologyWatcher } from '../cgroup/discovery/topology-watcher.js';
import type { Config } from '../config/schema.js';
import { cgroupHints, kubeAccess } from '../config/settings.js';
import { hostLoadTask } from '../host/load.js';
import { ownMemoryTask } from '../host/own-memory.js';
import { journalRetryTask } from '../journal/file.js';
import type { StateStore } from '../journal/state-store.js';
import { koordletTask } from '../kube/koordinator/gates.js';
import { kubeletTask } from '../kube/kubelet.js';
import type { NodeSummary } from '../kube/report/reporter.js';
import { KubeTask } from '../kube/task.js';
import { placesOf } from '../ledger/container-log/places.js';
import { ContainerLogTask } from '../ledger/container-log/task.js';
import type { Ledger } from '../ledger/ledger.js';
import { LedgerTask } from '../ledger/task.js';
import type { Emit } from '../model/events.js';
import type { ConfiguredSizes } from '../model/hadoop.js';
import type { Hierarchies } from '../model/topology.js';
import { failSafeTask } from '../resources/cpu/fail-safe-task.js';
import { CpusetTask } from '../resources/cpuset/task.js';
import { SpaceTask } from '../resources/disk/space/task.js';
import { DiskTask } from '../resources/disk/task.js';
import { WritebackTask } from '../resources/disk/writeback-task.js';
import { networkSettings } from '../resources/network/settings.js';
import { NetworkTask } from '../resources/network/task.js';
import type { DaemonEvent } from '../telemetry/views.js';
import { AdoptionTask } from '../yarn/adoption/task.js';
import type { CapacityRecord } from '../yarn/capacity/model.js';
import { UnusedMemoryTask } from '../yarn/capacity/overcommit/unused-memory.js';
import { CapacityTask } from '../yarn/capacity/task.js';
import { listContainers } from '../yarn/client/node-manager.js';
import { ownersTask } from '../yarn/containers/owners-task.js';
import { containersTask, nestingTask } from '../yarn/containers/task.js';
import { CoverageTask } from '../yarn/coverage/task.js';
import { ServicesTask } from '../yarn/services/task.js';
import type { LastingFailures } from './lasting-failures.js';
import type { NodeState } from './node-state.js';
import type { WholeJournal } from './restore.js';
import type { Scheduler } from './scheduler.js';

export interface TaskParts {
  config: Config;
  stated: ConfiguredSizes;
  hierarchies: Hierarchies;
  journal: WholeJournal;
  store: StateStore;
  ledger: Ledger;
  planner: LimitsPlanner;
  emit: Emit<DaemonEvent>;
  record(step: CapacityRecord): void;
  summarize(): NodeSummary | undefined;
  warn(topic: string, warning: string | null): void;
  failures: LastingFailures;
}

/** Those that have a status, or that the daemon calls for an operator or on its way up or down. */
export interface Tasks {
  discovery: TopologyWatcher;
  ceilings: CeilingsTask;
  kube: KubeTask | undefined;
  capacity: CapacityTask;
  adoption: AdoptionTask;
  coverage: CoverageTask;
  cpuset: CpusetTask;
  network: NetworkTask;
  services: ServicesTask;
  space: SpaceTask;
  disk: DiskTask;
  writeback: WritebackTask;
  ledger: LedgerTask;
  containerLog: ContainerLogTask;
}

/** All the work of the main thread. */
export function addTasks(scheduler: Scheduler<NodeState>, parts: TaskParts): Tasks {
  const { config, hierarchies, journal, emit, record } = parts;
  const access = kubeAccess(config);
  const capacity = scheduler.add((node) => new CapacityTask(node, parts, { emit, record }));
  const { nodeManager } = capacity.sync;
  scheduler.add((node) => containersTask(node, parts, nodeManager));
  scheduler.add((node) => ownersTask(node, parts.ledger.owners, capacity.sync.connection));
  scheduler.add((node) => new UnusedMemoryTask(node, parts, nodeManager));
  scheduler.add((node) => nestingTask(node, hierarchies, emit));
  scheduler.add((node) => failSafeTask(node, journal));
  scheduler.add(() => journalRetryTask(journal));
  scheduler.add(hostLoadTask);
  scheduler.add(ownMemoryTask);
  scheduler.add(koordletTask);
  // With a stated threshold, memory does not depend on kubelet's file.
  const onUnknown = (warning: string | null): void =>
    parts.config.memory.kubeletThreshold === undefined
      ? parts.failures.set('memory', 'kubelet', warning)
      : parts.warn('kubelet', warning);
  scheduler.add((node) => kubeletTask(node, parts, onUnknown));
  return {
    capacity,
    discovery: scheduler.add((node) => new TopologyWatcher(node, hierarchies, cgroupHints(config))),
    ceilings: scheduler.add((node) => new CeilingsTask(node, parts.planner)),
    kube: access && scheduler.add((node) => new KubeTask(node, access, parts)),
    adoption: scheduler.add((node) => new AdoptionTask(node, parts, nodeManager, emit)),
    coverage: scheduler.add((node) => new CoverageTask(node, parts, nodeManager)),
    cpuset: scheduler.add((node) => new CpusetTask(node, parts, () => listContainers(nodeManager), emit)),
    network: scheduler.add((node) => new NetworkTask(node, networkSettings(config.network), hierarchies, journal)),
    services: scheduler.add((node) => new ServicesTask(node, parts)),
    space: scheduler.add((node) => new SpaceTask(node, parts, nodeManager, emit)),
    disk: scheduler.add((node) => new DiskTask(node, parts)),
    ledger: scheduler.add((node) => new LedgerTask(node, parts.ledger)),
    containerLog: scheduler.add(
      (node) =>
        new ContainerLogTask(node, {
          isEnabled: config.ledger.containerLogs,
          findPlaces: placesOf(nodeManager, () => scheduler.state.services.map(({ pid }) => pid)),
          warn: (warning) => parts.warn('container logs', warning),
        }),
    ),
    writeback: scheduler.add((node) => new WritebackTask(node, parts)),
  };
}
