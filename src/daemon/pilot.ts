import { isDeepStrictEqual } from 'node:util';
import type { TopologyWatcher } from '../cgroup/topology-watcher.js';
import type { Config } from '../config/schema.js';
import { kubeAccess } from '../config/settings.js';
import type { CpusetClaim } from '../model/cpuset.js';
import type { Journal } from '../model/journal.js';
import type { Mode } from '../model/plan.js';
import type { Status } from '../model/status.js';
import type { Hold, PlannedCeiling } from '../model/steering.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { hasLowerCeiling } from '../policy/call-pace.js';
import { isClosed } from '../policy/drain.js';
import { POINT_MS } from '../policy/forecast.js';
import { standingCoresOf } from '../policy/standing.js';
import type { Log } from '../telemetry/log.js';
import { locateNodeManager, type Whereabouts } from '../yarn/node-manager-pod.js';
import type { Wishes } from '../yarn/preemptor.js';
import type { ToControl } from './control-messages.js';
import { Fleet, NO_KUBERNETES } from './fleet.js';
import type { Keepsakes } from './keepsakes.js';
import { Repeater } from './repeater.js';
import { type Course, Steerer } from './steerer.js';
import type { Change } from './sync-rounds.js';
import { proposedYarnIn } from './view-rules.js';

const ROUND_MS = 1000;

const isCommon = ({ name }: PlannedCeiling): boolean => name === 'share' || name === 'schedule';

export interface PilotParts {
  config: Config;
  isDryRun: boolean;
  hierarchies: Hierarchies;
  journal: Journal;
  log: Log;
}

/** The rest of the daemon. */
export interface PilotHooks {
  send(message: ToControl): void;
  setMode(mode: Mode): void;
  resync(change: Change): void;
  moveNodeManager(to: Whereabouts): void;
  status(): Status | undefined;
  hasActed(): boolean;
  cpusetClaim(): CpusetClaim;
}

/** Passes each change of course on to the parts that it concerns. */
export class Pilot {
  course: Course;
  private readonly steerer: Steerer;
  private readonly fleet: Fleet | undefined;
  private readonly rounds = {
    steering: new Repeater(async () => this.steeringRound()),
    fleet: new Repeater(() => this.fleetRound()),
  };
  private isUnderWay = false;

  constructor(
    private readonly parts: PilotParts,
    private readonly watcher: TopologyWatcher,
    keepsakes: Keepsakes,
    private readonly hooks: PilotHooks,
  ) {
    const { config, hierarchies, journal } = parts;
    const access = kubeAccess(config);
    this.fleet = access && new Fleet(access, config, keepsakes, journal);
    this.steerer = new Steerer(config, hierarchies, keepsakes);
    this.course = this.steer();
  }

  get mode(): Mode {
    return this.modeOf(this.course);
  }

  /** Pods that are not protected still count in the pods' use. */
  get protectedTopology(): Topology {
    const { topology } = this.watcher;
    return { ...topology, pods: topology.pods.filter(({ path }) => !this.course.roster.unprotected.has(path)) };
  }

  get status(): Pick<Status, 'kubernetes' | 'hold' | 'forecast'> {
    const kubernetes = this.fleet?.status(this.course, this.watcher.topology) ?? NO_KUBERNETES;
    return { kubernetes, hold: this.steerer.hold, forecast: this.steerer.forecasts };
  }

  get wishes(): Pick<Wishes, 'ceilings' | 'placesNothing' | 'yieldsTo'> {
    return {
      ceilings: this.course.steering.ceilings,
      placesNothing: this.course.pool?.isStale ?? false,
      yieldsTo: (foreign) => isClosed(foreign) || (this.fleet?.rival.isResizing(foreign) ?? false),
    };
  }

  /** Sets the first course, which then stands until `start`. */
  async prepare(): Promise<void> {
    await this.fleet?.link.start(() => this.isUnderWay && this.rounds.steering.poke());
    this.watcher.hint('proposedYarn', proposedYarnIn(this.fleet?.link.watch.view));
    this.course = this.steer();
  }

  start(): void {
    this.isUnderWay = true;
    this.rounds.steering.poke();
    if (this.fleet) this.rounds.fleet.poke();
  }

  async setHold(hold: Hold | null): Promise<void> {
    await this.steerer.setHold(hold);
    this.parts.log.info({ hold: this.steerer.hold }, `the operator ${hold ? 'set a' : 'released the'} hold`);
    this.follow(false);
    this.rounds.steering.pokeWithin(ROUND_MS);
  }

  follow(isTopologyNew: boolean): void {
    const [before, course] = [this.course, this.steer()];
    const differs = (pick: (one: Course) => unknown): boolean =>
      pick(before) !== pick(course) && !isDeepStrictEqual(pick(before), pick(course));
    const { hooks } = this;
    this.course = course;
    this.watcher.hint('proposedYarn', course.proposedYarn);
    if (differs(({ steering }) => steering)) hooks.send({ type: 'steering', steering: course.steering });
    if (isTopologyNew || differs(({ roster }) => roster.unprotected)) {
      hooks.send({ type: 'topology', topology: this.protectedTopology });
    }
    // Only on a change, so that an operator's `cotenant mode` stands until then.
    if (differs((one) => this.modeOf(one))) hooks.setMode(this.mode);
    if (differs(({ steering, pool }) => [steering.ceilings, pool?.isStale])) {
      const isShared = differs(({ steering, rules, pool }) => [
        steering.ceilings.filter(isCommon),
        rules,
        pool?.isStale,
      ]);
      const own = hasLowerCeiling(before.steering.ceilings, course.steering.ceilings) ? 'fall' : 'rise';
      hooks.resync(isShared ? 'common' : own);
    }
  }

  notice(status: Status): void {
    this.fleet?.reporter.notice(status, this.course);
    const { journal } = this.parts;
    const plannedCores = this.standingCores(status);
    if (!this.isUnderWay || !this.hooks.hasActed() || plannedCores === journal.contents.plannedCores) return;
    // The status carries the journal's error, and the next report tries again.
    journal.update(() => ({ plannedCores })).catch(() => {});
  }

  async stop(): Promise<void> {
    this.isUnderWay = false;
    this.fleet?.reporter.stopWriting();
    await Promise.all([...Object.values(this.rounds), this.steerer, this.fleet?.link].map((part) => part?.stop()));
  }

  async sayStopped(): Promise<void> {
    await this.fleet?.reporter.sayStopped();
  }

  /** A limit that is pulsed cannot stand without the daemon. */
  private standingCores({ mode, cpu }: Status): number | null {
    return mode === 'observe' || this.course.steering.pulses ? null : standingCoresOf(cpu.ceilings);
  }

  private steer(): Course {
    return this.steerer.steer(this.fleet?.link.watch.view, this.watcher.topology, this.hooks.cpusetClaim());
  }

  private modeOf({ policy }: Course): Mode {
    return this.parts.isDryRun ? 'observe' : (policy?.mode ?? this.parts.config.mode);
  }

  private steeringRound(): number {
    this.follow(false);
    // The watch and the operator poke it, so without a window or a hold only the forecast goes by the clock.
    const isTimed = this.course.rules.schedules.length > 0 || this.course.steering.ceilings.length > 0;
    return isTimed ? ROUND_MS : POINT_MS / 2;
  }

  private async fleetRound(): Promise<number> {
    const found = await locateNodeManager(this.parts.config.yarn.nodeManager, this.course.roster.nodeManagers);
    if (found) this.hooks.moveNodeManager(found);
    const { config, log } = this.parts;
    if (found && found.url !== config.yarn.nodeManager && !config.kubernetes?.nodeManagerNamespace) {
      log.notify('namespace', 'warn', 'any pod could pass for the NodeManager; set kubernetes.nodeManagerNamespace');
    }
    const status = this.hooks.status();
    if (status) await this.fleet?.reporter.round(status, this.course, this.hooks.hasActed());
    return ROUND_MS;
  }
}
