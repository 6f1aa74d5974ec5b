import type { PodIndex } from '../ceilings/policy/pod-index.js';
import type { Observed, RunningContainer } from '../model/containers.js';
import type { NodeBasics, Task, TaskNode } from '../model/interfaces/task.js';
import type { Metering, Overcommit } from '../model/metering.js';
import { monotonicMs } from '../model/units.js';
import type { Ended } from './endings.js';
import type { Ledger } from './ledger.js';

// Each divides a minute. A container costs three reads, which at this pace take under a thousandth of a core.
const PERIODS_MS = [10_000, 15_000, 20_000, 30_000];
const EACH_CONTAINER_MS = 300;
// An eviction is written soon, so that a crash does not lose it, but after the RM has been called.
const AFTER_ENDING_MS = 200;

interface Inputs extends NodeBasics {
  running: RunningContainer[] | undefined;
  observed: Observed | undefined;
  overcommit: Overcommit;
  planned: { podIndex: PodIndex };
}

/** Has the ledger follow the containers, and read their counters at round times. */
export class LedgerTask implements Task<Inputs> {
  readonly part = 'daemon';

  constructor(
    private readonly node: TaskNode<Inputs, { metering: Metering }>,
    private readonly ledger: Ledger,
  ) {}

  /** The first reading waits for the first list of containers. */
  start(): void {}

  notice(before: Inputs, { running, observed }: Inputs): void {
    const { containers, owners } = this.ledger;
    if (running && running !== before.running) {
      containers.list(running, monotonicMs());
      for (const { id, user } of running) owners.notice(id, user);
      if (!before.running) this.node.wake();
    }
    if (observed !== before.observed || running !== before.running) containers.observe(observed, monotonicMs());
  }

  end(endings: Ended[]): void {
    for (const ending of endings) this.ledger.end(ending);
    this.node.wake(AFTER_ENDING_MS);
  }

  run(): number {
    const { ledger, node } = this;
    const { topology, mode, overcommit, planned } = node.state;
    const pods = { cgroups: topology.pods, index: planned.podIndex };
    if (ledger.containers.isListed)
      node.publish({ metering: ledger.read({ yarnPath: topology.yarnPath, mode, overcommit, pods }) });
    const leastMs = EACH_CONTAINER_MS * ledger.containers.size;
    const periodMs = PERIODS_MS.find((one) => one >= leastMs) ?? Math.max(...PERIODS_MS);
    const leftMs = periodMs - (Date.now() % periodMs);
    // A timer may come a moment early, and the next reading would then follow at once.
    return leftMs < AFTER_ENDING_MS ? leftMs + periodMs : leftMs;
  }
}
