import { setTimeout as sleep } from 'node:timers/promises';
import { layoutOf } from '../cgroup/mounts.js';
import { TopologyWatcher } from '../cgroup/topology-watcher.js';
import { cgroupHints, diskSettings, memorySettings, policySettings } from '../config/settings.js';
import { VERSION } from '../host/version.js';
import type { Application } from '../model/containers.js';
import { messageOf } from '../model/errors.js';
import type { Event } from '../model/events.js';
import type { Action, Mode, Stated } from '../model/plan.js';
import type { ControlStatus, Status } from '../model/status.js';
import type { Hold } from '../model/steering.js';
import { monotonicMs } from '../model/units.js';
import { withDrain } from '../policy/drain.js';
import type { JournalFile } from '../state/journal-file.js';
import type { Wishes } from '../yarn/preemptor.js';
import { Applications } from './applications.js';
import { Authority } from './authority.js';
import { Chores } from './chores.js';
import { Chronicle, type ChronicleParts } from './chronicle.js';
import type { FromControl, Originals, ToControl } from './control-messages.js';
import { ControlThread } from './control-thread.js';
import { journalOriginals } from './journal-originals.js';
import { Keepsakes } from './keepsakes.js';
import { announce } from './notices.js';
import { Pilot, type PilotParts } from './pilot.js';
import { nameStatus } from './pod-names.js';
import { Restore } from './restore.js';
import { Surveyor } from './surveyor.js';
import { YarnLink } from './yarn-link.js';

const STALLED_MS = 5000;
// In a larger cluster, traces would add more calls than the budget has room for.
const NAMING_TURN_MS = 10_000;
// A disk that hangs must not hold up a stop.
const PATIENCE_MS = 1000;

/** `reset` is a reload whose successor could not undo all that this daemon did. */
export type StopReason = 'asked' | 'crashed' | 'replaced' | 'reset';

export interface DaemonParts extends PilotParts, ChronicleParts {
  stated: Stated;
  journal: JournalFile;
  /** For each report of the control thread. */
  onReport(status: Status): void;
  onCrash(error: unknown): void;
}

const briefly = (action: Promise<unknown>): Promise<unknown> =>
  Promise.race([action, sleep(PATIENCE_MS, undefined, { ref: false })]);

/** Wires the control thread to the parts on the main thread. */
export class Daemon {
  reloadError: string | null = null;
  private readonly watcher: TopologyWatcher;
  private readonly authority: Authority;
  private readonly chronicle: Chronicle;
  private readonly applications: Applications;
  private readonly yarn: YarnLink;
  private readonly chores: Chores;
  private readonly surveyor: Surveyor;
  private readonly pilot: Pilot;
  private control: ControlThread | undefined;
  private report: { status: ControlStatus; atMs: number } | undefined;
  private isStopping = false;

  /** Changes nothing on the node. */
  constructor(private readonly parts: DaemonParts) {
    const { config, hierarchies } = parts;
    const keepsakes = new Keepsakes(config.stateDir, parts.isDryRun, parts.log);
    const emit = (event: Event): void => this.chronicle.emit(event);
    const action = (): Action => this.authority.action;
    this.watcher = new TopologyWatcher(hierarchies, cgroupHints(config));
    this.authority = new Authority(config.mode, parts, keepsakes);
    this.applications = new Applications(hierarchies);
    this.chronicle = new Chronicle(
      parts,
      () => this.authority.mode,
      () => this.listApplications(this.yarn.sync.turnMs < NAMING_TURN_MS),
    );
    this.yarn = new YarnLink(parts, keepsakes, {
      emit,
      action,
      wishes: () => this.wishes(),
      onMayPreemptChange: () => void this.sendPowers(),
    });
    const { sync, rounds } = this.yarn;
    this.chores = new Chores(parts, this.watcher, sync.nodeManager, {
      emit,
      action,
      control: () => this.report?.status,
      course: () => this.pilot.course,
      onContainers: (facts) => this.send({ type: 'containers', facts }),
      onClaimChange: () => this.pilot.follow(false),
    });
    this.surveyor = new Surveyor(hierarchies, (pod, survey) => this.send({ type: 'survey', pod, survey }));
    this.pilot = new Pilot(parts, this.watcher, keepsakes, {
      send: (message) => this.send(message),
      setMode: (mode) => this.switchTo(mode),
      resync: (change) => rounds.follow(change),
      moveNodeManager: (to) => {
        this.chores.adoption.nodeManagerUrl = to.url;
        if (sync.moveTo(to)) rounds.follow('fall');
      },
      status: () => this.status(),
      hasActed: () => this.authority.hasActed,
      cpusetClaim: () => this.chores.cpuset.claim,
    });
  }

  async start(): Promise<void> {
    const { config, hierarchies, journal, log, isDryRun, onCrash } = this.parts;
    await this.pilot.prepare();
    await this.authority.assume(this.pilot.mode, this.watcher.topology);
    const { settings: memory, warning } = memorySettings(config);
    log.notify('kubelet', 'warn', warning);
    const setup = {
      hierarchies,
      topology: this.pilot.protectedTopology,
      settings: policySettings(config),
      memory,
      disk: diskSettings(config),
      sensor: config.cpu.sensor,
      records: config.traces.enabled ?? !isDryRun,
      powers: { mode: this.authority.mode, canPreempt: this.yarn.mayPreempt },
      steering: this.pilot.course.steering,
      inherited: journal.contents.cgroups,
    };
    this.control = new ControlThread(setup, (message) => this.receive(message), onCrash);
    this.watcher.start(
      () => {
        this.pilot.follow(true);
        this.chores.follow('topology');
      },
      (error) => log.notify('discovery', 'error', `cgroups cannot be scanned: ${messageOf(error)}`),
    );
    this.pilot.start();
    this.yarn.rounds.start();
    this.chores.poke();
  }

  /** For an operator, who should not wait for the node's turn. */
  setMode(mode: Mode): void {
    this.switchTo(mode);
    this.yarn.rounds.hurry();
  }

  setHold(hold: Hold | null): Promise<void> {
    return this.pilot.setHold(hold);
  }

  listApplications(mayAsk = true): Promise<Application[]> {
    const manager = mayAsk ? this.yarn.sync.connection.manager : undefined;
    return this.applications.list(this.watcher.topology.yarn?.path, this.report?.status, manager);
  }

  /** Undefined until the control loop has run. */
  status(): Status | undefined {
    const { hierarchies, journal } = this.parts;
    const { podRoots, yarn, refusal } = this.watcher.topology;
    const pods = this.watcher.podCount;
    return (
      this.report && {
        version: VERSION,
        pid: process.pid,
        mode: this.authority.mode,
        ready: monotonicMs() - this.report.atMs < STALLED_MS,
        cgroups: { layout: layoutOf(hierarchies), podRoots, pods, yarn: yarn?.path ?? null, refusal },
        ...this.report.status,
        journalError: journal.error,
        yarn: withDrain(this.yarn.sync.status),
        ...this.chores.status,
        ...this.pilot.status,
        reloadError: this.reloadError,
        ...this.chronicle.status,
      }
    );
  }

  /** Stops every writer, then undoes all that they did or, for a crash or a successor, only the throttle. */
  async stop(reason: StopReason): Promise<Restore> {
    const { authority, pilot } = this;
    const restore = new Restore(this.parts.hierarchies, this.parts.journal);
    this.isStopping = true;
    this.watcher.stop();
    const roundsStopped = Promise.all([this.chores, this.yarn, pilot].map((part) => part.stop()));
    await Promise.all([this.control?.stop(), briefly(this.chores.stopCpuset())]);
    // At once: a round may be waiting for the RM.
    if (authority.hasActed) await restore.throttleOnly();
    await briefly(this.chronicle.close());
    if (reason === 'crashed') return restore;
    await roundsStopped;
    if (reason !== 'asked') await authority.handOver(pilot.mode);
    // A slow round may have narrowed them again.
    if (authority.hasActed) await restore.widenCpusets();
    if (reason === 'replaced') return restore;
    // The size is yarn-operator's to set.
    if (authority.hasActed && this.yarn.sync.status.state === 'yielding') await restore.forgetNode();
    await Promise.all([authority.hasActed && restore.everything(), pilot.sayStopped()]);
    return restore;
  }

  private switchTo(mode: Mode): void {
    this.authority.switchTo(mode);
    void this.sendPowers();
    this.yarn.rounds.follow('common');
    this.chores.poke();
  }

  private send(message: ToControl): void {
    this.control?.send(message);
  }

  private async sendPowers(): Promise<void> {
    await this.authority.isClear;
    this.send({ type: 'powers', powers: { mode: this.authority.mode, canPreempt: this.yarn.mayPreempt } });
  }

  private receive(message: FromControl): void {
    if (message.type === 'rescan') this.watcher.rescan();
    else if (message.type === 'journal') void this.journalOriginals(message.originals);
    else if (message.type === 'survey') void this.surveyor.request(message.pod);
    else this.takeReport(message);
  }

  private takeReport({ status: fresh, events, recorded }: FromControl & { type: 'report' }): void {
    const { roster } = this.pilot.course;
    const isLimitNew = fresh.cpu.limitCores !== this.report?.status.cpu.limitCores;
    this.report = { status: nameStatus(fresh, roster), atMs: monotonicMs() };
    if (isLimitNew) this.chores.follow('limit');
    this.chronicle.receive(events, recorded, roster);
    const status = this.status();
    if (this.isStopping || !status) return;
    this.yarn.rounds.notice({ cpuShare: fresh.offerShare, memory: fresh.memory });
    announce(status, this.parts.log);
    this.pilot.notice(status);
    this.parts.onReport(status);
  }

  private async journalOriginals(originals: Originals): Promise<void> {
    try {
      await journalOriginals(this.parts.journal, this.parts.hierarchies, originals);
      this.send({ type: 'journalled', originals });
    } catch {
      // The status carries the journal's error, and the control thread will ask again.
    }
  }

  private wishes(): Wishes {
    const { offerShare = null, memory = null, cpu } = this.report?.status ?? {};
    const { containers } = this.chores;
    return {
      cpuShare: offerShare,
      memory,
      mayEvict: this.authority.mode === 'enforce',
      starved: containers.isStarved ? { harmsPods: (cpu?.verdicts.length ?? 0) > 0 } : null,
      containers: () => containers.list(this.watcher.topology.yarn?.path),
      ...this.pilot.wishes,
    };
  }
}
