import type { Server } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { discover } from '../cgroup/discovery/discover.js';
import { readHierarchies } from '../cgroup/mounts.js';
import type { LoadedConfig } from '../config/load.js';
import { cgroupHints, kubeAccess } from '../config/settings.js';
import { parseListen } from '../config/values/addresses.js';
import { lockNode } from '../host/node-lock.js';
import { Supervisor } from '../host/supervisor.js';
import { StateStore } from '../journal/state-store.js';
import { Ledger } from '../ledger/ledger.js';
import { countersIn } from '../ledger/meter/counters.js';
import { LedgerDirectory } from '../ledger/store/directory.js';
import { ledgerIn } from '../ledger/store/files.js';
import { messageOf, UsageError } from '../model/errors.js';
import { Queue } from '../model/timing/queue.js';
import { parseBytes } from '../model/units.js';
import { serveEndpoint } from '../telemetry/endpoint.js';
import type { Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { leaveOvercommit } from '../yarn/capacity/journal.js';
import type { NodeManagerSearch } from '../yarn/node-manager/search.js';
import { serveAdmin } from './admin-socket.js';
import { Daemon, type StopReason } from './daemon.js';
import { openJournal, type WholeJournal, type WholeRestore } from './restore.js';

export interface ServiceParts {
  isDryRun: boolean;
  log: Log;
  /** It has looked once already. */
  search: NodeManagerSearch;
  /** Reads the configuration again. */
  load(): LoadedConfig;
  onCrash(error: unknown): void;
}

const serversOf = ({ config }: LoadedConfig): boolean[] => [
  config.yarn.resourceManagers.length > 0,
  kubeAccess(config) !== undefined,
];

const isSame = (a: LoadedConfig, b: LoadedConfig): boolean =>
  isDeepStrictEqual([a.config, a.stated], [b.config, b.stated]);

/** What outlives a reload: the lock, the ports, the ledger and the counts of events. A reload replaces the daemon within it. */
export class Service {
  readonly unlockNode: () => void;
  private readonly hierarchies = readHierarchies();
  private readonly metrics = new Metrics();
  private readonly supervisor = new Supervisor();
  private readonly journal: WholeJournal;
  private readonly ledger: Ledger;
  private loaded: LoadedConfig;
  private daemon: Daemon;
  private following: NodeJS.Timeout | undefined;
  /** It answers scrapes until its successor has reported. */
  private previous: Daemon | undefined;
  private endpoint: Server | undefined;
  private admin: Server | undefined;
  private readonly queue = new Queue();
  private isStopping = false;
  /** A reload that is refused may have been the first to see a new NodeManager. */
  private mayLag = false;

  /** Changes nothing on the node. `own` is the configuration without what a running NodeManager gives. */
  constructor(
    private own: LoadedConfig,
    private readonly parts: ServiceParts,
  ) {
    this.unlockNode = lockNode();
    this.loaded = parts.search.complete(own);
    this.journal = openJournal(own.config.stateDir);
    this.checkYarnCgroup(this.loaded, own);
    this.ledger = this.openLedger(own.config.stateDir);
    this.daemon = this.newDaemon();
  }

  /** Still changes nothing. */
  async listen(): Promise<void> {
    this.endpoint = await this.serve(this.loaded);
    this.admin = await serveAdmin({
      daemon: () => (this.previous ? undefined : this.daemon),
      reload: () => this.reload(),
    });
  }

  start(): Promise<void> {
    this.followLater();
    return this.queue.run(() => this.daemon.prepare().then(() => this.startDaemon()));
  }

  /** Rejects, and changes nothing, if the configuration is bad. Resolves to whether it was new. */
  reload(): Promise<boolean> {
    return this.queue.run(async () => {
      if (this.isStopping) throw new Error('the daemon is stopping');
      const loaded = await this.prepareReload().catch((error: unknown) => {
        this.mayLag = true;
        this.daemon.reloadError = messageOf(error);
        this.parts.log.error({}, `the configuration is not reloaded, and the old one stays: ${messageOf(error)}`);
        throw error;
      });
      this.daemon.reloadError = null;
      this.parts.log.info({}, loaded ? 'reloading the configuration' : 'the configuration has not changed');
      if (loaded) await this.supervisor.during(this.replaceDaemon(loaded)).catch(this.parts.onCrash);
      return loaded !== undefined;
    });
  }

  stop(reason: StopReason): Promise<WholeRestore> {
    this.isStopping = true;
    clearTimeout(this.following);
    this.supervisor.sayStopping();
    for (const server of [this.endpoint, this.admin]) server?.close();
    return this.queue.run(async () => {
      const restore = await this.daemon.stop(reason);
      if (reason !== 'asked' && !this.parts.isDryRun) await leaveOvercommit(restore);
      return restore;
    });
  }

  private followLater(): void {
    if (this.isStopping) return;
    const follow = (): void => void this.queue.run(() => this.followNodeManager()).finally(() => this.followLater());
    this.following = setTimeout(follow, this.parts.search.periodMs).unref();
  }

  /** The operator's file is not read again, since it may be in the middle of an edit. */
  private async followNodeManager(): Promise<void> {
    const { search, log, onCrash } = this.parts;
    let loaded: LoadedConfig | undefined;
    try {
      const isNews = !this.isStopping && ((await search.look(this.own)) || this.mayLag);
      this.mayLag = false;
      loaded = isNews ? search.complete(this.own) : undefined;
      this.daemon.failures.set('services', 'search', null);
    } catch (error) {
      this.daemon.failures.set('services', 'search', `the NodeManager cannot be looked for: ${messageOf(error)}`);
    }
    for (const warning of loaded?.warnings ?? []) log.notify(warning, 'warn', warning);
    if (!loaded || isSame(loaded, this.loaded) || this.isStopping) return;
    log.info({}, `reloading the configuration, for the NodeManager’s directory ${loaded.config.yarn.confDir}`);
    await this.supervisor.during(this.replaceDaemon(loaded)).catch(onCrash);
  }

  /** Does all that can fail. Undefined if nothing has changed. */
  private async prepareReload(): Promise<LoadedConfig | undefined> {
    const before = this.loaded;
    const own = this.parts.load();
    await this.parts.search.look(own);
    const loaded = this.parts.search.complete(own);
    if (isSame(loaded, before)) {
      this.own = own;
      return undefined;
    }
    if (loaded.config.stateDir !== before.config.stateDir) {
      throw new UsageError(`${loaded.sources.stateDir}: stateDir: it changes only with a stop and a start`);
    }
    // Most often a file that is empty, or half written.
    if (loaded.sources.mode === 'default' && loaded.config.mode !== before.config.mode) {
      throw new UsageError(`the mode is no longer given; if ${loaded.config.mode} is meant, say so`);
    }
    this.checkYarnCgroup(loaded, own);
    if (loaded.config.listen !== before.config.listen) await this.moveEndpoint(loaded);
    this.own = own;
    return loaded;
  }

  /** The old one goes first, since the two may share a port. */
  private async moveEndpoint(loaded: LoadedConfig): Promise<void> {
    this.endpoint?.close();
    try {
      this.endpoint = await this.serve(loaded);
    } catch (error) {
      this.endpoint = await this.serve(this.loaded);
      throw error;
    }
  }

  private async replaceDaemon(loaded: LoadedConfig): Promise<void> {
    const { daemon, parts } = this;
    // The successor could not undo what was done at a server that it does not know.
    const losesServer = serversOf(this.loaded).some((has, at) => has && !serversOf(loaded)[at]);
    this.previous ??= daemon;
    await daemon.windDown();
    this.loaded = loaded;
    const successor = this.newDaemon();
    await successor.prepare();
    const { failed } = await daemon.stop(losesServer ? 'reset' : 'replaced');
    for (const failure of failed) parts.log.error({}, `could not restore ${failure}`);
    this.daemon = successor;
    await this.startDaemon();
  }

  private startDaemon(): Promise<void> {
    const { config, warnings } = this.loaded;
    const { log } = this.parts;
    log.setLevel(config.log.level);
    this.metrics.harmedPods.most = config.metrics.harmedPods;
    this.metrics.harvest.configure({ ...config.metrics, hasResourceManager: config.yarn.resourceManagers.length > 0 });
    if (this.ledger.directory) this.ledger.directory.mostBytes = parseBytes(config.ledger.maxSize);
    for (const warning of warnings) log.notify(warning, 'warn', warning);
    return this.daemon.start();
  }

  private openLedger(stateDir: string): Ledger {
    const { isDryRun, log } = this.parts;
    const store = new StateStore(stateDir, isDryRun, (name, warning) => log.notify(`state ${name}`, 'warn', warning));
    const directory = isDryRun ? undefined : new LedgerDirectory(ledgerIn(stateDir));
    const { harvest } = this.metrics;
    const ledger = new Ledger(countersIn(this.hierarchies), store, directory, (reading) => {
      harvest.add(reading);
      return harvest.keep();
    });
    harvest.resume(ledger.keptMetrics);
    return ledger;
  }

  private newDaemon(): Daemon {
    const { hierarchies, journal, ledger, metrics, loaded } = this;
    return new Daemon({
      ...this.parts,
      ...loaded,
      hierarchies,
      journal,
      ledger,
      onEvent: (event) => metrics.count(event),
      onReport: (harms) => {
        if (this.previous !== this.daemon) this.previous = undefined;
        metrics.harmedPods.notice(harms);
        this.supervisor.sayAlive();
      },
    });
  }

  private checkYarnCgroup({ config, sources }: LoadedConfig, own: LoadedConfig): void {
    // Where nobody asked for the directory, a refusal is a problem of the node's health, and no reason not to run.
    const isFound = sources['cgroups.yarn'] !== own.sources['cgroups.yarn'];
    if (!config.cgroups.yarn || isFound) return;
    const { refusal, yarnPath } = discover(this.hierarchies, cgroupHints(config)).topology;
    if (!refusal) return;
    throw new UsageError(
      `${sources['cgroups.yarn']}: cgroups.yarn: expected a cgroup for YARN alone, got ${yarnPath}: ${refusal}`,
    );
  }

  private async serve({ config }: LoadedConfig): Promise<Server | undefined> {
    const address = parseListen(config.listen);
    return (
      address && serveEndpoint(address, { status: () => this.daemon.status() ?? this.previous?.status() }, this.metrics)
    );
  }
}
