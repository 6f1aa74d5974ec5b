import type { PodIndex } from '../ceilings/policy/pod-index.js';
import type { Observed, RunningContainer } from '../model/containers.js';
import type { NodeBasics, Task, TaskNode } from '../model/interfaces/task.js';
import type { Metering, Overcommit } from '../model/metering.js';
import { monotonicMs } from '../model/units.js';
import type { Ended } from './endings.js';
import type { Ledger } from './ledger.js';

// Each divides a minute. The reads of one container are spread over this long, so that they cost the same on any node.
const PERIODS_MS = [10_000, 15_000, 20_000, 30_000, 60_000];
const EACH_CONTAINER_MS = 600;
// An eviction is written soon, so that a crash does not lose it, but after the RM has been called.
const AFTER_ENDING_MS = 200;
// Containers without a cgroup are missing from the first list, until adoption has found them and they are listed again.
const FIRST_READING_MS = 5000;

interface Inputs extends NodeBasics {
  running: RunningContainer[] | undefined;
  observed: Observed | undefined;
  overcommit: Overcommit;
  planned: { podIndex: PodIndex };
}

/** Has the ledger follow the containers, and read their counters at round times. */
export class LedgerTask implements Task<Inputs> {
  readonly part = 'ledger';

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
      for (const { id, user } of running) if (user) owners.notice(id, user);
      if (!before.running) this.node.wake(FIRST_READING_MS);
    }
    if (observed !== before.observed || running !== before.running) containers.observe(observed, monotonicMs());
  }

  end(endings: Ended[]): void {
    for (const ending of endings) this.ledger.end(ending);
    this.node.wake(AFTER_ENDING_MS);
  }

  /** For once the control thread has said its last, and before a stop gives the containers back with their counters. */
  async finish(): Promise<void> {
    try {
      this.read();
    } catch {
      // The stop matters more, and the next start goes on from the reading before.
    }
    await this.ledger.flush();
  }

  run(): number {
    const metering = this.read();
    if (metering) this.node.publish({ metering });
    const leastMs = EACH_CONTAINER_MS * this.ledger.containers.size;
    const periodMs = PERIODS_MS.find((one) => one >= leastMs) ?? Math.max(...PERIODS_MS);
    const leftMs = periodMs - (Date.now() % periodMs);
    // A timer may come a moment early, and the next reading would then follow at once.
    return leftMs < AFTER_ENDING_MS ? leftMs + periodMs : leftMs;
  }

  private read(): Metering | undefined {
    const { topology, mode, overcommit, planned } = this.node.state;
    if (!this.ledger.containers.isListed) return undefined;
    const pods = { cgroups: topology.pods, index: planned.podIndex };
    return this.ledger.read({ yarnPath: topology.yarnPath, mode, overcommit, pods });
  }
}
