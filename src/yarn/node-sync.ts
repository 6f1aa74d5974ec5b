import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { Journal, NodeOriginal } from '../model/journal.js';
import type { Resources, SyncSettings } from '../model/plan.js';
import type { SyncStatus } from '../model/status.js';
import { monotonicMs } from '../model/units.js';
import { NO_RESIZE_MEMORY, planResize } from '../policy/resize.js';
import { identifyNode, type NodeIdentity } from './node-manager.js';
import { restoreNode } from './node-restore.js';
import { type NodeReport, ResourceManager } from './resource-manager.js';
import { HadoopRest } from './rest.js';

const PERIOD_MS = { full: 5000, shrunk: 2000, readBack: 250, firstRetry: 1000, lastRetry: 10_000 };
// Resizes in a row that did not stick, after which they are spaced out and reported.
const FREE_ATTEMPTS = 3;
const HADOOP_MINIMUM: Resources = { vcores: 1, memoryMb: 1024 };
const ASSUMED =
  'the RM does not show its minimum allocation, so 1 vcore and 1024 MB are assumed; if it is larger, set yarn.minimumOffer';

/** Keeps the RM's figure for this node at the offer. */
export class NodeSync {
  status: SyncStatus;
  private active: { manager: ResourceManager; least: Resources | undefined } | undefined;
  private memory = NO_RESIZE_MEMORY;
  private failures = 0;
  private attempts = 0;
  private readonly stopping = new AbortController();

  constructor(
    private readonly settings: SyncSettings,
    private readonly journal: Journal,
    private readonly emit: Emit,
  ) {
    const state = settings.resourceManagers.length > 0 ? 'waiting' : 'off';
    this.status = {
      state,
      error: null,
      warning: null,
      nodeId: null,
      resourceManager: null,
      capacity: null,
      offer: null,
      reported: null,
    };
  }

  /** One round. `release` gives the node its size back. Returns the time until the next round. */
  async reconcile(share: number | null, action: 'resize' | 'watch' | 'release'): Promise<number> {
    try {
      const original = this.journal.contents.node;
      if (action === 'release' && original) {
        await restoreNode(original);
        await this.journal.update(() => ({ node: null }));
      }
      const delayMs = await this.round(share, action === 'resize');
      this.failures = 0;
      return delayMs;
    } catch (error) {
      // It may have failed over, or restarted with other settings.
      this.active = undefined;
      this.memory = { ...this.memory, farDeadlineAtMs: null };
      this.status = { ...this.status, state: 'failing', error: messageOf(error), reported: null };
      return Math.min(PERIOD_MS.lastRetry, PERIOD_MS.firstRetry * 2 ** this.failures++);
    }
  }

  abort(): void {
    this.stopping.abort();
  }

  private rest(url: string): HadoopRest {
    return new HadoopRest(url, this.settings.user, this.stopping.signal);
  }

  private async round(share: number | null, acts: boolean): Promise<number> {
    const identity = await identifyNode(this.rest(this.settings.nodeManager));
    const { nodeId } = identity;
    this.status = { ...this.status, nodeId };
    const { manager, least } = this.active ?? (await this.connect());
    const node = await manager.readNode(nodeId);
    if (!node.isResizable) throw new Error(`${nodeId} is ${node.state}, so it is left alone`);

    const original = await this.originalOf(identity, node, acts);
    const capacity = { ...original.size, ...this.settings.capacity };
    const warning = least || this.settings.minimumOffer.memoryMb ? null : ASSUMED;
    const seen = { error: null, warning, nodeId, resourceManager: manager.url, capacity, reported: node.total };
    if (share === null) {
      this.status = { ...seen, state: 'waiting', offer: null };
      return PERIOD_MS.full;
    }
    const floorOf = (key: keyof Resources): number =>
      Math.max((least ?? HADOOP_MINIMUM)[key], Math.min(capacity[key], this.settings.minimumOffer[key] ?? 0));
    const minimum = { vcores: floorOf('vcores'), memoryMb: floorOf('memoryMb') };
    const { offer, call, memory } = planResize(this.memory, { atMs: monotonicMs(), share, capacity, minimum, node });
    this.status = { ...seen, state: !acts ? 'observing' : call ? 'syncing' : 'synced', offer };
    if (!acts || !call) {
      this.memory = { ...this.memory, cap: memory.cap };
      this.attempts = 0;
      return share < 1 ? PERIOD_MS.shrunk : PERIOD_MS.full;
    }

    if (node.customResources.length > 0) {
      throw new Error(`${nodeId} has ${node.customResources.join(', ')}, which a resize over REST would set to zero`);
    }
    await this.journal.update(() => ({ node: original }));
    await manager.resize(nodeId, call.size, call.timeoutMs);
    this.memory = memory;
    this.emit({ type: 'node_resized', nodeId, from: node.total, to: call.size, timeoutMs: call.timeoutMs });
    const excess = ++this.attempts - FREE_ATTEMPTS;
    if (excess <= 0) return PERIOD_MS.readBack;
    this.status = {
      ...this.status,
      state: 'failing',
      error: 'resizes do not last; something else may be setting the size',
    };
    return Math.min(6 * PERIOD_MS.lastRetry, PERIOD_MS.firstRetry * 2 ** excess);
  }

  private async connect(): Promise<NonNullable<NodeSync['active']>> {
    const manager = await ResourceManager.findActive(this.settings.resourceManagers.map((url) => this.rest(url)));
    this.active = { manager, least: await manager.readMinimum() };
    return this.active;
  }

  /** Once the daemon has resized the node, the RM's figure is an echo, and only the journal knows the full size. */
  private async originalOf(
    { nodeId, startedAt }: NodeIdentity,
    node: NodeReport,
    acts: boolean,
  ): Promise<NodeOriginal> {
    const { nodeManager, resourceManagers, user } = this.settings;
    const fresh = { nodeId, nodeManagerStartedAt: startedAt, size: node.total, nodeManager, resourceManagers, user };
    const known = this.journal.contents.node;
    if (!known) return fresh;
    if (known.nodeId === nodeId && known.nodeManagerStartedAt === startedAt) return { ...fresh, size: known.size };
    if (node.healthReportedAt < startedAt)
      throw new Error(`the restarted NodeManager ${nodeId} has not registered yet`);
    if (acts) await this.journal.update(() => ({ node: null }));
    this.memory = NO_RESIZE_MEMORY;
    return fresh;
  }
}
