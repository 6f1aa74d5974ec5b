import { messageOf } from '../../model/errors.js';
import { exceeds, type Resources } from '../../model/hadoop.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { Action } from '../../model/mode.js';
import { backoffMs } from '../../model/timing/backoff.js';
import { monotonicMs } from '../../model/units.js';
import { Cluster } from '../client/cluster.js';
import { identifyNode } from '../client/node-manager.js';
import type { HadoopRest } from '../client/rest.js';
import type { NodeManagerAddress } from '../node-manager/pod.js';
import { Connection } from './connection.js';
import type { DesiredCapacity } from './desired.js';
import { FullSize } from './full-size.js';
import { restoreNode } from './journal.js';
import type { NodeJournal, SyncSettings, SyncStatus } from './model.js';
import { type CapacityHooks, CapacityPlanner } from './planner.js';
import { startDelayMs } from './policy/call-pace.js';
import { isDraining } from './policy/drain.js';
import { floorOf, HADOOP_MINIMUM, schedulerMinimum } from './policy/minimum-offer.js';
import { lackingMbOf, newsOf } from './policy/overcommit.js';
import { isSameSize } from './policy/resize.js';
import { INITIAL_CAPACITY_STATE } from './policy/step.js';
import { sizeWarningOf } from './size-warning.js';

const PERIOD_MS = { calm: 15_000, full: 5000, shrunk: 2000, readBack: 250 };
const RETRY = { firstMs: 1000, mostMs: 10_000 };
const OVERWRITTEN = { firstMs: 1000, mostMs: 60_000 };
const CALM_AFTER_ROUNDS = 3;
// Resizes in a row that did not stick, after which they are spaced out and reported.
const FREE_ATTEMPTS = 3;
const QUICK_RETRIES = 5;

/** Keeps the RM's figure for this node at the offer. */
export class NodeSync {
  private seen: Omit<SyncStatus, 'nodes' | 'calls'>;
  readonly connection: Connection;
  private calmRounds = 0;
  private isShrinkAwaited = false;
  private wasDraining = false;
  private failures = 0;
  private mayEvict = false;
  private mayPreempt = false;
  private podsNodeId: string | null = null;
  private attempts = { size: HADOOP_MINIMUM, count: 0 };
  private readonly stopping = new AbortController();
  private readonly planner: CapacityPlanner;
  private readonly fullSize: FullSize;
  readonly nodeManager: HadoopRest;

  constructor(
    private readonly settings: SyncSettings,
    private readonly journal: Journal<NodeJournal>,
    hooks: CapacityHooks,
  ) {
    const cluster = new Cluster(settings.access, this.stopping.signal);
    this.connection = new Connection(cluster, settings);
    this.nodeManager = cluster.nodeManager;
    this.planner = new CapacityPlanner(settings, this.connection, this.nodeManager, hooks);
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
      keepsLargestRequest: false,
      overcommit: null,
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
    return this.planner.state.isArmed;
  }

  /** The last call failed, a preemption would be allowed, and the fault may yet be a passing one. */
  get isWorthRetrying(): boolean {
    return this.failures > 0 && this.failures <= QUICK_RETRIES && this.mayEvict;
  }

  /** It has more allocated than it offers. */
  get isClosing(): boolean {
    const { offer, used } = this.seen;
    return offer !== null && used !== null && used.memoryMb > offer.memoryMb;
  }

  get isAwaited(): boolean {
    return this.failures === 0 && this.isShrinkAwaited;
  }

  /** A call that fails is tried again in its own time. */
  overcommitNews(sample: DesiredCapacity['overcommit'], mode: DesiredCapacity['mode']): ReturnType<typeof newsOf> {
    if (this.failures > 0) return undefined;
    if (this.mayPreempt) return newsOf(this.planner.state.overcommit, sample, monotonicMs());
    // In a large cluster the first round is minutes away, and until then only the journal knows of an earlier offer.
    const isInherited = this.seen.reported === null && this.journal.contents.node?.overcommitMs !== undefined;
    return isInherited && mode === 'enforce' && sample && lackingMbOf(sample) > 0 ? 'short' : undefined;
  }

  /** One round. `release` gives the node its size back. Returns the time until the next round. */
  async reconcile(getDesired: () => DesiredCapacity, action: Action): Promise<number> {
    try {
      const original = this.journal.contents.node;
      if (action === 'release' && original) {
        // The journal's keytab and truststore may have gone with an earlier NodeManager's directory.
        const { kerberos = original.kerberos, tls = original.tls } = this.settings.access;
        if (this.seen.state !== 'yielding') await restoreNode({ ...original, kerberos, tls });
        await this.journal.update(() => ({ node: null }));
      }
      const delayMs = await this.round(getDesired, action === 'keep');
      this.failures = 0;
      return delayMs;
    } catch (error) {
      this.connection.drop();
      this.mayEvict = getDesired().mode === 'enforce';
      this.planner.state = { ...this.planner.state, farDeadlineAtMs: null };
      this.seen = { ...this.seen, state: 'failing', error: messageOf(error), reported: null, canPreempt: false };
      return backoffMs(this.failures++, RETRY);
    }
  }

  /** Returns whether that is news. */
  moveTo({ url, nodeId }: NodeManagerAddress): boolean {
    const isNews = url !== this.nodeManager.baseUrl || nodeId !== this.podsNodeId;
    this.nodeManager.baseUrl = url;
    this.podsNodeId = nodeId;
    return isNews;
  }

  abort(): void {
    this.stopping.abort();
    this.connection.pause.skip();
  }

  private async round(getDesired: () => DesiredCapacity, mayAct: boolean): Promise<number> {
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
    const foreign = this.isOurs(node.total) ? null : node.total;
    this.wasDraining = foreign !== null && isDraining(node, this.wasDraining || this.journal.contents.node !== null);
    const yields = this.wasDraining || getDesired().yieldsTo(foreign);
    const acts = mayAct && !yields;
    this.fullSize.hasYielded ||= yields;
    const { original, hasRestarted } = await this.fullSize.find(identity, node, acts);
    if (hasRestarted) this.planner.state = INITIAL_CAPACITY_STATE;
    const capacity = { ...original.size, ...this.settings.capacity };
    const floor = floorOf(allocation, capacity, this.settings);
    const maximumMb = allocation.maximum?.memoryMb ?? this.settings.stated.maximum.memoryMb;
    const minimum = schedulerMinimum(allocation, this.settings);
    const reading = { manager, node, acts, capacity, floor, minimum, maximumMb };
    const step = await this.planner.plan(reading, getDesired);
    const { offer, calls, keepsLargestRequest } = step.decision;
    const last = calls.at(-1);
    this.isShrinkAwaited = step.isAwaited;
    this.mayPreempt = acts && node.showsTotal && getDesired().mode === 'enforce';
    this.seen = {
      state: yields ? 'yielding' : last ? 'syncing' : !offer ? 'waiting' : acts ? 'synced' : 'observing',
      error: null,
      warning: sizeWarningOf(this.settings, allocation, original.size),
      nodeId,
      resourceManager: manager.url,
      capacity,
      floor,
      offer,
      reported: node.total,
      used: node.used,
      canPreempt: node.showsTotal && !yields,
      keepsLargestRequest,
      overcommit: yields ? null : step.overcommit,
    };

    // A successor's first call may come this late.
    const waitMs = Math.ceil(this.settings.eviction.graceMs + startDelayMs(this.turnMs, 1));
    const isBeyond = step.overcommit.offeredMb + step.overcommit.placedMb > 0;
    // It is set once, so that a full disk stops no later call.
    const entry = isBeyond ? { ...original, overcommitMs: original.overcommitMs ?? waitMs } : original;
    if (last) await this.journal.update(() => ({ node: entry }));
    await this.planner.carryOut(step, reading);
    if (last) return this.pauseAfter(last.size);
    this.attempts.count = 0;
    if (!offer) return PERIOD_MS.full;
    if (acts && node.showsTotal && getDesired().memory?.preempt.length) return PERIOD_MS.readBack;
    const isFull = !exceeds(capacity, offer) && node.used.memoryMb <= offer.memoryMb;
    // A node that keeps the largest request has to notice when another takes that over.
    this.calmRounds = isFull && isSameUse && !keepsLargestRequest ? this.calmRounds + 1 : 0;
    return PERIOD_MS[this.calmRounds >= CALM_AFTER_ROUNDS ? 'calm' : isFull ? 'full' : 'shrunk'];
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
    return backoffMs(excess, OVERWRITTEN);
  }
}
