import type { SyncSettings } from '../model/plan.js';
import { monotonicMs } from '../model/units.js';
import { followNodeCount, turnMsOf } from '../policy/call-pace.js';
import type { Allocation } from '../policy/floor.js';
import type { Cluster } from './cluster.js';
import type { ResourceManager } from './resource-manager.js';

// What seldom changes is read again only once in this many turns.
const TURNS = { allocation: 100, nodes: 20 };
const LEAST_RECOUNT_MS = 600_000;
// A larger figure is a fault, and would silence the node for days.
const MOST_NODES = 50_000;

/** The active RM, and what is known of the cluster as a whole. */
export class Connection {
  nodes: number | undefined;
  private manager: ResourceManager | undefined;
  private allocation: { bounds: Allocation; atMs: number; from: ResourceManager } | undefined;
  private countedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly cluster: Cluster,
    private readonly settings: SyncSettings,
  ) {
    this.nodes = settings.nodes;
  }

  get turnMs(): number {
    return turnMsOf(this.nodes ?? 1, this.settings.callsPerSecond);
  }

  get calls(): number {
    return this.cluster.resourceManagers.reduce((sum, { calls }) => sum + calls, 0);
  }

  /** It may have failed over, or restarted with other settings. */
  drop(): void {
    this.manager = undefined;
  }

  async open(): Promise<ResourceManager> {
    this.manager ??= await this.cluster.findActive();
    const { manager } = this;
    if (monotonicMs() - this.countedAtMs >= Math.max(LEAST_RECOUNT_MS, TURNS.nodes * this.turnMs)) {
      this.countedAtMs = monotonicMs();
      // Only the pace depends on it.
      const counted = await manager.countNodes().catch(() => this.nodes ?? 1);
      this.nodes = Math.min(MOST_NODES, followNodeCount(this.nodes ?? 1, counted));
    }
    return manager;
  }

  async readAllocation(manager: ResourceManager): Promise<Allocation> {
    const { allocation: known } = this;
    if (known && (known.from === manager || monotonicMs() - known.atMs < TURNS.allocation * this.turnMs)) {
      return known.bounds;
    }
    this.allocation = { bounds: await manager.readAllocation(), atMs: monotonicMs(), from: manager };
    return this.allocation.bounds;
  }
}
