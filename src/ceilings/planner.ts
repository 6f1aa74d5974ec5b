import { isDeepStrictEqual } from 'node:util';
import type { ClusterView } from '../config/cluster-view.js';
import type { Rules } from '../config/rules.js';
import { windowsOf } from '../config/schedules.js';
import type { Config } from '../config/schema.js';
import type { StateStore, StoredState } from '../journal/state-store.js';
import type { ControlLimits, CpusetLimits, Forecasts, Hold, Window } from '../model/ceilings.js';
import type { Pool } from '../model/kube.js';
import type { Mode } from '../model/mode.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import {
  type Evictors,
  hasKoordinatorIn,
  podIndexFor,
  proposedYarnIn,
  rulesFor,
  thresholdsFor,
} from './cluster-rules.js';
import { Forecaster } from './forecaster.js';
import { batchCeilings, updatePool } from './policy/batch.js';
import { holdCeilings, scheduleCeilings, shareCeilings } from './policy/ceilings.js';
import { SAME_AS_NOW } from './policy/forecast.js';
import type { PodIndex } from './policy/pod-index.js';
import { StoredHold } from './stored-hold.js';
import type { CeilingsStatus } from './view.js';

const LEAST_JUMP_MS = 5000;

/** It changes only when the clock is set. */
const bootTimeMs = (): number => Date.now() - monotonicMs();

export interface PlannedLimits {
  /** What the control thread is told. Its topology leaves out the pods that are not protected. */
  controlLimits: ControlLimits;
  topology: Topology;
  rules: Rules;
  podIndex: PodIndex;
  pool: Pool | null;
  hasKoordinator: boolean;
  policy: { name: string; mode: Mode | undefined } | null;
  proposedYarn: string | undefined;
}

/** What follows from one view and one topology. */
interface Known {
  view: ClusterView | undefined;
  topology: Topology;
  rules: Rules;
  podIndex: PodIndex;
  protectedTopology: Topology;
}

/** Turns configuration, Kubernetes, the operator's hold and the clock into the planned ceilings. */
export class LimitsPlanner {
  private readonly forecaster: Forecaster;
  private readonly holds: StoredState<Hold>;
  private stored: Hold | null;
  private bootMs = bootTimeMs();
  private known: Known | undefined;
  private calendar: { schedules: Rules['schedules']; windows: Window[]; fromMs: number; toMs: number } | undefined;
  private pool: Pool | null = null;
  private tierHadQuota = false;

  constructor(
    private readonly config: Config,
    hierarchies: Hierarchies,
    store: StateStore,
  ) {
    this.forecaster = new Forecaster(hierarchies, store);
    this.holds = store.open('hold', StoredHold);
    this.stored = this.holds.found ?? null;
  }

  get hold(): CeilingsStatus['hold'] {
    const { held } = this;
    if (!held || Date.now() >= held.untilMs) return null;
    const { untilMs, ...shares } = held;
    return { ...shares, until: new Date(untilMs).toISOString() };
  }

  get forecasts(): Forecasts {
    return this.forecaster.forecasts;
  }

  get nextPointInMs(): number {
    return this.forecaster.nextPointInMs;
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
    this.stored = hold;
    this.bootMs = bootTimeMs();
  }

  plan(view: ClusterView | undefined, topology: Topology, cpuset: CpusetLimits, evictors: Evictors): PlannedLimits {
    const nowMs = Date.now();
    const { rules, podIndex, protectedTopology } = this.learn(view, topology);
    this.forecaster.tick();
    const { podsCores, onlineCores, onlineBytes } = this.forecasts;
    const online = { cpu: onlineCores?.value, memory: onlineBytes?.value };
    const pool = view?.node && rules.batch.enabled ? updatePool(this.pool, view.node, podIndex.drawing, online) : null;
    this.pool = pool;
    const tier = topology.yarn?.tier;
    this.tierHadQuota ||= tier?.hasQuota ?? false;
    // The control thread's own idea of the present is the fresher.
    const forecastCores = podsCores && podsCores.method !== SAME_AS_NOW ? podsCores.value : null;

    const hasKoordinator = hasKoordinatorIn(view);
    const controlLimits = {
      ceilings: [
        ...shareCeilings(rules.share),
        ...(pool ? batchCeilings(pool, rules.batch, podIndex.drawing) : []),
        ...scheduleCeilings(this.windowsAt(rules.schedules, nowMs), rules.share, nowMs),
        ...holdCeilings(this.held, nowMs),
        ...cpuset.ceilings,
      ],
      tolerances: rules.tolerances,
      training: podIndex.training,
      forecastPodsCores: cpuset.takenCpus === null ? forecastCores : Math.max(cpuset.takenCpus, forecastCores ?? 0),
      needsDutyCycle: Boolean(tier && (this.tierHadQuota || view?.koordinator.setsTierQuota)),
      thresholds: thresholdsFor(view, evictors),
    };
    const [first] = view?.policies ?? [];
    const policy = first ? { name: first.name, mode: first.spec.mode } : null;
    return {
      controlLimits,
      topology: protectedTopology,
      rules,
      podIndex,
      pool,
      hasKoordinator,
      policy,
      proposedYarn: proposedYarnIn(view),
    };
  }

  save(): Promise<void> {
    return this.forecaster.save();
  }

  close(): void {
    this.forecaster.close();
  }

  private learn(view: ClusterView | undefined, topology: Topology): Known {
    if (this.known && this.known.view === view && this.known.topology === topology) return this.known;
    const rules = rulesFor(this.config, view);
    const podIndex = podIndexFor(this.config, view, rules, topology.pods);
    this.forecaster.track(topology.podGroups, podIndex.offline);
    // Pods that are not protected still count in the pods' use.
    const pods = topology.pods.filter(({ path }) => !podIndex.unprotected.has(path));
    const isSame = this.known?.topology === topology && isDeepStrictEqual(pods, this.known.protectedTopology.pods);
    const protectedTopology = this.known && isSame ? this.known.protectedTopology : { ...topology, pods };
    this.known = { view, topology, rules, podIndex, protectedTopology };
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
