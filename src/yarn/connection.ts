import type { SyncSettings } from '../model/plan.js';
import { monotonicMs } from '../model/units.js';
import { followNodeCount, turnMsOf } from '../policy/call-pace.js';
import type { RequestBounds } from '../policy/floor.js';
import type { Cluster } from './cluster.js';
import type { ResourceManager } from './resource-manager.js';

// What seldom changes is read again only once in this many turns.
const REREAD_TURNS = { usual: 20, afterFailure: 8 };
const REREAD_MS = { least: 600_000, afterFailure: 30_000 };
// A larger figure is a fault, and would silence the node for days.
const MOST_NODES = 50_000;

/** The active RM, and what is known of the cluster as a whole. */
export class Connection {
  nodes: number | undefined;
  manager: ResourceManager | undefined;
  private allocation: { bounds: RequestBounds; atMs: number } | undefined;
  /** So that a fleet which started together does not read again together. */
  private readonly spread = 1 + Math.random();
  private isDoubted = false;
  private countAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly cluster: Cluster,
    private readonly settings: SyncSettings,
  ) {
    this.nodes = settings.nodes && Math.min(MOST_NODES, settings.nodes);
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
    [this.manager, this.isDoubted] = [undefined, true];
  }

  async open(): Promise<ResourceManager> {
    this.manager ??= await this.cluster.findActive();
    const { manager } = this;
    if (monotonicMs() >= this.countAtMs) {
      // Only the pace depends on it.
      const counted = await manager.countNodes().catch(() => undefined);
      this.nodes = Math.min(MOST_NODES, followNodeCount(this.nodes ?? 1, counted ?? this.nodes ?? 1));
      this.countAtMs = monotonicMs() + (counted === undefined ? REREAD_MS.afterFailure : this.rereadMs);
    }
    return manager;
  }

  async readAllocation(manager: ResourceManager): Promise<RequestBounds> {
    const mostAgeMs = this.isDoubted ? REREAD_TURNS.afterFailure * this.turnMs : this.rereadMs;
    if (!this.allocation || monotonicMs() - this.allocation.atMs >= mostAgeMs) {
      this.allocation = { bounds: await manager.readAllocation(), atMs: monotonicMs() };
      this.isDoubted = false;
    }
    return this.allocation.bounds;
  }
}
