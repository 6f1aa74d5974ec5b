import { isDeepStrictEqual } from 'node:util';
import type { ClusterView } from '../config/cluster-view.js';
import type { Rules } from '../config/rules.js';
import { windowsOf } from '../config/schedules.js';
import type { Config } from '../config/schema.js';
import type { CpusetClaim } from '../model/cpuset.js';
import type { Pool } from '../model/kube.js';
import type { Mode } from '../model/plan.js';
import type { Status } from '../model/status.js';
import type { Forecasts, Hold, Steering, Window } from '../model/steering.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { batchCeilings, followPool } from '../policy/batch.js';
import { SAME_AS_NOW } from '../policy/forecast.js';
import { holdCeilings, scheduleCeilings, shareCeilings } from '../policy/planned.js';
import type { PodRoster } from '../policy/pod-roster.js';
import { StoredHold } from '../state/stored-hold.js';
import { Forecaster } from './forecaster.js';
import type { Keepsake, Keepsakes } from './keepsakes.js';
import { hasKoordinatorIn, proposedYarnIn, rosterFor, rulesFor } from './view-rules.js';

const LEAST_JUMP_MS = 5000;

/** It changes only when the clock is set. */
const bootTimeMs = (): number => Date.now() - monotonicMs();

export interface Course {
  steering: Steering;
  rules: Rules;
  roster: PodRoster;
  pool: Pool | null;
  hasKoordinator: boolean;
  policy: { name: string; mode: Mode | undefined } | null;
  proposedYarn: string | undefined;
}

/** Turns configuration, Kubernetes, the operator's hold and the clock into the planned ceilings. */
export class Steerer {
  private readonly forecaster: Forecaster;
  private readonly holds: Keepsake<Hold>;
  private stored: Hold | null;
  private bootMs = bootTimeMs();
  private known: { view: ClusterView | undefined; topology: Topology; rules: Rules; roster: PodRoster } | undefined;
  private calendar: { schedules: Rules['schedules']; windows: Window[]; fromMs: number; toMs: number } | undefined;
  private pool: Pool | null = null;
  private tierHadQuota = false;

  constructor(
    private readonly config: Config,
    hierarchies: Hierarchies,
    keepsakes: Keepsakes,
  ) {
    this.forecaster = new Forecaster(hierarchies, keepsakes);
    this.holds = keepsakes.open('hold', StoredHold);
    this.stored = this.holds.found ?? null;
  }

  get hold(): Status['hold'] {
    const { held } = this;
    if (!held || Date.now() >= held.untilMs) return null;
    const { untilMs, ...shares } = held;
    return { ...shares, until: new Date(untilMs).toISOString() };
  }

  get forecasts(): Forecasts {
    return this.forecaster.forecasts;
  }

  /** A hold lasts for the time that was asked, so its end moves with a clock that is set. */
  private get held(): Hold | null {
    const jumpMs = bootTimeMs() - this.bootMs;
    if (!this.stored || Math.abs(jumpMs) < LEAST_JUMP_MS) return this.stored;
    this.bootMs += jumpMs;
    this.stored = { ...this.stored, untilMs: Math.round(this.stored.untilMs + jumpMs) };
    void this.holds.keep(this.stored);
    return this.stored;
  }

  /** It takes effect only once it would survive a restart. */
  async setHold(hold: Hold | null): Promise<void> {
    await this.holds.write(hold);
    [this.stored, this.bootMs] = [hold, bootTimeMs()];
  }

  steer(view: ClusterView | undefined, topology: Topology, cpuset: CpusetClaim): Course {
    const nowMs = Date.now();
    const { rules, roster } = this.learn(view, topology);
    this.forecaster.tick();
    const { podsCores, onlineCores, onlineBytes } = this.forecasts;
    const online = { cpu: onlineCores?.value, memory: onlineBytes?.value };
    const pool = view?.node && rules.batch.enabled ? followPool(this.pool, view.node, roster.drawing, online) : null;
    this.pool = pool;
    const tier = topology.yarn?.tier;
    this.tierHadQuota ||= tier?.hasQuota ?? false;
    // The control thread's own idea of the present is the fresher.
    const forecastCores = podsCores && podsCores.method !== SAME_AS_NOW ? podsCores.value : null;

    const steering = {
      ceilings: [
        ...shareCeilings(rules.share),
        ...(pool ? batchCeilings(pool, rules.batch, roster.drawing) : []),
        ...scheduleCeilings(this.windowsAt(rules.schedules, nowMs), rules.share, nowMs),
        ...holdCeilings(this.held, nowMs),
        ...cpuset.ceilings,
      ],
      tolerances: rules.tolerances,
      training: roster.training,
      forecastPodsCores: cpuset.takenCpus === null ? forecastCores : Math.max(cpuset.takenCpus, forecastCores ?? 0),
      pulses: Boolean(tier && (this.tierHadQuota || view?.koordinator.setsTierQuota)),
    };
    const [first] = view?.policies ?? [];
    const policy = first ? { name: first.name, mode: first.spec.mode } : null;
    const hasKoordinator = hasKoordinatorIn(view);
    return { steering, rules, roster, pool, hasKoordinator, policy, proposedYarn: proposedYarnIn(view) };
  }

  stop(): Promise<void> {
    return this.forecaster.stop();
  }

  private learn(view: ClusterView | undefined, topology: Topology): { rules: Rules; roster: PodRoster } {
    if (this.known && this.known.view === view && this.known.topology === topology) return this.known;
    const rules = rulesFor(this.config, view);
    const roster = rosterFor(this.config, view, rules, topology.pods);
    this.forecaster.follow(topology.podGroups, roster.offline);
    this.known = { view, topology, rules, roster };
    return this.known;
  }

  /** Time zones are slow to work with, so the windows are kept until the next one opens. */
  private windowsAt(schedules: Rules['schedules'], nowMs: number): Window[] {
    const { calendar } = this;
    const isCurrent = calendar && nowMs >= calendar.fromMs && nowMs < calendar.toMs;
    if (isCurrent && isDeepStrictEqual(calendar.schedules, schedules)) return calendar.windows;
    const windows = windowsOf(schedules, nowMs);
    const toMs = Math.min(...windows.map(({ startMs }) => startMs).filter((ms) => ms > nowMs));
    this.calendar = { schedules, windows, fromMs: nowMs, toMs };
    return windows;
  }
}
