import type { ApplicationFigures, Totals } from '../../ledger/model.js';
import { addFigures } from '../../ledger/sums.js';
import type { KeptAwaiting } from './kept.js';

// A node of a large cluster may have no turn to ask the RM sooner, and stops asking this long after the last container.
const WAIT_MS = 1_800_000;
// They are written with each checkpoint, and this many take under a tenth of what a state file may hold.
const MOST_APPLICATIONS = 500;

type Due = [queue: string | undefined, figures: ApplicationFigures];

/** Holds back an application's figures until the RM has named its queue, since a counter cannot give them up later. */
export class AwaitingQueue {
  /** Without an RM there is nothing to wait for. */
  canBeNamed = true;
  /** The oldest comes first. */
  private readonly held = new Map<string, { figures: ApplicationFigures; sinceMs: number }>();

  /** The figures that are now to be counted, of this reading and of earlier ones. */
  pass({ applications, owners }: Totals, atMs: number): Due[] {
    const { held } = this;
    const due: Due[] = [];
    for (const [id, figures] of applications) {
      const queue = owners.get(id)?.queue;
      if (queue === undefined) this.hold(id, figures, atMs);
      else due.push([queue, figures]);
    }
    for (const [id, { queue }] of owners) {
      const figures = queue === undefined ? undefined : held.get(id)?.figures;
      if (!figures) continue;
      due.push([queue, figures]);
      held.delete(id);
    }
    for (const [id, one] of held) {
      const isCrowded = held.size > MOST_APPLICATIONS;
      if (this.canBeNamed && !isCrowded && atMs - one.sinceMs < WAIT_MS) break;
      due.push([undefined, one.figures]);
      one.figures = {};
      // One that still runs keeps its age, so that it is not held back a second time.
      if (isCrowded || !applications.has(id)) held.delete(id);
    }
    return due;
  }

  keep(): KeptAwaiting {
    return [...this.held];
  }

  resume(kept: KeptAwaiting): void {
    for (const [id, one] of kept) this.held.set(id, one);
  }

  private hold(id: string, figures: ApplicationFigures, atMs: number): void {
    const one = this.held.get(id) ?? { figures: {}, sinceMs: atMs };
    addFigures(one.figures, figures);
    this.held.set(id, one);
  }
}
