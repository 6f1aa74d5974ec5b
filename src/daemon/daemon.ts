import { layoutOf } from '../cgroup/mounts.js';
import { TopologyWatcher } from '../cgroup/topology-watcher.js';
import { inodeOf } from '../cgroup/tree.js';
import type { Config } from '../config/schema.js';
import { policySettings, syncSettings } from '../config/settings.js';
import { readHostLoad } from '../host/facts.js';
import { VERSION } from '../host/version.js';
import { messageOf } from '../model/errors.js';
import type { Event } from '../model/events.js';
import type { Mode } from '../model/plan.js';
import type { CpuOriginals } from '../model/settings.js';
import type { ControlStatus, HostLoad, Status } from '../model/status.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import type { JournalFile } from '../state/journal-file.js';
import type { Log } from '../telemetry/log.js';
import { NodeSync } from '../yarn/node-sync.js';
import { Adoption } from './adoption.js';
import type { FromControl } from './control-messages.js';
import { ControlThread } from './control-thread.js';
import { announce } from './notices.js';
import { Repeater } from './repeater.js';
import { Restore } from './restore.js';

const STALLED_MS = 5000;
const HOST_LOAD_MS = 5000;
const RECENT_EVENTS = 20;

export interface DaemonParts {
  config: Config;
  hierarchies: Hierarchies;
  journal: JournalFile;
  log: Log;
  onEvent(event: Event): void;
  onCrash(error: unknown): void;
}

/** Wires the control thread to the slow work: discovery, the journal, adoption and the RM. */
export class Daemon {
  private mode: Mode;
  /** A daemon that only ever observed must not undo what an earlier one left. */
  private hasActed = false;
  private readonly watcher: TopologyWatcher;
  private readonly sync: NodeSync;
  private readonly adoption: Adoption;
  private readonly rounds = {
    sync: new Repeater(() => this.syncRound()),
    adoption: new Repeater(() => this.adoptionRound()),
    host: new Repeater(() => this.hostRound()),
  };
  private control: ControlThread | undefined;
  private report: { status: ControlStatus; atMs: number } | undefined;
  private hostLoad: HostLoad | null = null;
  private events: Status['events'] = [];

  /** Changes nothing. */
  constructor(private readonly parts: DaemonParts) {
    const { config, hierarchies, journal } = parts;
    const emit = (event: Event): void => this.emit(event);
    this.mode = config.mode;
    this.watcher = new TopologyWatcher(hierarchies, config.cgroups);
    this.sync = new NodeSync(syncSettings(config), journal, emit);
    this.adoption = new Adoption(config, hierarchies, journal, emit);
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
    const { topology, acts } = this;
    const setup = { hierarchies, topology, acts, settings: policySettings(config), sensor: config.cpu.sensor };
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
    this.hasActed ||= this.acts;
    this.control?.send({ type: 'acts', acts: this.acts });
    this.rounds.sync.poke();
  }

  /** Undefined until the control loop has run. */
  status(): Status | undefined {
    const { hierarchies, journal } = this.parts;
    const { podRoots, pods, yarn, refusal } = this.topology;
    const count = new Set(pods.map(({ uid }) => uid)).size;
    return (
      this.report && {
        version: VERSION,
        pid: process.pid,
        mode: this.mode,
        ready: this.isReady,
        cgroups: { layout: layoutOf(hierarchies), podRoots, pods: count, yarn: yarn?.path ?? null, refusal },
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
    for (const failure of restore.failed) log.error({}, `could not restore ${failure}`);
  }

  private receive(message: FromControl): void {
    if (message.type === 'rescan') this.watcher.rescan();
    else if (message.type === 'journal') void this.journalOriginals(message.originals);
    else {
      const offerChanged = message.status.offerShare !== this.report?.status.offerShare;
      this.report = { status: message.status, atMs: monotonicMs() };
      for (const event of message.events) this.emit(event);
      if (offerChanged) this.rounds.sync.poke();
      const status = this.status();
      if (status) announce(status, this.parts.log);
    }
  }

  private async journalOriginals(originals: CpuOriginals[]): Promise<void> {
    const { hierarchies, journal } = this.parts;
    const stays = ({ path, inode }: CpuOriginals): boolean =>
      !originals.some((one) => one.inode === inode) && inodeOf(hierarchies.cpu, path) === inode;
    try {
      await journal.update(({ cgroups }) => ({ cgroups: [...cgroups.filter(stays), ...originals] }));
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

  private async syncRound(): Promise<number> {
    if (this.sync.status.state === 'off') return 3_600_000;
    const action = this.acts ? 'resize' : this.hasActed ? 'release' : 'watch';
    const delayMs = await this.sync.reconcile(this.report?.status.offerShare ?? null, action);
    // So that nodes which started together do not call together.
    return delayMs * (0.8 + 0.4 * Math.random());
  }

  private async adoptionRound(): Promise<number> {
    const { config, hierarchies, journal, log } = this.parts;
    const { adopted, created } = journal.contents;
    const adopts = this.acts && config.yarn.adopt;
    if (this.hasActed && !adopts && adopted.length + created.length > 0) {
      const restore = new Restore(hierarchies, journal);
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
