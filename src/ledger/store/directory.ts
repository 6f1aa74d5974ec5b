import { constants } from 'node:fs';
import { mkdir, open, readFile, rm, stat } from 'node:fs/promises';
import { setImmediate as yieldToNode } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { replaceFile } from '../../journal/replace-file.js';
import { type Entry, HOUR_MS } from '../model.js';
import { addTotals, newEntry } from '../sums.js';
import { fileOf, listHours, MOST_FILE_BYTES, PARTS, type Part } from './files.js';
import { fromStored, lineOf, parseLine } from './format.js';

// Two weeks, and the hour that has begun. They are counted, since a clock that leaps ahead would expire them all.
const KEPT_HOURS = 14 * 24 + 1;
const APPEND = constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT | constants.O_NOFOLLOW;

/** Writes the ledger's files. */
export class LedgerDirectory {
  mostBytes = Number.POSITIVE_INFINITY;
  /** The last write ended a line. After a crash or a full disk that is not known. */
  private isWhole = false;
  private tidied: { hourMs: number; mostBytes: number } | undefined;
  /** What the cap leaves of the present hour. */
  private roomBytes = 0;

  constructor(private readonly directory: string) {}

  /** Resolves once it is durable. To append an entry twice does no harm. */
  async append(entry: Entry): Promise<void> {
    const text = `${this.isWhole ? '' : '\n'}${lineOf(entry)}`;
    const hourMs = entry.minuteMs - (entry.minuteMs % HOUR_MS);
    const bytes = Buffer.byteLength(text);
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    if (this.tidied?.hourMs !== hourMs) await this.sealAllBut(hourMs);
    if (this.tidied?.hourMs !== hourMs || this.tidied.mostBytes !== this.mostBytes || this.roomBytes < bytes)
      await this.prune(hourMs, bytes);
    this.isWhole = false;
    const file = await open(fileOf(this.directory, hourMs, 'open'), APPEND, 0o600);
    try {
      await file.writeFile(text);
      await file.datasync();
    } finally {
      await file.close();
    }
    this.roomBytes -= bytes;
    this.isWhole = true;
  }

  private async sealAllBut(openMs: number): Promise<void> {
    this.isWhole = false;
    // On a full disk the hour stays open, which costs only time, and pruning may yet make room.
    for (const [hourMs, parts] of listHours(this.directory))
      if (parts.has('open') && hourMs !== openMs) await this.seal(hourMs, parts).catch(() => {});
  }

  /** The open file goes last, and readers trust the totals only without it, so a crash at any point loses nothing. */
  private async seal(hourMs: number, parts: Set<Part>): Promise<void> {
    const pathOf = (part: Part): string => fileOf(this.directory, hourMs, part);
    // An hour comes twice if the clock is set back.
    const earlier = parts.has('minutes')
      ? await promisify(gunzip)(await readFile(pathOf('minutes')), { maxOutputLength: MOST_FILE_BYTES })
      : '';
    const text = `${earlier}\n${await readFile(pathOf('open'), 'utf8')}`;
    const totals = newEntry(hourMs);
    const seen = new Set<number>();
    for (const line of text.split('\n')) {
      const entry = parseLine(line);
      // After a downgrade, it is left for the release that can sum it.
      if (entry === 'newer') return;
      if (!entry || seen.has(entry.id)) continue;
      seen.add(entry.id);
      addTotals(totals, fromStored(entry));
      // The main thread has more urgent work.
      await yieldToNode();
    }
    await replaceFile(pathOf('minutes'), await promisify(gzip)(text));
    await replaceFile(pathOf('totals'), await promisify(gzip)(lineOf(totals)));
    await rm(pathOf('open'));
  }

  /** The oldest hours go first, until there is room for `neededBytes`. */
  private async prune(openMs: number, neededBytes: number): Promise<void> {
    const hours = listHours(this.directory);
    const others = [...hours.keys()].filter((hourMs) => hourMs !== openMs).reverse();
    let roomBytes = this.mostBytes - (await this.sizeOf(openMs, hours.get(openMs)));
    if (roomBytes < neededBytes) throw new Error('this hour alone is over ledger.maxSize');
    let isFull = false;
    for (const [index, hourMs] of others.entries()) {
      const bytes = await this.sizeOf(hourMs, hours.get(hourMs));
      isFull ||= index + 1 >= KEPT_HOURS || roomBytes - bytes < neededBytes;
      if (!isFull) roomBytes -= bytes;
      else for (const part of PARTS) await rm(fileOf(this.directory, hourMs, part), { force: true });
    }
    this.roomBytes = roomBytes;
    this.tidied = { hourMs: openMs, mostBytes: this.mostBytes };
  }

  private async sizeOf(hourMs: number, parts: Iterable<Part> = []): Promise<number> {
    const all = await Promise.all([...parts].map((part) => stat(fileOf(this.directory, hourMs, part))));
    return all.reduce((sum, { size }) => sum + size, 0);
  }
}
