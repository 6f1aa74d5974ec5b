import type { Action, Mode } from '../model/plan.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import type { JournalFile } from '../state/journal-file.js';
import { type Handover, StoredHandover } from '../state/stored-handover.js';
import type { Log } from '../telemetry/log.js';
import type { Keepsake, Keepsakes } from './keepsakes.js';
import { liftEarlierLimits, takeOver, undoEarlierRun } from './takeover.js';

// Time to pull an image. A successor that comes later is a new start.
const HANDOVER_MS = 600_000;

interface Parts {
  isDryRun: boolean;
  hierarchies: Hierarchies;
  journal: JournalFile;
  log: Log;
}

/** The mode, and with it whose the journal's changes are: this run's, or an earlier one's that it must leave alone. */
export class Authority {
  /** A dry run must not undo what an earlier one left. */
  hasActed = false;
  /** Once an earlier run's limits are out of the way. */
  isClear: Promise<void> = Promise.resolve();
  private readonly handover: Keepsake<Handover>;

  constructor(
    public mode: Mode,
    private readonly parts: Parts,
    keepsakes: Keepsakes,
  ) {
    this.handover = keepsakes.open('handover', StoredHandover);
  }

  get action(): Action {
    if (this.mode !== 'observe') return 'keep';
    return this.hasActed ? 'release' : 'watch';
  }

  async assume(configured: Mode, topology: Topology): Promise<void> {
    const { journal, isDryRun, log } = this.parts;
    const { found } = this.handover;
    const isHandedOver = !isDryRun && found?.insteadOf === configured && Date.now() < found.untilMs;
    this.mode = isHandedOver ? found.mode : configured;
    this.hasActed = this.action === 'keep' || (!journal.isEmpty && !isDryRun);
    if (this.action === 'keep') await takeOver(this.parts, topology);
    else if (this.action === 'release') await undoEarlierRun(this.parts);
    else if (!journal.isEmpty) {
      log.error(
        {},
        'an earlier run’s changes, perhaps a throttle, are still in force; stop, and run "cotenant restore"',
      );
    }
    if (found) await this.handover.keep(null);
  }

  switchTo(mode: Mode): void {
    this.parts.log.info({ from: this.mode, mode }, `the mode is now ${mode}`);
    this.mode = mode;
    if (mode === 'observe' || this.hasActed) return;
    this.hasActed = true;
    this.isClear = liftEarlierLimits(this.parts);
  }

  /** An operator's `cotenant mode` goes to the next daemon. */
  async handOver(configured: Mode): Promise<void> {
    const { mode } = this;
    if (mode !== configured)
      await this.handover.keep({ mode, insteadOf: configured, untilMs: Date.now() + HANDOVER_MS });
  }
}
