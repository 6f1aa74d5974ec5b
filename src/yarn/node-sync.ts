import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { Journal } from '../model/journal.js';
import type { Resources, SyncSettings } from '../model/plan.js';
import type { SyncStatus } from '../model/status.js';
import { monotonicMs } from '../model/units.js';
import { floorOf, HADOOP_MINIMUM, schedulerMinimum } from '../policy/floor.js';
import { plannedBookings } from '../policy/planned.js';
import {
  afterPreemption,
  FAR_DEADLINE_MS,
  isSameSize,
  NO_RESIZE_MEMORY,
  PREEMPT_NOW,
  planResize,
} from '../policy/resize.js';
import { Cluster } from './cluster.js';
import { Connection } from './connection.js';
import { FullSize } from './full-size.js';
import { identifyNode } from './node-manager.js';
import type { Whereabouts } from './node-manager-pod.js';
import { restoreNode } from './node-restore.js';
import { Preemptor, type Wishes } from './preemptor.js';
import type { HadoopRest } from './rest.js';
import { sizeWarningOf } from './size-warning.js';

const PERIOD_MS = { calm: 15_000, full: 5000, shrunk: 2000, readBack: 250, firstRetry: 1000, lastRetry: 10_000 };
const CALM_AFTER_ROUNDS = 3;
// Resizes in a row that did not stick, after which they are spaced out and reported.
const FREE_ATTEMPTS = 3;
const QUICK_RETRIES = 5;

/** Keeps the RM's figure for this node at the offer. */
export class NodeSync {
  private seen: Omit<SyncStatus, 'nodes' | 'calls'>;
  readonly connection: Connection;
  private calmRounds = 0;
  private memory = NO_RESIZE_MEMORY;
  private failures = 0;
  private mayEvict = false;
  private podsNodeId: string | null = null;
  private attempts = { size: HADOOP_MINIMUM, count: 0 };
  private readonly stopping = new AbortController();
  private readonly preemptor: Preemptor;
  private readonly fullSize: FullSize;
  readonly nodeManager: HadoopRest;

  constructor(
    private readonly settings: SyncSettings,
    private readonly journal: Journal,
    private readonly emit: Emit,
  ) {
    const cluster = new Cluster(settings.access, this.stopping.signal);
    this.connection = new Connection(cluster, settings);
    this.nodeManager = cluster.nodeManager;
    this.preemptor = new Preemptor(settings.eviction, this.nodeManager, emit);
    this.fullSize = new FullSize(settings, journal, this.nodeManager);
    const state = settings.access.resourceManagers.length > 0 ? 'waiting' : 'off';
    this.seen = {
      state,
      error: null,
      warning: null,
      nodeId: null,
      resourceManager: null,
      capacity: null,
      floor: null,
      offer: null,
      reported: null,
      used: null,
      canPreempt: false,
    };
  }

  get status(): SyncStatus {
    const { nodes = null, calls } = this.connection;
    return { ...this.seen, nodes, calls };
  }

  get turnMs(): number {
    return this.connection.turnMs;
  }

  /** The RM still holds the expired deadline of a preemption. */
  get isArmed(): boolean {
    return this.memory.isArmed;
  }

  /** The last call failed, a preemption would be allowed, and the fault may yet be a passing one. */
  get isWorthRetrying(): boolean {
    return this.failures > 0 && this.failures <= QUICK_RETRIES && this.mayEvict;
  }

  get isAwaited(): boolean {
    return this.failures === 0 && this.preemptor.isAwaited;
  }

  /** One round. `release` gives the node its size back. Returns the time until the next round. */
  async reconcile(wish: () => Wishes, action: 'resize' | 'watch' | 'release'): Promise<number> {
    try {
      const original = this.journal.contents.node;
      if (action === 'release' && original) {
        if (this.seen.state !== 'yielding') await restoreNode(original);
        await this.journal.update(() => ({ node: null }));
      }
      const delayMs = await this.round(wish, action === 'resize');
      this.failures = 0;
      return delayMs;
    } catch (error) {
      this.connection.drop();
      this.mayEvict = wish().mayEvict;
      this.memory = { ...this.memory, farDeadlineAtMs: null };
      this.seen = { ...this.seen, state: 'failing', error: messageOf(error), reported: null, canPreempt: false };
      return Math.min(PERIOD_MS.lastRetry, PERIOD_MS.firstRetry * 2 ** this.failures++);
    }
  }

  /** Returns whether that is news. */
  moveTo({ url, nodeId }: Whereabouts): boolean {
    const isNews = url !== this.nodeManager.baseUrl || nodeId !== this.podsNodeId;
    [this.nodeManager.baseUrl, this.podsNodeId] = [url, nodeId];
    return isNews;
  }

  abort(): void {
    this.stopping.abort();
  }

  private async round(wish: () => Wishes, mayAct: boolean): Promise<number> {
    const identity = await identifyNode(this.nodeManager);
    const { nodeId } = identity;
    this.seen = { ...this.seen, nodeId };
    if (this.podsNodeId && this.podsNodeId !== nodeId) {
      throw new Error(`${this.nodeManager.baseUrl} is ${nodeId}, but its pod’s node-id is ${this.podsNodeId}`);
    }
    const isFirstWord = this.connection.nodes === undefined;
    const manager = await this.connection.open();
    // The rest of a start can now be spread out.
    if (isFirstWord) return 0;
    const allocation = await this.connection.readAllocation(manager);
    const node = await manager.readNode(nodeId);
    if (!node.isResizable) throw new Error(`${nodeId} is ${node.state}, so it is left alone`);

    const isSameUse = this.seen.used !== null && isSameSize(this.seen.used, node.used);
    const early = wish();
    const yields = early.yieldsTo(this.isOurs(node.total) ? null : node.total);
    const acts = mayAct && !yields;
    this.fullSize.hasYielded ||= yields;
    const { original, hasRestarted } = await this.fullSize.find(identity, node, acts);
    if (hasRestarted) this.memory = NO_RESIZE_MEMORY;
    const capacity = { ...original.size, ...this.settings.capacity };
    const floor = floorOf(allocation, capacity, this.settings);
    const warning = sizeWarningOf(this.settings, allocation, original.size);
    const canPreempt = node.showsTotal && !yields;
    const seen = {
      error: null,
      warning,
      nodeId,
      resourceManager: manager.url,
      capacity,
      floor,
      reported: node.total,
      used: node.used,
      canPreempt,
    };
    const minimum = floor.size;
    const planned = plannedBookings(early.ceilings, capacity.memoryMb, early.memory?.node.totalBytes);
    const { keptMb, preemption } = await this.preemptor.plan(
      node,
      { planned, floor: minimum, minimum: schedulerMinimum(allocation, this.settings), offer: this.seen.offer },
      canPreempt ? wish : () => ({ ...wish(), mayEvict: false }),
    );

    const { cpuShare, memory: plan, placesNothing } = wish();
    const admission = placesNothing ? 'closed' : (plan?.admission ?? 'open');
    const room = { share: plan?.offerShare ?? 1, admission, keptMb, plannedMb: planned.memoryMb };
    if (cpuShare === null && room.admission === 'open') {
      this.seen = { ...seen, state: yields ? 'yielding' : 'waiting', offer: null };
      return PERIOD_MS.full;
    }
    const share = cpuShare ?? 1;
    const resize = planResize(this.memory, { atMs: monotonicMs(), share, room, capacity, minimum, node });
    const { offer, memory } = resize;
    const call = preemption ? { size: preemption.size, timeoutMs: PREEMPT_NOW } : resize.call;
    this.seen = { ...seen, state: yields ? 'yielding' : !acts ? 'observing' : call ? 'syncing' : 'synced', offer };
    if (!acts || !call) {
      this.memory = { ...this.memory, cap: memory.cap, heldMb: memory.heldMb };
      this.attempts.count = 0;
      if (acts && canPreempt && plan?.preempt.length) return PERIOD_MS.readBack;
      const isFull = isSameSize(offer, capacity) && node.used.memoryMb <= offer.memoryMb;
      this.calmRounds = isFull && isSameUse ? this.calmRounds + 1 : 0;
      return PERIOD_MS[this.calmRounds >= CALM_AFTER_ROUNDS ? 'calm' : isFull ? 'full' : 'shrunk'];
    }

    await this.journal.update(() => ({ node: original }));
    // Noted first: a request that fails may still have landed.
    if (preemption) this.memory = afterPreemption(memory);
    await manager.resize(node, call.size, call.timeoutMs);
    this.emit({ type: 'node_resized', nodeId, from: node.total, to: call.size, timeoutMs: call.timeoutMs });
    if (preemption) {
      this.preemptor.noteSent(preemption);
      // At once, so that not even a stop leaves the expired deadline behind, or the node under its floor.
      const memoryMb = Math.max(call.size.memoryMb + 1, minimum.memoryMb);
      await manager.resize(node, { ...call.size, memoryMb }, FAR_DEADLINE_MS);
      this.memory = { ...this.memory, isArmed: false };
      return PERIOD_MS.readBack;
    }
    this.memory = memory;
    return this.pauseAfter(call.size);
  }

  private isOurs(size: Resources): boolean {
    const known = [this.attempts.size, this.journal.contents.node?.size];
    return known.some((one) => one && isSameSize(one, size));
  }

  private pauseAfter(size: Resources): number {
    this.attempts = { size, count: isSameSize(size, this.attempts.size) ? this.attempts.count + 1 : 1 };
    const excess = this.attempts.count - FREE_ATTEMPTS;
    if (excess <= 0) return PERIOD_MS.readBack;
    const error = 'resizes do not last; something else may be setting the size';
    this.seen = { ...this.seen, state: 'failing', error };
    return Math.min(6 * PERIOD_MS.lastRetry, PERIOD_MS.firstRetry * 2 ** excess);
  }
}
