import { type CpuHooks, CpuKeeper, type CpuSettings } from '../cgroup/cpu-keeper.js';
import { CpuSampler } from '../cgroup/cpu-sampler.js';
import { openSensor } from '../cgroup/sensor-choice.js';
import type { Waiter } from '../kernel/waiter.js';
import { Cooldown } from '../model/cooldown.js';
import { isExhausted, messageOf } from '../model/errors.js';
import type { Plan } from '../model/plan.js';
import type { Sample } from '../model/sample.js';
import type { CpuOriginals } from '../model/settings.js';
import type { ControlStatus } from '../model/status.js';
import type { Steering } from '../model/steering.js';
import type { Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { addToTotals, NO_CPU_TOTALS } from '../policy/cpu-totals.js';
import { cpuDecision } from '../policy/decisions.js';
import { INITIAL_STATE, step } from '../policy/plan.js';
import { newHarmSinceMs } from '../policy/pressure.js';
import { CLOSED_CORES, followCredit, PULSE_MS } from '../policy/pulse.js';
import { standingCoresOf } from '../policy/standing.js';
import type { ControlSetup } from './control-messages.js';
import type { RecordingHooks } from './recorder.js';

const UNTHROTTLED = { limitCores: null, lowPriority: false };
// After this long at the floor, a release that comes a moment later costs YARN next to nothing.
const LASTING = { afterMs: 2000, paceMs: 100 };
const REPEAT_FAILURE_MS = 60_000;

/** The CPU's part of the control thread. */
export class CpuControl {
  private readonly sampler: CpuSampler;
  private readonly keeper: CpuKeeper;
  private state = INITIAL_STATE;
  private latest: { plan: Plan; nodeCores: number } | undefined;
  private lowPriority = false;
  private pulse: { cores: number; creditUs: number } | undefined;
  private unfollowed: Topology | undefined;
  private standing: CpuSettings | undefined;
  private readonly failures = new Cooldown(REPEAT_FAILURE_MS);
  private totals = NO_CPU_TOTALS;

  constructor(
    private readonly setup: ControlSetup,
    waiter: Waiter,
    private readonly hooks: CpuHooks & RecordingHooks,
  ) {
    const { hierarchies, topology, sensor, inherited } = setup;
    this.sampler = new CpuSampler(hierarchies, openSensor(hierarchies, topology, waiter, sensor), monotonicMs());
    this.keeper = new CpuKeeper(hierarchies.cpu, inherited, hooks);
  }

  get paceMs(): number {
    const { pace } = this.sampler.sensor;
    const { pressureSinceMs } = this.state;
    const isLasting = pressureSinceMs !== null && this.isAtFloor && monotonicMs() - pressureSinceMs > LASTING.afterMs;
    const paceMs = pressureSinceMs === null ? pace.restMs : isLasting ? LASTING.paceMs : pace.alertMs;
    return this.pulse ? Math.min(PULSE_MS, paceMs) : paceMs;
  }

  /** More harm could then change nothing. */
  get isAtFloor(): boolean {
    const floorCores = this.setup.settings.floor * (this.latest?.nodeCores ?? 0);
    return (this.state.limit.cores ?? Number.POSITIVE_INFINITY) <= floorCores;
  }

  get leastSpacingMs(): number {
    return this.sampler.sensor.pace.leastMs;
  }

  private get quotaCores(): number | null {
    return this.pulse?.cores ?? this.keeper.presentCores;
  }

  /** Undefined before the first tick. */
  status(atMs: number): Pick<ControlStatus, 'sensor' | 'cpu' | 'offerShare'> | undefined {
    if (!this.latest) return undefined;
    const { plan, nodeCores } = this.latest;
    const actual = { quotaCores: this.quotaCores, contested: this.keeper.isContested(atMs) };
    const cpu = { ...plan.cpu, nodeCores, usage: this.state.usage, ...actual, ...this.totals };
    return { sensor: this.sampler.sensor.status, cpu, offerShare: plan.offerShare };
  }

  follow(topology: Topology): void {
    this.unfollowed = topology;
    this.unlessExhausted(monotonicMs(), () => this.catchUp());
  }

  confirm(journalled: CpuOriginals[]): void {
    this.keeper.confirm(journalled);
  }

  /** `isLifted` gives YARN its CPU back for a moment, so that a killed container can exit. */
  tick(atMs: number, acts: boolean, isLifted: boolean, steering: Steering): void {
    this.unlessExhausted(atMs, () => {
      this.catchUp();
      this.step(atMs, acts, isLifted, steering);
    });
  }

  /** Leaves the priority, and the planned ceilings where they can stand unwatched. */
  lift(atMs: number): void {
    if (!this.standing) return;
    this.pulse = undefined;
    this.keeper.apply(this.standing, atMs);
  }

  close(): void {
    this.keeper.close();
    this.sampler.close();
  }

  /** A new process would be no better off. Any other fault ends this one. */
  private unlessExhausted(atMs: number, action: () => void): void {
    try {
      action();
    } catch (error) {
      if (!isExhausted(error)) throw error;
      this.lift(atMs);
      if (!this.failures.admits(atMs)) return;
      this.hooks.emit({ type: 'sample_failed', resource: 'cpu', error: messageOf(error) });
    }
  }

  private catchUp(): void {
    if (!this.unfollowed) return;
    this.sampler.follow(this.unfollowed);
    this.keeper.follow(this.unfollowed.yarn, monotonicMs());
    this.unfollowed = undefined;
  }

  private step(atMs: number, acts: boolean, isLifted: boolean, steering: Steering): void {
    const { keeper, hooks } = this;
    const sample = this.sampler.sample(atMs, new Set(this.state.suspects.keys()));
    sample.yarnQuotaCores = keeper.givenCores;
    sample.isLimitSplit = keeper.isSplit;
    const isInForce = acts && this.quotaCores !== null;
    const context = { settings: { ...this.setup.settings, steering } };
    const taken = step(this.state, sample, context.settings, isInForce);
    const { state, plan, events } = taken;
    for (const event of events) hooks.emit(event);
    const settings = this.pulsed(plan.cpu, sample, acts && steering.pulses);
    const fromCores = this.quotaCores ?? Number.POSITIVE_INFINITY;
    keeper.apply(acts ? (isLifted ? UNTHROTTLED : settings) : null, atMs);

    const limitCores = steering.pulses ? null : standingCoresOf(plan.cpu.ceilings);
    this.standing = acts ? { lowPriority: plan.cpu.lowPriority, limitCores } : undefined;

    const sinceMs =
      (this.quotaCores ?? fromCores) < fromCores ? newHarmSinceMs(this.state.suspects, state.suspects) : null;
    if (sinceMs !== null) hooks.emit({ type: 'reacted', resource: 'cpu', afterMs: monotonicMs() - sinceMs });
    this.totals = addToTotals(this.totals, this.state, sample, taken, acts);
    const states = { checkpoint: this.state, after: state };
    hooks.record({
      type: 'step',
      resource: 'cpu',
      sample,
      isInForce,
      context,
      decision: cpuDecision(taken),
      ...states,
    });
    this.state = state;
    this.latest = { plan, nodeCores: sample.nodeCores };
    if (keeper.hasLowPriority !== this.lowPriority) {
      this.lowPriority = !this.lowPriority;
      hooks.emit({ type: 'priority_changed', resource: 'cpu', low: this.lowPriority });
    }
  }

  private pulsed(settings: CpuSettings, { usage: { yarnUs }, spanUs }: Sample, pulses: boolean): CpuSettings {
    const { limitCores: cores, lowPriority } = settings;
    const { pulse } = this;
    this.pulse = undefined;
    if (!pulses || cores === null) return settings;
    this.pulse = { cores, creditUs: pulse ? followCredit(pulse.creditUs, cores, yarnUs ?? 0, spanUs) : 0 };
    return { lowPriority, limitCores: this.pulse.creditUs > 0 ? null : CLOSED_CORES };
  }
}
