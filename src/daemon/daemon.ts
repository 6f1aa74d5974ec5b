import { layoutOf } from '../cgroup/mounts.js';
import { TopologyWatcher } from '../cgroup/topology-watcher.js';
import type { Config } from '../config/schema.js';
import { cgroupHints, diskSettings, memorySettings, policySettings, syncSettings } from '../config/settings.js';
import { readHostLoad } from '../host/facts.js';
import { VERSION } from '../host/version.js';
import { messageOf } from '../model/errors.js';
import type { Event } from '../model/events.js';
import type { Mode, Stated } from '../model/plan.js';
import type { ControlStatus, HostLoad, Status } from '../model/status.js';
import { countPods, type Hierarchies, type Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { newsIn } from '../policy/memory-plan.js';
import type { JournalFile } from '../state/journal-file.js';
import type { Log } from '../telemetry/log.js';
import { NodeSync } from '../yarn/node-sync.js';
import type { Wishes } from '../yarn/preemptor.js';
import { Adoption } from './adoption.js';
import { ContainerWatch } from './container-watch.js';
import type { FromControl, Originals } from './control-messages.js';
import { ControlThread } from './control-thread.js';
import { journalOriginals } from './journal-originals.js';
import { announce } from './notices.js';
import { Repeater } from './repeater.js';
import { Restore } from './restore.js';
import { Surveyor } from './surveyor.js';

const STALLED_MS = 5000;
const HOST_LOAD_MS = 5000;
const CONTAINERS_MS = 2000;
const RECENT_EVENTS = 20;

export interface DaemonParts {
  config: Config;
  stated: Stated;
  hierarchies: Hierarchies;
  journal: JournalFile;
  log: Log;
  onEvent(event: Event): void;
  onCrash(error: unknown): void;
}

const newsForRm = ({ offerShare, memory }: ControlStatus): string => `${offerShare} ${newsIn(memory)}`;

/** Wires the control thread to the slow work: discovery, the journal, adoption and the RM. */
export class Daemon {
  private mode: Mode;
  /** A daemon that only ever observed must not undo what an earlier one left. */
  private hasActed = false;
  private readonly watcher: TopologyWatcher;
  private readonly sync: NodeSync;
  private readonly adoption: Adoption;
  private readonly containers: ContainerWatch;
  private readonly surveyor: Surveyor;
  private readonly rounds = {
    sync: new Repeater(() => this.syncRound()),
    adoption: new Repeater(() => this.adoptionRound()),
    containers: new Repeater(() => this.containersRound()),
    host: new Repeater(() => this.hostRound()),
  };
  private tookOver: Promise<void> | undefined;
  private control: ControlThread | undefined;
  private report: { status: ControlStatus; atMs: number } | undefined;
  private hostLoad: HostLoad | null = null;
  private events: Status['events'] = [];

  /** Changes nothing. */
  constructor(private readonly parts: DaemonParts) {
    const { config, hierarchies, journal } = parts;
    const emit = (event: Event): void => this.emit(event);
    this.mode = config.mode;
    this.watcher = new TopologyWatcher(hierarchies, cgroupHints(config));
    this.sync = new NodeSync(syncSettings(config, parts.stated), journal, emit);
    this.adoption = new Adoption(config, hierarchies, journal, emit);
    this.containers = new ContainerWatch(hierarchies, journal, this.sync.nodeManager);
    this.surveyor = new Surveyor(hierarchies, (pod, survey) => this.control?.send({ type: 'survey', pod, survey }));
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

  async start(): Promise<void> {
    const { config, hierarchies, journal, log, onCrash } = this.parts;
    this.hasActed ||= this.acts;
    if (this.acts) await this.takeOver();
    else if (!journal.isEmpty) {
      log.error(
        {},
        'an earlier run’s changes, perhaps a throttle, are still in force; stop, and run "cotenant restore"',
      );
    }
    const { settings: memory, warning } = memorySettings(config);
    log.notify('kubelet', 'warn', warning);
    const settings = {
      settings: policySettings(config),
      memory,
      disk: diskSettings(config),
      sensor: config.cpu.sensor,
    };
    // The RM is given the benefit of the doubt until the first round.
    const powers = { mode: this.mode, canPreempt: this.sync.status.state !== 'off' };
    const setup = { hierarchies, topology: this.topology, powers, ...settings };
    this.control = new ControlThread(
      { ...setup, inherited: journal.contents.cgroups },
      (m) => this.receive(m),
      onCrash,
    );
    this.watcher.start(
      (changed) => this.control?.send({ type: 'topology', topology: changed }),
      (error) => log.notify('discovery', 'error', `cgroups cannot be scanned: ${messageOf(error)}`),
    );
    for (const round of Object.values(this.rounds)) round.poke();
  }

  setMode(mode: Mode): void {
    this.parts.log.info({ from: this.mode, mode }, `the mode is now ${mode}`);
    this.mode = mode;
    if (this.acts && !this.hasActed) this.tookOver = this.liftEarlierLimits();
    this.hasActed ||= this.acts;
    void this.sendPowers();
    this.rounds.sync.poke();
    this.rounds.containers.poke();
  }

  /** Undefined until the control loop has run. */
  status(): Status | undefined {
    const { hierarchies, journal } = this.parts;
    const { podRoots, yarn, refusal } = this.topology;
    const pods = countPods(this.topology);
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
        host: this.hostLoad,
        events: this.events,
      }
    );
  }

  /** Stops every writer, then undoes all that they did or, after a crash, only the throttle. */
  async stop(reason: 'asked' | 'crashed'): Promise<Restore> {
    const { hierarchies, journal } = this.parts;
    const restore = new Restore(hierarchies, journal);
    this.watcher.stop();
    this.sync.abort();
    const roundsStopped = Promise.all(Object.values(this.rounds).map((round) => round.stop()));
    await this.control?.stop();
    // At once: a round may be waiting for the RM.
    if (this.hasActed) await restore.throttleOnly();
    if (reason === 'crashed') return restore;
    await roundsStopped;
    if (this.hasActed) await restore.everything();
    return restore;
  }

  /** The control thread inherits the journal's entries for YARN's present cgroups. Any others are put back. */
  private async takeOver(): Promise<void> {
    const { hierarchies, journal, log } = this.parts;
    if (journal.isEmpty) return;
    log.info({ journal: journal.file }, 'taking over the originals that an earlier run journalled');
    const { yarn } = this.topology;
    const present = yarn ? [yarn, ...yarn.cappedChildren].map(({ inode }) => inode) : [];
    const restore = new Restore(hierarchies, journal);
    await restore.cgroups(journal.contents.cgroups.filter(({ inode }) => !present.includes(inode)));
    await this.liftEarlierLimits(restore);
  }

  /** An earlier run's limit on memory or disk would be taken for the original. */
  private async liftEarlierLimits(restore = new Restore(this.parts.hierarchies, this.parts.journal)): Promise<void> {
    await restore.limits();
    for (const failure of restore.failed) this.parts.log.error({}, `could not restore ${failure}`);
  }

  private async sendPowers(): Promise<void> {
    await this.tookOver;
    this.control?.send({ type: 'powers', powers: { mode: this.mode, canPreempt: this.sync.status.canPreempt } });
  }

  private receive(message: FromControl): void {
    if (message.type === 'rescan') this.watcher.rescan();
    else if (message.type === 'journal') void this.journalOriginals(message.originals);
    else if (message.type === 'survey') void this.surveyor.request(message.pod);
    else {
      const hasNews = newsForRm(message.status) !== (this.report && newsForRm(this.report.status));
      this.report = { status: message.status, atMs: monotonicMs() };
      for (const event of message.events) this.emit(event);
      if (hasNews) this.rounds.sync.poke();
      const status = this.status();
      if (status) announce(status, this.parts.log);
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

  private emit(event: Event): void {
    this.events = [...this.events.slice(1 - RECENT_EVENTS), { time: new Date().toISOString(), ...event }];
    this.parts.log.event(event, this.mode);
    this.parts.onEvent(event);
  }

  private wishes(): Wishes {
    const { offerShare = null, memory = null, cpu } = this.report?.status ?? {};
    return {
      cpuShare: offerShare,
      memory,
      mayEvict: this.mode === 'enforce',
      starved: this.containers.isStarved ? { harmsPods: (cpu?.verdicts.length ?? 0) > 0 } : null,
      containers: () => this.containers.list(this.topology.yarn?.path),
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
    if (this.sync.status.state === 'off') return 3_600_000;
    const action = this.acts ? 'resize' : this.hasActed ? 'release' : 'watch';
    const { canPreempt, state } = this.sync.status;
    const delayMs = await this.sync.reconcile(() => this.wishes(), action);
    if (state === 'waiting' || canPreempt !== this.sync.status.canPreempt) void this.sendPowers();
    // So that nodes which started together do not call together.
    return delayMs * (0.8 + 0.4 * Math.random());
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
    this.watcher.setYarnPod(this.adoption.crowdedPod);
    return delayMs;
  }

  private async hostRound(): Promise<number> {
    this.hostLoad = await readHostLoad().catch(() => null);
    return HOST_LOAD_MS;
  }
}
