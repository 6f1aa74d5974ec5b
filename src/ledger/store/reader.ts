import { gunzipSync } from 'node:zlib';
import { readWhole } from '../../config/text-file.js';
import { StateFile } from '../../journal/state-file.js';
import { codeOf, isGone, messageOf } from '../../model/errors.js';
import { type Entry, HOUR_MS, MINUTE_MS } from '../model.js';
import { CHECKPOINT_NAME, Checkpoint } from './checkpoint.js';
import { fileOf, ledgerIn, listHours, MOST_FILE_BYTES, type Part } from './files.js';
import { fromStored, parseLine, type StoredEntry } from './format.js';
import { RowSums } from './row-sums.js';

/** Epoch times. A minute counts whole if any of it is in the span. */
export interface Span {
  fromMs: number;
  toMs: number;
}

const overlaps = ({ fromMs, toMs }: Span, startMs: number, lengthMs: number): boolean =>
  startMs < toMs && startMs + lengthMs > fromMs;

/** Reads the ledger for a command, whether or not the daemon runs. What is damaged loses only itself. */
export class LedgerReader {
  readonly warnings = new Set<string>();
  private readonly directory: string;
  private readonly hours: Map<number, Set<Part>>;
  private readonly latest: StoredEntry[];

  constructor(stateDir: string) {
    this.directory = ledgerIn(stateDir);
    // The checkpoint comes first, so that a minute which the daemon files meanwhile is seen twice, and not never.
    const checkpoint = new StateFile(stateDir, CHECKPOINT_NAME, Checkpoint).read(
      (one) => this.warnings.add(one),
      false,
    );
    this.latest = checkpoint?.entries ?? [];
    try {
      this.hours = listHours(this.directory);
    } catch (error) {
      const why = codeOf(error) === 'EACCES' ? 'it may not be read; try sudo' : messageOf(error);
      throw new Error(`${this.directory}: ${why}`);
    }
    for (const { minuteMs } of this.latest) {
      const hourMs = minuteMs - (minuteMs % HOUR_MS);
      this.hours.set(hourMs, (this.hours.get(hourMs) ?? new Set<Part>()).add('open'));
    }
    if (this.hours.size === 0)
      throw new Error(`${stateDir} has no ledger yet; the daemon keeps one in every mode, but not in a dry run`);
  }

  /** The start of the oldest hour. */
  get sinceMs(): number {
    return Math.min(...this.hours.keys());
  }

  totalsIn(span: Span): RowSums {
    const totals = new RowSums();
    for (const hourMs of this.hoursIn(span)) {
      const isWhole = hourMs >= span.fromMs && hourMs + HOUR_MS <= span.toMs;
      for (const entry of (isWhole && this.sumOf(hourMs)) || this.minutesOf(hourMs)) {
        if (isWhole || overlaps(span, entry.minuteMs, MINUTE_MS)) totals.add(entry);
      }
    }
    // The RM may have named an application only after the span.
    for (const hourMs of this.hoursIn({ fromMs: span.toMs, toMs: span.toMs + HOUR_MS })) {
      for (const { applications } of this.sumOf(hourMs) ?? this.minutesOf(hourMs))
        for (const row of applications) totals.name(row);
    }
    return totals;
  }

  /** Oldest first, from the hours that hold `text`. */
  *minutesWith(text: string, span: Span): Generator<Entry> {
    for (const hourMs of this.hoursIn(span)) {
      if (!this.hours.get(hourMs)?.has('open') && !this.read(hourMs, 'minutes')?.includes(text)) continue;
      const minutes = this.minutesOf(hourMs).filter(({ minuteMs }) => overlaps(span, minuteMs, MINUTE_MS));
      yield* minutes.sort((a, b) => a.minuteMs - b.minuteMs).map(fromStored);
    }
  }

  private hoursIn(span: Span): number[] {
    return [...this.hours.keys()].filter((hourMs) => overlaps(span, hourMs, HOUR_MS)).sort((a, b) => a - b);
  }

  /** Undefined unless the hour is sealed, and its totals can be read. */
  private sumOf(hourMs: number): StoredEntry[] | undefined {
    const entries = this.hours.get(hourMs)?.has('open') ? [] : this.entriesIn(hourMs, 'totals');
    return entries.length > 0 ? entries : undefined;
  }

  private minutesOf(hourMs: number): StoredEntry[] {
    // The open file comes first, since sealing removes it only once the other is written.
    const filed = [...this.entriesIn(hourMs, 'open'), ...this.entriesIn(hourMs, 'minutes')];
    const latest = this.latest.filter(({ minuteMs }) => minuteMs >= hourMs && minuteMs < hourMs + HOUR_MS);
    return [...new Map([...structuredClone(latest), ...filed].map((entry) => [entry.id, entry])).values()];
  }

  private entriesIn(hourMs: number, part: Part): StoredEntry[] {
    const file = fileOf(this.directory, hourMs, part);
    const lines = this.read(hourMs, part)?.toString().split('\n') ?? [];
    return lines.flatMap((line, index) => {
      const entry = line.trim() === '' ? [] : parseLine(line);
      if (entry === 'newer') throw new Error(`${file}: a newer release wrote it`);
      // The last line may be one that the daemon is writing.
      if (!entry && part !== 'totals' && index < lines.length - 1)
        this.warnings.add(`${file}: a minute in it cannot be read`);
      return entry ?? [];
    });
  }

  private read(hourMs: number, part: Part): Buffer | undefined {
    const file = fileOf(this.directory, hourMs, part);
    try {
      const bytes = readWhole(file, MOST_FILE_BYTES);
      return part === 'open' ? bytes : gunzipSync(bytes, { maxOutputLength: MOST_FILE_BYTES });
    } catch (error) {
      if (!isGone(error) && part !== 'totals') this.warnings.add(`${file} is left out: ${messageOf(error)}`);
      return undefined;
    }
  }
}
