import type { Cause } from '../../kernel/epoll.js';
import type { Observed, YarnDemand } from '../../model/containers.js';
import { isExhausted } from '../../model/errors.js';
import type { Mode } from '../../model/mode.js';
import type { Topology } from '../../model/topology.js';
import { monotonicMs, parsePercent } from '../../model/units.js';
import {
  type Driver,
  type DriverHost,
  type LastStep,
  type LastSteps,
  onlyStream,
  type Resource,
  type Sampled,
} from '../resource.js';
import type {
  CpuDecision,
  CpuEvent,
  CpuOriginals,
  CpuPolicySettings,
  CpuSample,
  CpuSettings,
  CpuStatus,
  Plan,
} from './model.js';
import { DUTY_CYCLE_MS } from './policy/duty-cycle.js';
import { failSafeCoresOf } from './policy/fail-safe.js';
import { newHarmSinceMs } from './policy/pressure.js';
import { isAsBefore, isSettled } from './policy/rest.js';
import { CPU_POLICY, type CpuStep, INITIAL_CPU_STATE } from './policy/step.js';
import { addToTotals, cpuLosses, NO_CPU_TOTALS } from './policy/totals.js';
import { CpuSampler } from './sensors/sampler.js';
import { SensorChoice } from './sensors/sensor-choice.js';
import { CpuWriter } from './writer.js';

// After this long at the floor, a release that comes a moment later costs YARN next to nothing.
const LASTING = { afterMs: 2000, paceMs: 100 };
// While YARN is behind its floor or held at it: half of the debt that raises it.
const FLOOR_PACE_MS = 250;
// A change has passed through the offer's window by then.
const STIRRED_MS = 3500;

export interface CpuTypes {
  settings: CpuPolicySettings;
  sample: CpuSample;
  step: CpuStep;
  decision: CpuDecision;
  status: CpuStatus;
  originals: CpuOriginals;
  input: YarnDemand;
  event: CpuEvent;
}

class CpuDriver implements Driver<CpuTypes> {
  private readonly sampler: CpuSampler;
  private readonly writer: CpuWriter;
  private demand: YarnDemand | undefined;
  private state = INITIAL_CPU_STATE;
  private latest: { plan: Plan; nodeCores: number } | undefined;
  private hadLowPriority = false;
  private dutyCycleCores: number | undefined;
  private failSafeSettings: CpuSettings | undefined;
  private totals = NO_CPU_TOTALS;
  private changedAtMs = monotonicMs();

  constructor(private readonly host: DriverHost<CpuTypes>) {
    const { hierarchies, topology, epoll, config } = host;
    this.sampler = new CpuSampler(
      hierarchies,
      new SensorChoice(hierarchies, topology, epoll, config.cpu),
      monotonicMs(),
    );
    this.writer = new CpuWriter(hierarchies.cpu, host.inherited, host);
  }

  get paceMs(): number {
    const { pace } = this.sampler.sensor;
    const { pressureSinceMs } = this.state;
    const isLasting = pressureSinceMs !== null && this.isAtFloor && monotonicMs() - pressureSinceMs > LASTING.afterMs;
    const paceMs = pressureSinceMs === null ? pace.restMs : isLasting ? LASTING.paceMs : pace.alertMs;
    const { debtMs, raisedAtMs } = this.state.floor;
    if (this.dutyCycleCores !== undefined) return Math.min(DUTY_CYCLE_MS, paceMs);
    return debtMs > 0 || raisedAtMs !== null || this.state.jobEnd.look ? Math.min(FLOOR_PACE_MS, paceMs) : paceMs;
  }

  get isEpisode(): boolean {
    return this.state.pressureSinceMs !== null || this.state.starvation.isOn;
  }

  get leastSpacingMs(): number {
    return this.sampler.sensor.pace.leastMs;
  }

  /** At the floor, more harm could change nothing. */
  wakesFor(cause: Cause): boolean {
    return cause !== 'cpu' || !this.isAtFloor;
  }

  isUnchanged(atMs: number): boolean {
    const { sampler, state } = this;
    if (!sampler.sensor.isAlert?.() || !isSettled(state)) return false;
    if (!isAsBefore(state.usage, sampler.peek(atMs))) this.changedAtMs = atMs;
    return atMs - this.changedAtMs >= STIRRED_MS;
  }

  setTopology(topology: Topology): void {
    this.sampler.setTopology(topology);
    this.writer.track(topology.yarn, monotonicMs());
  }

  observe(observed: Observed | undefined): void {
    this.sampler.observe(observed);
  }

  sample(atMs: number, _: LastSteps<CpuTypes>, mode: Mode): Map<string, Sampled<CpuSample>> {
    const sample = this.sampler.sample(atMs, new Set(this.state.affectedPods.keys()));
    sample.yarnQuotaCores = this.writer.givenCores;
    sample.isLimitSplit = this.writer.isSplit;
    sample.isDutyCycled = this.dutyCycleCores !== undefined;
    sample.yarnDemand = this.demand;
    // A cut that is too small to write is carried out by writing nothing.
    const isCarriedOut = this.quotaCores !== null || this.latest?.plan.settings.limitCores === null;
    return onlyStream({ sample, isInForce: mode !== 'observe' && isCarriedOut });
  }

  apply(streams: LastSteps<CpuTypes>, mode: Mode, atMs: number): void {
    for (const stream of streams.values()) this.write(stream, mode !== 'observe', atMs);
  }

  /** It leaves the priority, and the planned ceilings where they can stand unwatched. */
  failSafe(atMs: number): void {
    if (!this.failSafeSettings) return;
    this.dutyCycleCores = undefined;
    this.writer.apply(this.failSafeSettings, atMs);
  }

  confirm(journalled: CpuOriginals[]): void {
    this.writer.confirm(journalled);
  }

  receive(demand: YarnDemand): void {
    this.demand = demand;
  }

  status(atMs: number): CpuStatus | undefined {
    if (!this.latest) return undefined;
    const { plan, nodeCores } = this.latest;
    const actual = { quotaCores: this.quotaCores, contested: this.writer.isContested(atMs) };
    const cpu = { ...plan.cpu, nodeCores, usage: this.state.usage, ...actual, ...this.totals };
    return { sensor: this.sampler.sensor.status, cpu, offerShare: plan.offerShare };
  }

  close(): void {
    this.writer.close();
    this.sampler.close();
  }

  private get isAtFloor(): boolean {
    const { cores = 0, isRaised = false } = this.latest?.plan.cpu.floor ?? {};
    return isRaised || (this.state.limit.cores ?? Number.POSITIVE_INFINITY) <= cores;
  }

  private get quotaCores(): number | null {
    return this.dutyCycleCores ?? this.writer.presentCores;
  }

  private write({ sample, step }: LastStep<CpuTypes>, acts: boolean, atMs: number): void {
    const { writer, host, state: before } = this;
    const { state, plan } = step;
    const fromCores = this.quotaCores ?? Number.POSITIVE_INFINITY;
    this.dutyCycleCores = acts ? plan.settings.dutyCycleCores : undefined;
    writer.apply(acts ? plan.settings : null, atMs);
    // A duty cycle cannot go on without the daemon.
    const limitCores = this.dutyCycleCores === undefined ? failSafeCoresOf(plan.cpu.ceilings) : null;
    this.failSafeSettings = acts ? { lowPriority: plan.cpu.lowPriority, limitCores } : undefined;

    const sinceMs =
      (this.quotaCores ?? fromCores) < fromCores ? newHarmSinceMs(before.affectedPods, state.affectedPods) : null;
    if (sinceMs !== null) host.emit({ type: 'reacted', resource: 'cpu', afterMs: monotonicMs() - sinceMs });
    if (writer.hasLowPriority !== this.hadLowPriority) {
      this.hadLowPriority = writer.hasLowPriority;
      host.emit({ type: 'priority_changed', resource: 'cpu', low: this.hadLowPriority });
    }
    this.totals = addToTotals(this.totals, before, sample, step, acts);
    this.state = state;
    this.latest = { plan, nodeCores: sample.nodeCores };
  }
}

export const CPU: Resource<CpuTypes> = {
  name: 'cpu',
  journal: { key: 'cgroups', controller: 'cpu' },
  policy: CPU_POLICY,
  settings: ({ cpu }) => ({
    prevent: cpu.prevent,
    floor: parsePercent(cpu.floor),
    tolerance: parsePercent(cpu.tolerance),
  }),
  lossesIn: cpuLosses,
  open: (host) => new CpuDriver(host),
  // A new process would have no more descriptors or memory than this one. After any other fault it might do better.
  isFatal: (error) => !isExhausted(error),
};
