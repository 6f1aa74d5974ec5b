import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../config/schema.js';
import { merged } from '../../journal/section.js';
import type { Permissions } from '../../model/mode.js';
import type { Cgroup, Hierarchies } from '../../model/topology.js';
import { RESOURCES } from '../../resources/index.js';
import { MemoryScanner } from '../../resources/memory/sensors/scanner.js';
import type { Resource, ResourceTypes } from '../../resources/resource.js';
import type { NodeState } from '../node-state.js';
import type { WholeJournal } from '../restore.js';
import type { Scheduler } from '../scheduler.js';
import type { FromControl, Report } from './messages.js';
import { ControlThread } from './thread.js';

type Lists = Record<string, Cgroup[]>;

export interface ControlLinkParts {
  config: Config;
  hierarchies: Hierarchies;
  journal: WholeJournal;
  records: boolean;
  /** Resolves once an earlier run's limits are out of the way. */
  whenClear(): Promise<void>;
  rescan(): void;
  onReport(report: Report): void;
  onCrash(error: unknown): void;
}

/** Each resource names its own key, whose entries are cgroups. */
const entriesIn = (contents: object, { journal }: Resource<ResourceTypes>): Cgroup[] =>
  (contents as Lists)[journal.key] ?? [];

/** Starts the control thread, passes on to it the changes of the node's state, and serves its requests. */
export class ControlLink {
  private readonly thread: ControlThread;
  private readonly scanner: MemoryScanner;

  constructor(
    private readonly scheduler: Scheduler<NodeState>,
    private readonly parts: ControlLinkParts,
  ) {
    const { config, hierarchies, journal, records } = parts;
    const { topology, controlLimits } = scheduler.state.planned;
    const inherited = Object.fromEntries(
      RESOURCES.map((resource) => [resource.name, entriesIn(journal.contents, resource)]),
    );
    const setup = {
      hierarchies,
      topology,
      config,
      records,
      permissions: this.permissions,
      controlLimits,
      inherited,
    };
    this.thread = new ControlThread(setup, (message) => this.receive(message), parts.onCrash);
    this.scanner = new MemoryScanner(hierarchies, (input) =>
      this.thread.send({ type: 'input', resource: 'memory', input }),
    );
    scheduler.listen((before, now) => this.forward(before, now));
  }

  /** Has the present moment kept in a trace. */
  record(): void {
    this.thread.send({ type: 'record' });
  }

  stop(): Promise<void> {
    return this.thread.stop();
  }

  private get permissions(): Permissions {
    const { mode, canPreempt } = this.scheduler.state;
    return { mode, canPreempt };
  }

  private forward(before: NodeState, now: NodeState): void {
    const { thread } = this;
    const { controlLimits, topology } = now.planned;
    if (before.planned !== now.planned && !isDeepStrictEqual(before.planned.controlLimits, controlLimits))
      thread.send({ type: 'controlLimits', controlLimits });
    if (before.planned.topology !== topology) thread.send({ type: 'topology', topology });
    if (before.observed !== now.observed) thread.send({ type: 'observed', observed: now.observed });
    if (now.containerFacts && before.containerFacts !== now.containerFacts)
      thread.send({ type: 'input', resource: 'memory', input: now.containerFacts });
    if (now.yarnDemand && before.yarnDemand !== now.yarnDemand)
      thread.send({ type: 'input', resource: 'cpu', input: now.yarnDemand });
    if (now.diskFacts && before.diskFacts !== now.diskFacts)
      thread.send({ type: 'input', resource: 'disk', input: { facts: now.diskFacts } });
    if (before.writeback !== now.writeback)
      thread.send({ type: 'input', resource: 'disk', input: { writeback: now.writeback } });
    if (before.mode !== now.mode || before.canPreempt !== now.canPreempt)
      void this.parts.whenClear().then(() => thread.send({ type: 'permissions', permissions: this.permissions }));
  }

  private receive(message: FromControl): void {
    if (message.type === 'rescan') this.parts.rescan();
    else if (message.type === 'journal') void this.journalOriginals(message.resource, message.originals);
    else if (message.type === 'scan') void this.scanner.request(message.request);
    else this.parts.onReport(message);
  }

  private async journalOriginals(name: string, originals: Cgroup[]): Promise<void> {
    const { journal, hierarchies } = this.parts;
    const resource = RESOURCES.find((one) => one.name === name);
    if (!resource) return;
    const { key, controller } = resource.journal;
    try {
      await journal.update((contents) => ({
        [key]: merged(hierarchies[controller], entriesIn(contents, resource), originals),
      }));
      this.thread.send({ type: 'journalled', resource: name, originals });
    } catch {
      // The status carries the journal's error, and the control thread will ask again.
    }
  }
}
