import * as v from 'valibot';
import { lostSecondsOf } from '../../ledger/losses.js';
import {
  type ApplicationFigures,
  type NodeFigures,
  namespaceOf,
  type PodFigures,
  type Totals,
} from '../../ledger/model.js';
import { monotonicMs } from '../../model/units.js';
import { AwaitingQueue } from './awaiting-queue.js';
import { Counters, textOf } from './counters.js';
import { CountersByName } from './counters-by-name.js';
import { type ObservedFigures, OF_NAMESPACES, OF_NODE, OF_OBSERVE, OF_QUEUES } from './families.js';
import { Kept } from './kept.js';

// Of a reading's time. It is a fiftieth of what an online pod tolerates, and eBPF sees nearly every pod lose less.
const SLIGHT_LOSS = 0.001;

export interface HarvestSettings {
  /** The most that are named. */
  queues: number;
  namespaces: number;
  hasResourceManager: boolean;
}

/** The ledger's readings as counters. Times are by `monotonicMs`. */
export class Harvest {
  private readonly awaiting = new AwaitingQueue();
  private readonly queues: CountersByName<ApplicationFigures>;
  private readonly namespaces: CountersByName<PodFigures>;
  private readonly node: Counters<NodeFigures>;
  private readonly observed: Counters<ObservedFigures>;

  constructor(atMs = monotonicMs()) {
    this.queues = new CountersByName('queue', atMs);
    // Prometheus gives a pod's series a `namespace` of its own.
    this.namespaces = new CountersByName('harmed_namespace', atMs);
    this.node = new Counters('', atMs);
    this.observed = new Counters('', atMs);
  }

  configure({ queues, namespaces, hasResourceManager }: HarvestSettings): void {
    this.queues.limitTo(queues);
    this.namespaces.limitTo(namespaces);
    this.awaiting.canBeNamed = hasResourceManager;
  }

  add(reading: Totals, atMs = monotonicMs()): void {
    for (const [queue, figures] of this.awaiting.pass(reading, atMs)) this.queues.add(queue, figures, atMs);
    for (const [pod, figures] of reading.pods) {
      const isSlight = lostSecondsOf(figures) < SLIGHT_LOSS * (reading.node.seconds ?? 0);
      this.namespaces[isSlight ? 'addSlight' : 'add'](namespaceOf(pod), figures, atMs);
    }
    this.queues.forgetIdle(atMs);
    this.namespaces.forgetIdle(atMs);
    this.node.add(reading.node, atMs);
    if (!reading.node.observeSeconds) return;
    for (const { usedCoreSeconds = 0 } of reading.applications.values()) this.observed.add({ usedCoreSeconds }, atMs);
    for (const figures of reading.pods.values()) this.observed.add(figures, atMs);
  }

  /** The next reading changes it. */
  keep(): Kept {
    return {
      awaiting: this.awaiting.keep(),
      queues: this.queues.keep(),
      namespaces: this.namespaces.keep(),
      node: this.node.keep(),
      observed: this.observed.keep(),
    };
  }

  /** Takes up what an earlier run kept. Without it, or if it is of another shape, the counters start from zero. */
  resume(found: unknown, atMs = monotonicMs()): void {
    if (!v.is(Kept, found)) return;
    this.awaiting.resume(found.awaiting);
    this.queues.resume(found.queues, atMs);
    this.namespaces.resume(found.namespaces, atMs);
    this.node.resume(found.node);
    this.observed.resume(found.observed);
  }

  /** Prometheus text. */
  render(atMs = monotonicMs()): string {
    return (
      textOf(OF_QUEUES, this.queues.all, atMs) +
      textOf(OF_NAMESPACES, this.namespaces.all, atMs) +
      textOf(OF_NODE, [this.node], atMs) +
      textOf(OF_OBSERVE, [this.observed], atMs)
    );
  }
}
