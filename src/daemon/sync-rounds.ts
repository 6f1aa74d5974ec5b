import { monotonicMs } from '../model/units.js';
import {
  type Asks,
  fallDelayMs,
  fallRate,
  isEmergency,
  isFall,
  isShort,
  newsIn,
  restMs,
  startDelayMs,
} from '../policy/call-pace.js';
import { takeTurn } from '../policy/pacing.js';
import type { NodeSync } from '../yarn/node-sync.js';
import { Repeater } from './repeater.js';

// What the control thread asks for this soon after a start, or after a change for the whole fleet, follows from that.
const AFTERMATH_MS = 10_000;
// The longest turn while a pod of this node waits for a planned shrink.
const AWAITED_TURN_MS = 30_000;

export type Change = 'common' | 'fall' | 'rise';

/** Decides when the RM is called, so that a fleet of daemons does not call together. */
export class SyncRounds {
  private readonly repeater = new Repeater(() => this.round());
  private asks: Asks = { cpuShare: null, memory: null };
  private commonAtMs = monotonicMs();
  private restedAtMs = 0;

  /** `reconcile` returns the time that it would like until the next round. */
  constructor(
    private readonly sync: NodeSync,
    private readonly reconcile: () => Promise<number>,
  ) {}

  start(): void {
    this.commonAtMs = monotonicMs();
    if (this.sync.status.state !== 'off') this.repeater.pokeWithin(startDelayMs(this.sync.turnMs, Math.random()));
  }

  /** For each report of the control thread. */
  notice(asks: Asks): void {
    const before = this.asks;
    this.asks = asks;
    if (asks.cpuShare === before.cpuShare && newsIn(asks.memory) === newsIn(before.memory)) return;
    const isNewlyShort = isShort(asks) && !isShort(before);
    if (isEmergency(asks) || (isNewlyShort && this.isUrgent)) this.hurry();
    else if (isNewlyShort) this.hurry(fallDelayMs(this.sync.turnMs, Math.random()));
    else this.follow(isFall(before, asks) ? 'fall' : 'rise');
  }

  /** Outside the budget, for what concerns this node alone. */
  hurry(delayMs = 0): void {
    if (this.sync.status.state !== 'off') this.repeater.pokeWithin(delayMs);
  }

  /** A `common` change may just have happened on every node. A `fall` of this node's own may go out of turn. */
  follow(change: Change): void {
    if (change === 'common') this.commonAtMs = monotonicMs();
    const [{ turnMs, status }, nowMs] = [this.sync, monotonicMs()];
    if (status.state === 'off') return;
    const mayHurry = change === 'fall' && nowMs - this.commonAtMs >= AFTERMATH_MS && status.capacity !== null;
    const next = mayHurry ? takeTurn(this.restedAtMs, fallRate(turnMs), nowMs) : null;
    this.restedAtMs = next ?? this.restedAtMs;
    if (next !== null) this.repeater.pokeWithin(fallDelayMs(turnMs, Math.random()));
    // Where turns are long, the next one is as soon as can be afforded.
    else if (turnMs < AFTERMATH_MS) this.repeater.pokeWithin(restMs(0, turnMs, false, Math.random()));
  }

  stop(): Promise<void> {
    return this.repeater.stop();
  }

  /** While calls fail, the control thread asks for no preemption, and would kill instead. */
  private get isUrgent(): boolean {
    const { isWorthRetrying, isArmed } = this.sync;
    return isEmergency(this.asks) || (isWorthRetrying && (isArmed || isShort(this.asks)));
  }

  private async round(): Promise<number> {
    const wantedMs = await this.reconcile();
    const { status, isAwaited } = this.sync;
    const turnMs = isAwaited ? Math.min(AWAITED_TURN_MS, this.sync.turnMs) : this.sync.turnMs;
    if (this.isUrgent) return restMs(wantedMs, 0, false, Math.random());
    // The first round only found out how large the cluster is.
    if (wantedMs === 0) return startDelayMs(turnMs, Math.random());
    return restMs(wantedMs, turnMs, status.state === 'failing', Math.random());
  }
}
