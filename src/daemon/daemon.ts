import { setTimeout as sleep } from 'node:timers/promises';
import { layoutOf } from '../cgroup/mounts.js';
import { TopologyWatcher } from '../cgroup/topology-watcher.js';
import { networkSettings } from '../config/network.js';
import { cgroupHints, diskSettings, memorySettings, policySettings, syncSettings } from '../config/settings.js';
import { readHostLoad } from '../host/load.js';
import { VERSION } from '../host/version.js';
import type { Application } from '../model/containers.js';
import { messageOf } from '../model/errors.js';
import type { Event } from '../model/events.js';
import type { Mode, Stated } from '../model/plan.js';
import type { ControlStatus, HostLoad, Status } from '../model/status.js';
import type { Hold } from '../model/steering.js';
import type { Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { Egress } from '../network/egress.js';
import type { JournalFile } from '../state/journal-file.js';
import { StoredClusterSize } from '../state/stored-cluster-size.js';
import { type Handover, StoredHandover } from '../state/stored-handover.js';
import { NodeSync } from '../yarn/node-sync.js';
import type { Wishes } from '../yarn/preemptor.js';
import { Adoption } from './adoption.js';
import { Applications } from './applications.js';
import { Chronicle, type ChronicleParts } from './chronicle.js';
import { ContainerWatch } from './container-watch.js';
import type { FromControl, Originals } from './control-messages.js';
import { ControlThread } from './control-thread.js';
import { journalOriginals } from './journal-originals.js';
import { type Keepsake, Keepsakes } from './keepsakes.js';
import { announce } from './notices.js';
import { Pilot, type PilotParts } from './pilot.js';
import { nameStatus } from './pod-names.js';
import { Repeater } from './repeater.js';
import { Restore } from './restore.js';
import { Surveyor } from './surveyor.js';
import { SyncRounds } from './sync-rounds.js';
import { liftEarlierLimits, takeOver, undoEarlierRun } from './takeover.js';

const STALLED_MS = 5000;
const HOST_LOAD_MS = 15_000;
const CONTAINERS_MS = 2000;
// In a larger cluster, traces would add more calls than the budget has room for.
const NAMING_TURN_MS = 10_000;
// Time to pull an image. A successor that comes later is a new start.
const HANDOVER_MS = 600_000;
// A disk that hangs must not hold up a stop.
const LAST_TRACE_MS = 1000;

export type StopReason = 'asked' | 'crashed' | 'replaced';

export interface DaemonParts extends PilotParts, ChronicleParts {
  stated: Stated;
  journal: JournalFile;
  /** For each report of the control thread. */
  onReport(status: Status): void;
  onCrash(error: unknown): void;
}

/** Wires the control thread to the slow work: discovery, the journal, adoption and the RM. */
export class Daemon {
  mode: Mode;
  reloadError: string | null = null;
  /** A dry run must not undo what an earlier one left. */
  private hasActed = false;
  private readonly watcher: TopologyWatcher;
  private readonly sync: NodeSync;
  private readonly syncRounds: SyncRounds;
  private readonly clusterSize: Keepsake<{ nodes: number }>;
  private readonly handover: Keepsake<Handover>;
  private readonly chronicle: Chronicle;
  private readonly applications: Applications;
  private readonly adoption: Adoption;
  private readonly containers: ContainerWatch;
  private readonly egress: Egress;
  private readonly surveyor: Surveyor;
  private readonly pilot: Pilot;
  private readonly rounds = {
    adoption: new Repeater(() => this.adoptionRound()),
    containers: new Repeater(() => this.containersRound()),
    egress: new Repeater(() =>
      this.egress.reconcile(this.topology, this.acts ? 'keep' : this.hasActed ? 'release' : 'watch'),
    ),
    host: new Repeater(() => this.hostRound()),
  };
  private tookOver: Promise<void> | undefined;
  private control: ControlThread | undefined;
  private report: { status: ControlStatus; atMs: number } | undefined;
  private hostLoad: HostLoad | null = null;
  private isStopping = false;

  /** Changes nothing on the node. */
  constructor(private readonly parts: DaemonParts) {
    const { config, hierarchies, journal } = parts;
    const emit = (event: Event): void => this.chronicle.emit(event);
    this.applications = new Applications(hierarchies);
    this.chronicle = new Chronicle(
      parts,
      () => this.mode,
      () => this.listApplications(this.sync.turnMs < NAMING_TURN_MS),
    );
    this.mode = config.mode;
    this.watcher = new TopologyWatcher(hierarchies, cgroupHints(config));
    const keepsakes = new Keepsakes(config.stateDir, parts.isDryRun, parts.log);
    this.clusterSize = keepsakes.open('cluster', StoredClusterSize);
    this.handover = keepsakes.open('handover', StoredHandover);
    const nodes = config.yarn.nodes ?? this.clusterSize.found?.nodes;
    this.sync = new NodeSync({ ...syncSettings(config, parts.stated), nodes }, journal, emit);
    this.syncRounds = new SyncRounds(this.sync, () => this.syncRound());
    this.adoption = new Adoption(config, hierarchies, journal, emit);
    this.containers = new ContainerWatch(hierarchies, journal, this.sync.nodeManager);
    this.egress = new Egress(networkSettings(config.network), hierarchies, journal);
    this.surveyor = new Surveyor(hierarchies, (pod, survey) => this.control?.send({ type: 'survey', pod, survey }));
    this.pilot = new Pilot(parts, this.watcher, keepsakes, {
      send: (message) => this.control?.send(message),
      setMode: (mode) => this.switchTo(mode),
      resync: (change) =>
        change === 'common' ? this.syncRounds.noticeCommon() : this.syncRounds.ask(change === 'fall'),
      moveNodeManager: (to) => {
        this.adoption.nodeManagerUrl = to.url;
        if (this.sync.moveTo(to)) this.syncRounds.ask(true);
      },
      status: () => this.status(),
      hasActed: () => this.hasActed,
    });
  }

  get topology(): Topology {
    return this.watcher.topology;
  }

  get isReady(): boolean {
    return this.report !== undefined && monotonicMs() - this.report.atMs < STALLED_MS;
  }

  private get acts(): boolean {
    return this.mode !== 'observe';
  }

  /** The RM is given the benefit of the doubt until it has been asked about the node. */
  private get mayPreempt(): boolean {
    const { state, reported, canPreempt } = this.sync.status;
    return canPreempt || (state === 'waiting' && reported === null);
  }

  async start(): Promise<void> {
    const { config, hierarchies, journal, log, onCrash } = this.parts;
    await this.pilot.prepare();
    const { found } = this.handover;
    const isHandedOver = !this.parts.isDryRun && found?.insteadOf === this.pilot.mode && Date.now() < found.untilMs;
    this.mode = isHandedOver ? found.mode : this.pilot.mode;
    this.hasActed ||= this.acts;
    if (this.acts) await takeOver(this.parts, this.topology);
    else if (!journal.isEmpty && !this.parts.isDryRun) {
      this.hasActed = true;
      await undoEarlierRun(this.parts);
    } else if (!journal.isEmpty) {
      log.error(
        {},
        'an earlier run’s changes, perhaps a throttle, are still in force; stop, and run "cotenant restore"',
      );
    }
    if (found) await this.handover.keep(null);
    const { settings: memory, warning } = memorySettings(config);
    log.notify('kubelet', 'warn', warning);
    const settings = {
      settings: policySettings(config),
      memory,
      disk: diskSettings(config),
      sensor: config.cpu.sensor,
      records: config.traces.enabled ?? !this.parts.isDryRun,
    };
    const powers = { mode: this.mode, canPreempt: this.mayPreempt };
    const { protectedTopology: topology, course } = this.pilot;
    const setup = { hierarchies, topology, powers, steering: course.steering, ...settings };
    this.control = new ControlThread(
      { ...setup, inherited: journal.contents.cgroups },
      (m) => this.receive(m),
      onCrash,
    );
    this.watcher.start(
      () => this.pilot.follow(true),
      (error) => log.notify('discovery', 'error', `cgroups cannot be scanned: ${messageOf(error)}`),
    );
    this.pilot.start();
    this.syncRounds.start();
    for (const round of Object.values(this.rounds)) round.poke();
  }

  /** For an operator, who should not wait for the node's turn. */
  setMode(mode: Mode): void {
    this.switchTo(mode);
    this.syncRounds.hurry();
  }

  private switchTo(mode: Mode): void {
    this.parts.log.info({ from: this.mode, mode }, `the mode is now ${mode}`);
    this.mode = mode;
    if (this.acts && !this.hasActed) this.tookOver = liftEarlierLimits(this.parts);
    this.hasActed ||= this.acts;
    void this.sendPowers();
    this.syncRounds.noticeCommon();
    this.rounds.containers.poke();
    this.rounds.egress.poke();
  }

  setHold(hold: Hold | null): Promise<void> {
    return this.pilot.setHold(hold);
  }

  async handOverMode(): Promise<void> {
    const [{ mode }, insteadOf] = [this, this.pilot.mode];
    if (mode !== insteadOf) await this.handover.keep({ mode, insteadOf, untilMs: Date.now() + HANDOVER_MS });
  }

  listApplications(mayAsk = true): Promise<Application[]> {
    const manager = mayAsk ? this.sync.connection.manager : undefined;
    return this.applications.list(this.topology.yarn?.path, this.report?.status, manager);
  }

  /** Undefined until the control loop has run. */
  status(): Status | undefined {
    const { hierarchies, journal } = this.parts;
    const { podRoots, yarn, refusal } = this.topology;
    const pods = this.watcher.podCount;
    return (
      this.report && {
        version: VERSION,
        pid: process.pid,
        mode: this.mode,
        ready: this.isReady,
        cgroups: { layout: layoutOf(hierarchies), podRoots, pods, yarn: yarn?.path ?? null, refusal },
        ...this.report.status,
        journalError: journal.error,
        yarn: this.sync.status,
        adoption: this.adoption.status,
        network: this.egress.status,
        ...this.pilot.status,
        host: this.hostLoad,
        reloadError: this.reloadError,
        ...this.chronicle.status,
      }
    );
  }

  /** Stops every writer, then undoes all that they did or, for a crash or a successor, only the throttle. */
  async stop(reason: StopReason): Promise<Restore> {
    const { hierarchies, journal } = this.parts;
    const restore = new Restore(hierarchies, journal);
    this.isStopping = true;
    this.watcher.stop();
    this.sync.abort();
    const roundsStopped = Promise.all(
      [...Object.values(this.rounds), this.syncRounds, this.pilot].map((part) => part.stop()),
    );
    await this.control?.stop();
    // At once: a round may be waiting for the RM.
    if (this.hasActed) await restore.throttleOnly();
    await Promise.race([this.chronicle.close(), sleep(LAST_TRACE_MS, undefined, { ref: false })]);
    if (reason === 'crashed') return restore;
    await roundsStopped;
    if (reason === 'replaced') {
      await this.handOverMode();
      return restore;
    }
    // The size is yarn-operator's to set.
    if (this.hasActed && this.sync.status.state === 'yielding') await restore.forgetNode();
    await Promise.all([this.hasActed && restore.everything(), this.pilot.sayStopped()]);
    return restore;
  }

  private async sendPowers(): Promise<void> {
    await this.tookOver;
    this.control?.send({ type: 'powers', powers: { mode: this.mode, canPreempt: this.mayPreempt } });
  }

  private receive(message: FromControl): void {
    if (message.type === 'rescan') this.watcher.rescan();
    else if (message.type === 'journal') void this.journalOriginals(message.originals);
    else if (message.type === 'survey') void this.surveyor.request(message.pod);
    else {
      const { roster } = this.pilot.course;
      this.report = { status: nameStatus(message.status, roster), atMs: monotonicMs() };
      this.chronicle.receive(message.events, message.recorded, roster);
      if (this.isStopping) return;
      this.syncRounds.notice({ cpuShare: message.status.offerShare, memory: message.status.memory });
      const status = this.status();
      if (!status) return;
      announce(status, this.parts.log);
      this.pilot.notice(status);
      this.parts.onReport(status);
    }
  }

  private async journalOriginals(originals: Originals): Promise<void> {
    try {
      await journalOriginals(this.parts.journal, this.parts.hierarchies, originals);
      this.control?.send({ type: 'journalled', originals });
    } catch {
      // The status carries the journal's error, and the control thread will ask again.
    }
  }

  private wishes(): Wishes {
    const { offerShare = null, memory = null, cpu } = this.report?.status ?? {};
    return {
      cpuShare: offerShare,
      memory,
      mayEvict: this.mode === 'enforce',
      starved: this.containers.isStarved ? { harmsPods: (cpu?.verdicts.length ?? 0) > 0 } : null,
      containers: () => this.containers.list(this.topology.yarn?.path),
      ...this.pilot.wishes,
    };
  }

  private async containersRound(): Promise<number> {
    const { config, hierarchies, journal, log } = this.parts;
    const yarnPath = this.topology.yarn?.path;
    try {
      const raises = this.acts && config.memory.prevent;
      if (this.hasActed && !raises) await new Restore(hierarchies, journal).oomScores();
      if (config.eviction.starved) this.containers.watchStarving(yarnPath, this.report?.status);
      await this.containers.round(yarnPath, raises, (roster) => this.control?.send({ type: 'roster', roster }));
      log.notify('containers', 'warn', null);
    } catch (error) {
      log.notify(
        'containers',
        'warn',
        `containers cannot be put first in line for the OOM killer: ${messageOf(error)}`,
      );
    }
    return CONTAINERS_MS;
  }

  private async syncRound(): Promise<number> {
    const action = this.acts ? 'resize' : this.hasActed ? 'release' : 'watch';
    const [before, mayPreempt] = [this.sync.status, this.mayPreempt];
    const delayMs = await this.sync.reconcile(() => this.wishes(), action);
    const { nodes } = this.sync.status;
    if (mayPreempt !== this.mayPreempt) void this.sendPowers();
    // One is also the guess where the RM did not say.
    if (nodes !== null && nodes > 1 && nodes !== before.nodes) await this.clusterSize.keep({ nodes });
    return delayMs;
  }

  private async adoptionRound(): Promise<number> {
    const { config, hierarchies, journal, log } = this.parts;
    const { adopted, created } = journal.contents;
    const adopts = this.acts && config.yarn.adopt;
    if (this.hasActed && !adopts && adopted.length + created.length > 0) {
      const restore = new Restore(hierarchies, journal);
      if (adopted.length > 0) await restore.oomScores();
      await restore.containers();
      log.notify('release', 'error', restore.failed.length > 0 ? `could not restore ${restore.failed[0]}` : null);
    }
    const delayMs = await this.adoption.reconcile(this.topology, this.acts);
    this.watcher.hint('yarnPod', this.adoption.crowdedPod);
    return delayMs;
  }

  private async hostRound(): Promise<number> {
    this.hostLoad = await readHostLoad().catch(() => null);
    return HOST_LOAD_MS;
  }
}
