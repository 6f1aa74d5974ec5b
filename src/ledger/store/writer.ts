import type { StoredState } from '../../journal/state-store.js';
import { codeOf, messageOf } from '../../model/errors.js';
import type { Entry } from '../model.js';
import { addEntry, newEntry } from '../sums.js';
import type { Checkpoint, Cursors } from './checkpoint.js';
import type { LedgerDirectory } from './directory.js';
import { fromStored, toStored } from './format.js';

// While the disk is full or hangs. As many minutes of a thousand applications still fit a state file.
const MOST_WAITING = 15;

const isIdle = ({ applications, pods, owners }: Entry): boolean => applications.size + pods.size + owners.size === 0;

/** Gathers readings into minutes, and keeps them. It never makes its caller wait for the disk. */
export class LedgerWriter {
  /** Why the last write failed. */
  error: string | null = null;
  /** Oldest first. Only `open` may still grow. */
  private entries: Entry[];
  private open: Entry | undefined;
  private cursors: Cursors | undefined;
  private metrics: unknown;
  private writing: Promise<void> | undefined;

  /** A dry run has no `directory`. */
  constructor(
    private readonly checkpoint: StoredState<Checkpoint>,
    private readonly directory: LedgerDirectory | undefined,
  ) {
    this.entries = checkpoint.found?.entries.map(fromStored) ?? [];
  }

  /** Whether the reading goes into the ledger, which leaves out idle minutes. */
  counts(reading: Entry): boolean {
    return !isIdle(reading) || this.open?.minuteMs === reading.minuteMs;
  }

  /** `cursors` are the counters at the end of the reading. */
  add(reading: Entry, cursors: Cursors, metrics?: unknown): void {
    const isEmpty = isIdle(reading);
    if (this.open?.minuteMs !== reading.minuteMs) this.open = undefined;
    // An idle node writes nothing.
    if (!this.directory || (isEmpty && this.entries.length === 0)) return;
    if (!this.open && !isEmpty) {
      this.open = newEntry(reading.minuteMs);
      this.entries = [...this.entries.slice(1 - MOST_WAITING), this.open];
    }
    if (this.open) addEntry(this.open, reading);
    this.cursors = cursors;
    this.metrics = metrics;
    this.writing ??= this.write(this.directory);
  }

  /** Resolves once all that was added is written, or has failed to be. */
  async flush(): Promise<void> {
    await this.writing;
  }

  /** The checkpoint comes first: after a crash, a minute that is ahead of it would be counted again from the counters. */
  private async write(directory: LedgerDirectory): Promise<void> {
    while (this.cursors) {
      const { cursors, metrics, entries, open } = this;
      this.cursors = undefined;
      try {
        await this.checkpoint.write({ entries: entries.map(toStored), cursors, metrics });
        for (const entry of entries.filter((one) => one !== open)) {
          await directory.append(entry);
          this.entries = this.entries.filter((one) => one !== entry);
        }
        this.error = null;
      } catch (error) {
        this.error = codeOf(error) ?? messageOf(error);
      }
    }
    this.writing = undefined;
  }
}
