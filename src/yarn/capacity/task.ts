import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../config/schema.js';
import type { StateStore, StoredState } from '../../journal/state-store.js';
import { CEILING_TRAITS, type ControlLimits } from '../../model/ceilings.js';
import { type SpaceRequest, withSpaceRequest } from '../../model/eviction.js';
import type { ConfiguredSizes } from '../../model/hadoop.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Pool } from '../../model/kube.js';
import type { Overcommit } from '../../model/metering.js';
import { isLocal } from '../client/host-names.js';
import type { RunningContainers } from '../containers/task.js';
import type { NodeManagerAddress } from '../node-manager/pod.js';
import type { DesiredCapacity } from './desired.js';
import type { NodeJournal, UnusedMemory } from './model.js';
import { NodeSync } from './node-sync.js';
import { type Change, SyncPacer } from './pacer.js';
import type { CapacityHooks } from './planner.js';
import { firstWordTurnMs, hasLowerCeiling } from './policy/call-pace.js';
import { overcommitSampleOf } from './policy/overcommit-sample.js';
import { syncSettings } from './settings.js';
import { StoredClusterSize } from './stored-cluster-size.js';

/** What the control thread's last report asks of the RM. */
export type Requests = Pick<DesiredCapacity, 'cpuShare' | 'memory' | 'starvation'>;

export const NO_REQUESTS: Requests = { cpuShare: null, memory: null, starvation: null };

interface Inputs extends Pick<NodeBasics, 'mode' | 'action'> {
  requests: Requests;
  spaceRequest: SpaceRequest;
  containers: RunningContainers;
  nodeManager: NodeManagerAddress;
  planned: { controlLimits: Pick<ControlLimits, 'ceilings'>; rules: object; pool: Pool | null };
  yieldsTo: DesiredCapacity['yieldsTo'];
  unusedMemory: UnusedMemory | undefined;
  canPreempt: boolean;
  overcommit: Overcommit;
}

interface Parts {
  config: Config;
  stated: ConfiguredSizes;
  journal: Journal<NodeJournal>;
  store: StateStore;
}

const requestsIn = ({ requests, spaceRequest }: Inputs): Requests => ({
  ...requests,
  memory: requests.memory && withSpaceRequest(requests.memory, spaceRequest),
});

const overcommitIn = ({ unusedMemory, requests, planned }: Inputs): DesiredCapacity['overcommit'] =>
  overcommitSampleOf(unusedMemory, requests.memory, planned.controlLimits.ceilings, planned.pool);

/** Undefined if the RM has nothing new to hear. */
function changeBetween(before: Inputs['planned'], now: Inputs['planned']): Change | undefined {
  const differs = (pick: (planned: Inputs['planned']) => unknown): boolean =>
    !isDeepStrictEqual(pick(before), pick(now));
  if (before === now || !differs(({ controlLimits, pool }) => [controlLimits.ceilings, pool?.isStale]))
    return undefined;
  const isCommon = differs(({ controlLimits, rules, pool }) => [
    controlLimits.ceilings.filter(({ name }) => CEILING_TRAITS[name].isFleetWide),
    rules,
    pool?.isStale,
  ]);
  if (isCommon) return 'common';
  return hasLowerCeiling(before.controlLimits.ceilings, now.controlLimits.ceilings) ? 'fall' : 'rise';
}

/** The sync with the RM, its pace, and the memory of the cluster's size that lets a restart keep that pace. */
export class CapacityTask implements Task<Inputs> {
  readonly part = 'yarn';
  readonly sync: NodeSync;
  readonly pacer: SyncPacer;
  private readonly clusterSize: StoredState<{ nodes: number; meanNodeMb?: number }>;
  private readonly config: Config['yarn'];

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'canPreempt' | 'overcommit'>>,
    { config, stated, journal, store }: Parts,
    hooks: Omit<CapacityHooks, 'decommission'>,
  ) {
    this.config = config.yarn;
    this.clusterSize = store.open('cluster', StoredClusterSize);
    const { nodes, meanNodeMb } = this.clusterSize.found ?? {};
    const settings = { ...syncSettings(config, stated), nodes: config.yarn.nodes ?? nodes, meanNodeMb };
    const decommission = (id: string): void => node.state.containers.decommission(id);
    this.sync = new NodeSync(settings, journal, { ...hooks, decommission });
    this.pacer = new SyncPacer(this.sync, (delayMs) => {
      if (delayMs === 0) this.sync.connection.pause.skip();
      node.wake(delayMs);
    });
  }

  /** Of all the nodes that may be starting, only one can be on the RM's own machine, so that one need not wait. */
  async start(): Promise<void> {
    const { resourceManagers, callsPerSecond } = this.config;
    if (this.sync.status.nodes !== null) return this.pacer.start();
    const areLocal = await Promise.all(
      // A node that cannot list its addresses still has to wait for its turn.
      resourceManagers.map((url) => isLocal(new URL(url).hostname).catch(() => false)),
    );
    this.pacer.start(areLocal.includes(true) ? 0 : firstWordTurnMs(callsPerSecond));
  }

  notice(before: Inputs, now: Inputs): void {
    const { pacer, sync } = this;
    if (before.mode !== now.mode) pacer.follow('common');
    const change = changeBetween(before.planned, now.planned);
    if (change) pacer.follow(change);
    if (before.nodeManager !== now.nodeManager && sync.moveTo(now.nodeManager)) pacer.follow('fall');
    if (before.requests !== now.requests || before.spaceRequest !== now.spaceRequest) pacer.notice(requestsIn(now));
    if (now.requests.starvation && !before.requests.starvation) pacer.updateStarvation();
    if (before.requests !== now.requests || before.unusedMemory !== now.unusedMemory)
      pacer.followOvercommit(sync.overcommitNews(overcommitIn(now), now.mode));
    // A node that is on its way down has to take a place away before a second one comes free.
    const mayHaveEnded = sync.isClosing && before.containers !== now.containers;
    if (mayHaveEnded && before.containers.ids.some((id) => !now.containers.ids.includes(id))) pacer.follow('fall');
  }

  async run(): Promise<number> {
    const { sync, node } = this;
    const before = { nodes: sync.status.nodes, meanNodeMb: sync.connection.meanMb };
    const wantedMs = await sync.reconcile(() => this.desired(), node.state.action);
    const { nodes, state, reported, canPreempt, overcommit } = sync.status;
    const { offeredMb = 0, possibleMb = 0 } = state === 'failing' ? {} : (overcommit ?? {});
    // What was urgent still is if the round failed, or only found out how large the cluster is.
    if (state !== 'failing' && reported !== null) sync.connection.pause.resume();
    // The RM is given the benefit of the doubt until it has been asked about the node.
    node.publish({
      canPreempt: canPreempt || (state === 'waiting' && reported === null),
      overcommit: { offeredMb, possibleMb },
    });
    const { meanMb: meanNodeMb } = sync.connection;
    const isNew = nodes !== before.nodes || meanNodeMb !== before.meanNodeMb;
    // Without a mean, the RM has not said, and the count is only a guess.
    if (nodes !== null && meanNodeMb > 0 && isNew) await this.clusterSize.keep({ nodes, meanNodeMb });
    return this.pacer.restAfter(wantedMs);
  }

  abort(): void {
    this.sync.abort();
    this.pacer.stop();
  }

  private desired(): DesiredCapacity {
    const { mode, containers, planned, yieldsTo } = this.node.state;
    return {
      ...requestsIn(this.node.state),
      mode,
      running: containers.ids,
      containers: containers.list,
      ceilings: planned.controlLimits.ceilings,
      placesNothing: planned.pool?.isStale ?? false,
      overcommit: overcommitIn(this.node.state),
      yieldsTo,
    };
  }
}
