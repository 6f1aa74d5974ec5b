import { setTimeout as sleep } from 'node:timers/promises';
import { EVICTORS_UNSEEN } from '../ceilings/cluster-rules.js';
import { LimitsPlanner } from '../ceilings/planner.js';
import { discover } from '../cgroup/discovery/discover.js';
import { layoutOf } from '../cgroup/mounts.js';
import { cgroupHints } from '../config/settings.js';
import { VERSION } from '../host/version.js';
import { Restore } from '../journal/restore.js';
import { StateStore } from '../journal/state-store.js';
import { NO_KUBERNETES } from '../kube/task.js';
import { endingsIn, isEndingEvent } from '../ledger/endings.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Hold } from '../model/ceilings.js';
import { NO_CPUSET_LIMITS } from '../model/ceilings.js';
import type { Application } from '../model/containers.js';
import type { ConfiguredSizes } from '../model/hadoop.js';
import type { Harm } from '../model/interfaces/view.js';
import type { Mode } from '../model/mode.js';
import { countPods, type Hierarchies } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { CPU } from '../resources/cpu/driver.js';
import { mayBeStarved, starvationOf } from '../resources/cpu/policy/starvation.js';
import { CPUSET_SECTION } from '../resources/cpuset/journal.js';
import { CHILD_CGROUP_SECTION } from '../resources/disk/child-cgroups.js';
import { summaryOf } from '../telemetry/node-summary.js';
import type { DaemonEvent, Status } from '../telemetry/views.js';
import { conditionsOf, harmsIn } from '../telemetry/views.js';
import { withDrain } from '../yarn/capacity/policy/drain.js';
import { Applications } from '../yarn/containers/applications.js';
import { ControlLink } from './control/link.js';
import type { Report } from './control/messages.js';
import { EventLog, type EventLogParts } from './event-log.js';
import { LastingFailures } from './lasting-failures.js';
import { ModeState } from './mode-state.js';
import { initialState, type NodeState } from './node-state.js';
import { namePods } from './pod-names.js';
import { liftThrottle, undoAll, type WholeJournal, type WholeRestore } from './restore.js';
import { Scheduler } from './scheduler.js';
import { addTasks, type Tasks } from './tasks.js';

// Two reports of a control thread at rest.
const STALLED_MS = 7000;
// In a larger cluster, traces would add more calls than the budget has room for.
const NAMING_TURN_MS = 10_000;
// A disk that hangs must not hold up a stop.
const PATIENCE_MS = 1000;

/** `reset` is a reload whose successor could not undo all that this daemon did. */
export type StopReason = 'asked' | 'crashed' | 'replaced' | 'reset';

export interface DaemonParts extends Omit<EventLogParts, 'onTraceError'> {
  stated: ConfiguredSizes;
  isDryRun: boolean;
  hierarchies: Hierarchies;
  journal: WholeJournal;
  ledger: Ledger;
  /** For each report of the control thread. */
  onReport(harms: Harm[]): void;
  onCrash(error: unknown): void;
}

const briefly = (action: Promise<unknown>): Promise<unknown> =>
  Promise.race([action, sleep(PATIENCE_MS, undefined, { ref: false })]);

/** Starts and stops the tasks and the control thread of one configuration, and gathers their status. */
export class Daemon {
  reloadError: string | null = null;
  readonly failures = new LastingFailures();
  private readonly scheduler: Scheduler<NodeState>;
  private readonly tasks: Tasks;
  private readonly planner: LimitsPlanner;
  private readonly modeState: ModeState;
  private readonly eventLog: EventLog;
  private readonly applications: Applications;
  private control: ControlLink | undefined;
  private reportedAtMs = 0;
  private isStopping = false;

  /** Changes nothing on the node. */
  constructor(private readonly parts: DaemonParts) {
    const { config, hierarchies, log } = parts;
    const warn = (topic: string, warning: string | null): void => log.notify(topic, 'warn', warning);
    // No report follows a stop, so nothing else would log it.
    const onWriteError = (topic: string, error: string | null): void =>
      this.isStopping ? warn(topic, error) : this.failures.setForWrite(topic, error);
    const store = new StateStore(
      config.stateDir,
      parts.isDryRun,
      (name, warning) => warn(`state ${name}`, warning),
      (name, error) => onWriteError(`state ${name}`, error),
    );
    const { topology } = discover(hierarchies, cgroupHints(config));
    this.modeState = new ModeState(config.mode, parts, store);
    this.applications = new Applications(hierarchies, parts.ledger.owners);
    this.eventLog = new EventLog(
      { ...parts, onEvent: (event) => this.takeEvent(event), onTraceError: (error) => onWriteError('traces', error) },
      () => this.modeState.mode,
      () => this.listApplications(this.tasks.capacity.sync.turnMs < NAMING_TURN_MS),
      () => this.scheduler.state.containers.ids,
    );
    this.planner = new LimitsPlanner(config, hierarchies, store);
    this.scheduler = new Scheduler(
      initialState(config, topology, this.planner.plan(undefined, topology, NO_CPUSET_LIMITS, EVICTORS_UNSEEN)),
    );
    this.tasks = addTasks(this.scheduler, {
      ...parts,
      store,
      planner: this.planner,
      warn,
      failures: this.failures,
      emit: (event) => this.eventLog.emit(event),
      record: (step) => {
        this.eventLog.recordCapacity(step);
        if (step.decision.reason) this.control?.record();
      },
      summarize: () => {
        const status = this.status();
        return status && summaryOf(status);
      },
    });
  }

  /** Still changes nothing. It may wait for the API server. */
  async prepare(): Promise<void> {
    const { kube, ceilings, discovery } = this.tasks;
    await kube?.connect();
    ceilings.run();
    if (this.scheduler.state.planned.proposedYarn === undefined) return;
    discovery.discoverOnce();
    ceilings.run();
  }

  async start(): Promise<void> {
    const { scheduler, modeState, parts } = this;
    await modeState.assume(this.modeOf(scheduler.state), scheduler.state.topology);
    scheduler.publish({ mode: modeState.mode, action: modeState.action });
    this.control = new ControlLink(scheduler, {
      ...parts,
      records: parts.config.traces.enabled ?? !parts.isDryRun,
      whenClear: () => modeState.isClear,
      rescan: () => this.tasks.discovery.rescan(),
      onReport: (report) => this.takeReport(report),
    });
    // The mode is set only on a change, so that an operator's `cotenant mode` stands until then.
    scheduler.listen((before, now) => this.modeOf(before) !== this.modeOf(now) && this.switchTo(this.modeOf(now)));
    scheduler.start();
  }

  /** For an operator, who should not wait for the node's turn. */
  setMode(mode: Mode): void {
    if (this.parts.isDryRun && mode !== 'observe')
      throw new Error('this is a dry run; start it without --dry-run to let it act');
    this.switchTo(mode);
    this.tasks.capacity.pacer.hurry();
  }

  async setHold(hold: Hold | null): Promise<void> {
    await this.tasks.ceilings.setHold(hold);
    this.parts.log.info({ hold: this.planner.hold }, `the operator ${hold ? 'set a' : 'released the'} hold`);
  }

  /** Those that use the most of what the pods are short of. */
  listApplications(mayAsk = true): Promise<Application[]> {
    const { topology, observed, control, harms } = this.scheduler.state;
    const isDiskShort = harms.some(({ resource }) => resource === 'disk');
    const figure = control?.memory?.pressure ? 'unreclaimableBytes' : isDiskShort ? 'diskBytesPerSecond' : 'cores';
    const manager = mayAsk ? this.tasks.capacity.sync.connection.manager : undefined;
    return this.applications.list({ yarnPath: topology.yarn?.path, observed }, figure, manager);
  }

  /** Undefined until the control loop has run. */
  status(control = this.scheduler.state.control): Status | undefined {
    const { tasks, scheduler } = this;
    const { topology, mode, host } = scheduler.state;
    const { podRoots, yarn, refusal } = topology;
    const layout = layoutOf(this.parts.hierarchies);
    return (
      control && {
        version: VERSION,
        pid: process.pid,
        mode,
        ready: monotonicMs() - this.reportedAtMs < STALLED_MS,
        cgroups: { layout, podRoots, pods: countPods(topology), yarn: yarn?.path ?? null, refusal },
        ...control,
        failures: [...control.failures, ...scheduler.failures, ...this.failures.list()],
        journalError: this.parts.journal.error,
        yarn: withDrain(tasks.capacity.sync.status),
        adoption: tasks.adoption.status,
        coverage: tasks.coverage.status,
        cpuset: tasks.cpuset.status,
        network: tasks.network.status,
        services: tasks.services.status,
        diskSpace: tasks.space.status,
        host,
        kubernetes: tasks.kube?.status ?? NO_KUBERNETES,
        ...tasks.ceilings.status,
        reloadError: this.reloadError,
        ledgerError: this.parts.ledger.error,
        ...this.eventLog.status,
      }
    );
  }

  /** For a reload: ends all that may wait for a server or a disk, while the control thread goes on protecting pods. */
  async windDown(): Promise<void> {
    const { discovery, ceilings, disk, writeback } = this.tasks;
    this.isStopping = true;
    const stillNeeded: object[] = [discovery, ceilings, disk, writeback];
    const tasksStopped = this.scheduler.stop((task) => !stillNeeded.includes(task));
    await Promise.all([tasksStopped, this.liftCpusets(), this.planner.save()]);
    await this.modeState.handOver(this.modeOf(this.scheduler.state));
  }

  /** Stops every writer, then undoes all that they did or, for a crash or a successor, only the throttle. */
  async stop(reason: StopReason): Promise<WholeRestore> {
    const { modeState, scheduler, tasks } = this;
    const { hierarchies, journal, config } = this.parts;
    const restore = new Restore(hierarchies, journal);
    const hasWoundDown = this.isStopping;
    this.isStopping = true;
    const tasksStopped = Promise.all([scheduler.stop(), hasWoundDown || this.planner.save()]);
    // These tasks write a throttle too, and never wait for a server.
    const throttling: object[] = [tasks.cpuset, tasks.disk, tasks.writeback];
    await Promise.all([this.control?.stop(), briefly(scheduler.stop((task) => throttling.includes(task)))]);
    // This cannot wait for the other tasks, which may be waiting for the RM.
    if (modeState.hasActed) await liftThrottle(restore, config);
    await briefly(Promise.all([this.eventLog.close(), tasks.ledger.finish()]));
    if (reason === 'crashed') return restore;
    await tasksStopped;
    if (reason !== 'asked' && !hasWoundDown) await modeState.handOver(this.modeOf(scheduler.state));
    // A slow run of one of those tasks may have throttled again.
    if (modeState.hasActed)
      for (const section of [CPUSET_SECTION, CHILD_CGROUP_SECTION]) await section.lift?.(restore, config);
    if (reason === 'replaced') return restore;
    // The size is yarn-operator's to set.
    if (modeState.hasActed && tasks.capacity.sync.status.state === 'yielding')
      await restore.forget(() => ({ node: null }));
    await Promise.all([modeState.hasActed && undoAll(restore), tasks.kube?.sayStopped()]);
    return restore;
  }

  /** A container that is bound to a NUMA node is killed if it outgrows it, so no binding may outlast its task. */
  private async liftCpusets(): Promise<void> {
    const { hierarchies, journal, config } = this.parts;
    await this.scheduler.stop((task) => task === this.tasks.cpuset);
    // What fails here is tried again, and reported, by the stop that follows.
    if (this.modeState.hasActed) await CPUSET_SECTION.lift?.(new Restore(hierarchies, journal), config);
  }

  /** The mode that the configuration or a policy gives. */
  private modeOf({ planned }: NodeState): Mode {
    return this.parts.isDryRun ? 'observe' : (planned.policy?.mode ?? this.parts.config.mode);
  }

  private switchTo(mode: Mode): void {
    this.modeState.switchTo(mode);
    this.scheduler.publish({ mode, action: this.modeState.action });
  }

  private takeEvent(event: DaemonEvent): void {
    this.parts.onEvent(event);
    if (!isEndingEvent(event)) return;
    for (const task of [this.tasks.ledger, this.tasks.containerLog]) task.end(endingsIn(event));
  }

  private takeReport({ status: control, events, losses, recorded }: Report): void {
    const { config, log, ledger, onReport } = this.parts;
    const { podIndex } = this.scheduler.state.planned;
    this.reportedAtMs = monotonicMs();
    this.eventLog.receive(events, recorded, podIndex);
    const status = this.status(control);
    if (!status) return;
    const harms = harmsIn(status);
    namePods(
      harms.map(({ verdict }) => verdict),
      podIndex,
    );
    ledger.node.report(control, status.mode, this.reportedAtMs);
    ledger.node.lose(losses, podIndex);
    const { cpu, offerShare: cpuShare, memory } = control;
    const requests = { cpuShare, memory, starvation: starvationOf(cpu, CPU.settings(config).floor) };
    this.scheduler.publish({ control, requests, isCpuShort: mayBeStarved(cpu), harms });
    if (this.isStopping) return;
    log.conditions(conditionsOf(status));
    onReport(harms);
  }
}
