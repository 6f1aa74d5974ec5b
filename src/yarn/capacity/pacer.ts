import { takeTurn } from '../../model/timing/pacing.js';
import { monotonicMs } from '../../model/units.js';
import type { NodeSync } from './node-sync.js';
import {
  changeKeyOf,
  fallDelayMs,
  fallRate,
  isEmergency,
  isFall,
  isShort,
  moveDelayMs,
  type ResourceRequests,
  restMs,
  startDelayMs,
} from './policy/call-pace.js';
import { MOVE_AFTER_MS } from './policy/starved-move.js';

// What the control thread asks for this soon after a start, or after a change for the whole fleet, follows from that.
const AFTERMATH_MS = 10_000;
// The longest turn while a pod of this node waits for a planned shrink.
const AWAITED_TURN_MS = 30_000;

export type Change = 'common' | 'fall' | 'rise';

/** Decides when the RM is called, so that a fleet of daemons does not call together. */
export class SyncPacer {
  private requests: ResourceRequests = { cpuShare: null, memory: null };
  private commonAtMs = monotonicMs();
  private restedAtMs = 0;
  private moveTimer: NodeJS.Timeout | undefined;
  private firstTurnMs = 0;
  private isOvercommitFalling = false;

  constructor(
    private readonly sync: NodeSync,
    private readonly wake: (delayMs: number) => void,
  ) {}

  /** `firstTurnMs` is for as long as the node does not know the cluster's size, and so its own turn. */
  start(firstTurnMs = 0): void {
    this.commonAtMs = monotonicMs();
    this.firstTurnMs = firstTurnMs;
    const { status, turnMs } = this.sync;
    this.hurry(status.nodes === null ? firstTurnMs * Math.random() : startDelayMs(turnMs, Math.random()));
  }

  /** For each report of the control thread. */
  notice(requests: ResourceRequests): void {
    const before = this.requests;
    this.requests = requests;
    if (requests.cpuShare === before.cpuShare && changeKeyOf(requests.memory) === changeKeyOf(before.memory)) return;
    const isNewlyShort = isShort(requests) && !isShort(before);
    if (isEmergency(requests) || (isNewlyShort && this.isUrgent)) this.hurry();
    else if (isNewlyShort) this.hurry(fallDelayMs(this.sync.turnMs, Math.random()));
    else this.follow(isFall(before, requests) ? 'fall' : 'rise');
  }

  /** Outside the budget, for what concerns this node alone. */
  hurry(delayMs = 0): void {
    if (this.sync.status.state !== 'off') this.wake(delayMs);
  }

  /** A `common` change may just have happened on every node. A `fall` of this node's own may go out of turn. */
  follow(change: Change): void {
    if (change === 'common') this.commonAtMs = monotonicMs();
    const { turnMs, status } = this.sync;
    const nowMs = monotonicMs();
    // The first word keeps a pace of its own.
    if (status.state === 'off' || status.nodes === null) return;
    const mayHurry = change === 'fall' && nowMs - this.commonAtMs >= AFTERMATH_MS && status.capacity !== null;
    const next = mayHurry ? takeTurn(this.restedAtMs, fallRate(turnMs), nowMs) : null;
    this.restedAtMs = next ?? this.restedAtMs;
    if (next !== null) this.wake(fallDelayMs(turnMs, Math.random()));
    // Where turns are long, the next one is as soon as can be afforded.
    else if (turnMs < AFTERMATH_MS) this.wake(restMs(0, turnMs, false, Math.random()));
  }

  /** For each reading of the memory. A fall stays news until the next round, and takes only one turn for that. */
  followOvercommit(news: 'short' | 'fall' | undefined): void {
    if (news === 'short') this.hurry();
    else if (news === 'fall' && !this.isOvercommitFalling) this.follow('fall');
    this.isOvercommitFalling = news === 'fall';
  }

  /** The plan gets a round for when starved work is due to move, which a large cluster's turn would miss by minutes. */
  updateStarvation(): void {
    this.follow('rise');
    clearTimeout(this.moveTimer);
    this.moveTimer = setTimeout(() => this.hurry(), MOVE_AFTER_MS + moveDelayMs(this.sync.turnMs, Math.random()));
  }

  stop(): void {
    clearTimeout(this.moveTimer);
  }

  /** While calls fail, the control thread asks for no preemption, and would kill instead. */
  private get isUrgent(): boolean {
    const { isWorthRetrying, isArmed } = this.sync;
    return isEmergency(this.requests) || (isWorthRetrying && (isArmed || isShort(this.requests)));
  }

  /** The time until the next round, after one that would like it to be `wantedMs`. */
  restAfter(wantedMs: number): number {
    const { status, isAwaited } = this.sync;
    const turnMs = isAwaited ? Math.min(AWAITED_TURN_MS, this.sync.turnMs) : this.sync.turnMs;
    if (this.isUrgent) return restMs(wantedMs, 0, false, Math.random());
    // A whole fleet may be waiting for its RM or its NodeManagers to come up.
    if (status.nodes === null) return restMs(wantedMs, this.firstTurnMs, false, Math.random());
    // The first round only found out how large the cluster is.
    if (wantedMs === 0) return startDelayMs(turnMs, Math.random());
    return restMs(wantedMs, turnMs, status.state === 'failing', Math.random());
  }
}
