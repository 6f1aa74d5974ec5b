import { monotonicMs } from '../../model/units.js';
import type { Cluster } from '../client/cluster.js';
import type { ResourceManager } from '../client/resource-manager.js';
import type { CapacitySample, Peer, SyncSettings } from './model.js';
import { Pause } from './pause.js';
import { followNodeCount, listEveryMsOf, readGapMs, turnMsOf } from './policy/call-pace.js';
import { SMALL_CLUSTER } from './policy/largest-request.js';
import type { RequestBounds } from './policy/minimum-offer.js';

// What seldom changes is read again only once in this many turns.
const REREAD_TURNS = { usual: 20, afterFailure: 8 };
const REREAD_MS = { least: 600_000, afterFailure: 30_000 };
// A larger figure is a fault, and would silence the node for days.
const MOST_NODES = 50_000;

/** The active RM, and what is known of the cluster as a whole. */
export class Connection {
  nodes: number | undefined;
  /** The greatest mean size of a node that has been seen, since a shrunken cluster does not show its nodes' sizes. */
  meanMb: number;
  /** As the RM last showed. `nodes` errs on the high side, and by that too few would keep the largest request. */
  private counted: number | undefined;
  manager: ResourceManager | undefined;
  private allocation: { bounds: RequestBounds; atMs: number } | undefined;
  /** So that a fleet which started together does not read again together. */
  private readonly spread = 1 + Math.random();
  /** When the settings are to be read again because of a failure. */
  private doubtAtMs: number | undefined;
  readonly pause = new Pause();
  private countAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly cluster: Cluster,
    private readonly settings: SyncSettings,
  ) {
    this.nodes = settings.nodes && Math.min(MOST_NODES, settings.nodes);
    this.meanMb = settings.meanNodeMb ?? 0;
  }

  get size(): CapacitySample['cluster'] {
    const { nodes = 1, counted = nodes, meanMb } = this;
    return { nodes: counted, meanMb, listEveryMs: listEveryMsOf(counted, this.settings.callsPerSecond) };
  }

  get turnMs(): number {
    return turnMsOf(this.nodes ?? 1, this.settings.callsPerSecond);
  }

  get calls(): number {
    return this.cluster.resourceManagers.reduce((sum, { calls }) => sum + calls, 0);
  }

  private get rereadMs(): number {
    return Math.max(REREAD_MS.least, REREAD_TURNS.usual * this.turnMs) * this.spread;
  }

  /** It may have failed over, or restarted with other settings. */
  drop(): void {
    this.manager = undefined;
    // A whole fleet sees the same failure, and these reads cost each node two turns' calls.
    const spreadMs = REREAD_TURNS.afterFailure * this.turnMs;
    const earliestMs = (this.allocation?.atMs ?? 0) + spreadMs;
    this.doubtAtMs ??= Math.max(earliestMs, monotonicMs() + spreadMs * Math.random());
  }

  async open(): Promise<ResourceManager> {
    this.manager ??= await this.cluster.findActive();
    const { manager } = this;
    if (monotonicMs() >= this.countAtMs) {
      const metrics = await manager.readMetrics().catch(() => undefined);
      this.nodes = Math.min(MOST_NODES, followNodeCount(this.nodes ?? 1, metrics?.nodes ?? this.nodes ?? 1));
      if (metrics) this.counted = Math.min(MOST_NODES, Math.max(1, metrics.nodes));
      if (metrics?.nodes) this.meanMb = Math.max(this.meanMb, Math.round(metrics.totalMb / metrics.nodes));
      // A small cluster can afford to notice a new node soon.
      const isCheap = !metrics || this.nodes <= SMALL_CLUSTER;
      this.countAtMs = monotonicMs() + (isCheap ? REREAD_MS.afterFailure : this.rereadMs);
    }
    return manager;
  }

  async listPeers(manager: ResourceManager): Promise<Peer[]> {
    const peers = await manager.listPeers(this.nodes ?? 1);
    this.counted = Math.max(1, peers.length);
    return peers;
  }

  async readAllocation(manager: ResourceManager): Promise<RequestBounds> {
    const { allocation, doubtAtMs = Number.POSITIVE_INFINITY } = this;
    if (allocation && monotonicMs() < Math.min(doubtAtMs, allocation.atMs + this.rereadMs)) return allocation.bounds;
    const bounds = await manager.readAllocation(() => this.pause.take(readGapMs(this.turnMs)));
    this.allocation = { bounds, atMs: monotonicMs() };
    this.doubtAtMs = undefined;
    return bounds;
  }
}
