import type { StateStore } from '../journal/state-store.js';
import { applicationOf } from '../model/containers.js';
import { type MeteredContainer, type Metering, type Overcommit, SLOWDOWNS, type Slowdown } from '../model/metering.js';
import type { Mode } from '../model/mode.js';
import { monotonicMs } from '../model/units.js';
import { Owners } from '../yarn/containers/owners.js';
import type { Ended } from './endings.js';
import { BusiestPods, type Pods } from './meter/busiest-pods.js';
import { ContainerMeter } from './meter/containers.js';
import type { OpenCounters } from './meter/counters.js';
import { NodeMeter } from './meter/node.js';
import { type ApplicationFigures, type Ending, type Entry, MINUTE_MS } from './model.js';
import { CHECKPOINT_NAME, Checkpoint } from './store/checkpoint.js';
import type { LedgerDirectory } from './store/directory.js';
import { fromStored } from './store/format.js';
import { LedgerWriter } from './store/writer.js';
import { addTo, newEntry } from './sums.js';

// A reading ends a moment after a round time, and belongs to the minute before. One that spans a gap goes to its end.
const MOST_LOOK_BACK_MS = MINUTE_MS / 4;

const SLOWDOWN_BEHIND: Partial<Record<Ending['reason'], Slowdown['kind']>> = {
  starved: 'starved',
  headroom: 'reclaimed',
  oom: 'reclaimed',
  thrashing: 'reclaimed',
};

export interface Circumstances {
  yarnPath: string;
  mode: Mode;
  overcommit: Overcommit;
  pods: Pods;
}

/** An application is slowed for as long as its most slowed container is. */
function addContainer(reading: Entry, container: MeteredContainer, figures: ApplicationFigures): void {
  addTo(reading.applications, container.application, figures);
  const sum = reading.applications.get(container.application) ?? {};
  for (const kind of SLOWDOWNS) {
    const seconds = container.slowedSeconds[kind];
    if (seconds) sum[`${kind}Seconds`] = Math.max(sum[`${kind}Seconds`] ?? 0, seconds);
  }
}

/** Who used what on this node, and what it cost whom. It outlives a reload, and a restart takes it up. */
export class Ledger {
  readonly owners = new Owners();
  readonly node = new NodeMeter();
  readonly containers: ContainerMeter;
  /** What `onReading` last returned in an earlier run, if this one takes up where that ended. */
  readonly keptMetrics: unknown;
  private readonly writer: LedgerWriter;
  private readonly busiest: BusiestPods;
  private endings: Ending[] = [];

  /** A dry run has no `directory`. `onReading` must not keep or change what it is given. Its result is kept. */
  constructor(
    openCounters: OpenCounters,
    store: StateStore,
    readonly directory: LedgerDirectory | undefined,
    private readonly onReading: (reading: Entry) => unknown,
  ) {
    const checkpoint = store.open(CHECKPOINT_NAME, Checkpoint);
    const stored = directory && checkpoint.found;
    this.containers = new ContainerMeter(openCounters, stored?.cursors, { epochMs: Date.now(), atMs: monotonicMs() });
    this.busiest = new BusiestPods(openCounters);
    this.keptMetrics = this.containers.isResumed ? stored?.metrics : undefined;
    this.writer = new LedgerWriter(checkpoint, directory);
    for (const entry of stored?.entries ?? [])
      for (const [id, owner] of fromStored(entry).owners) this.owners.learn(id, owner);
  }

  /** Why it cannot be written. */
  get error(): string | null {
    return this.writer.error;
  }

  /** It goes into the next reading. */
  end(ended: Ended): void {
    // An eviction that is withheld is due again at each shortage, and an enforcing daemon would have made only one.
    if (ended.route === 'withheld' && !this.containers.withhold(ended.container)) return;
    this.endings.push({ ...ended, atMs: Date.now(), pods: [] });
  }

  /** Reads the counters, and keeps what has happened since the last reading. */
  read(circumstances: Circumstances): Metering {
    const { yarnPath, mode, overcommit } = circumstances;
    const atMs = monotonicMs();
    const toMs = Date.now();
    const spanMs = atMs - this.containers.readAtMs;
    const seconds = spanMs / 1e3;
    const { slowdowns, stretches, pods, overLimitSeconds } = this.node.take(atMs);
    const metered = this.containers.read(yarnPath, atMs, stretches);
    if (metered.length > 0) this.busiest.name(slowdowns, circumstances.pods, atMs);
    const node = {
      seconds,
      observeSeconds: mode === 'observe' ? seconds : 0,
      overcommitGibSeconds: (overcommit.offeredMb / 1024) * seconds,
      possibleGibSeconds: (overcommit.possibleMb / 1024) * seconds,
    };
    const { endings } = this;
    const reading = {
      ...newEntry(Math.floor(toMs - Math.min(spanMs / 2, MOST_LOOK_BACK_MS))),
      node,
      pods,
      slowdowns,
      endings,
    };
    const usedSeconds = metered.reduce((sum, [, { usedCoreSeconds = 0 }]) => sum + usedCoreSeconds, 0);
    // A quota takes from each container in proportion to its use.
    const overShare = usedSeconds > 0 ? Math.min(1, overLimitSeconds / usedSeconds) : 0;
    for (const [container, figures] of metered)
      addContainer(reading, container, {
        ...figures,
        overLimitCoreSeconds: overShare * (figures.usedCoreSeconds ?? 0),
      });
    for (const ending of endings) this.addEnding(reading, ending);
    this.endings = [];
    this.addOwners(reading);
    // A counter that rose while nothing was written would fall back at a restart.
    const metrics = this.onReading(this.writer.counts(reading) ? reading : newEntry(toMs));
    this.writer.add(reading, this.containers.settle(toMs), metrics);
    return { fromMs: toMs - spanMs, toMs, containers: metered.map(([container]) => container), slowdowns };
  }

  /** Resolves once every reading is written, or has failed to be. */
  flush(): Promise<void> {
    return this.writer.flush();
  }

  private addEnding({ applications, slowdowns }: Entry, ending: Ending): void {
    const { container, route, reason } = ending;
    ending.pods = slowdowns.findLast(({ kind }) => kind === SLOWDOWN_BEHIND[reason])?.pods ?? [];
    const application = applicationOf(container);
    if (application && route === 'withheld') addTo(applications, application, { withheldEvictions: 1 });
    if (!application || route === 'withheld' || route === 'decommission') return;
    const { coreSeconds = 0, gibSeconds = 0 } = this.containers.takeWork(container) ?? {};
    addTo(applications, application, { evictions: 1, lostCoreSeconds: coreSeconds, lostGibSeconds: gibSeconds });
  }

  private addOwners({ applications, owners }: Entry): void {
    for (const [id, { allocatedGibSeconds = 0, usedCoreSeconds = 0 }] of applications)
      this.owners.want(id, allocatedGibSeconds + usedCoreSeconds);
    for (const id of [...applications.keys(), ...this.owners.takeNews()]) owners.set(id, this.owners.get(id));
  }
}
