import { plain } from '../plain-text.js';
import { Counters } from './counters.js';
import type { KeptByName } from './kept.js';

// As for harmed pods. It is long enough for the last figures to be shown and scraped.
const FORGET_MS = 600_000;
// Twice the longest namespace, and room for a queue's whole path.
const MOST_CHARACTERS = 128;

/** Users choose the names. None may pass for one of ours in brackets, and half a surrogate pair is not UTF-8. */
const labelOf = (name: string): string => plain(name.slice(0, MOST_CHARACTERS)).replace(/^\(|\p{Cs}/gu, '?');

/** Counters for a few names at a time, and for `(other)` and `(unknown)`. */
export class CountersByName<Figures extends Partial<Record<string, number>>> {
  private most = 0;
  private readonly named = new Map<string, Counters<Figures>>();
  private readonly other: Counters<Figures>;
  private readonly unknown: Counters<Figures>;

  constructor(
    private readonly label: string,
    atMs: number,
  ) {
    this.other = this.make('(other)', atMs);
    this.unknown = this.make('(unknown)', atMs);
  }

  get all(): Counters<Figures>[] {
    return [...this.named.values(), this.other, this.unknown];
  }

  limitTo(most: number): void {
    this.most = most;
    for (const name of [...this.named.keys()].slice(most)) this.named.delete(name);
  }

  add(name: string | undefined, figures: Figures, atMs: number): void {
    (name ? this.open(labelOf(name), atMs) : this.unknown).add(figures, atMs);
  }

  /** For figures that hardly matter. They take and hold a name only while half of the names are free. */
  addSlight(name: string, figures: Figures, atMs: number): void {
    const counters = name && this.named.size >= this.most / 2 && (this.named.get(labelOf(name)) ?? this.other);
    if (counters) counters.add(figures, counters.addedAtMs);
    else this.add(name, figures, atMs);
  }

  forgetIdle(atMs: number): void {
    for (const [name, { addedAtMs }] of this.named) if (atMs - addedAtMs >= FORGET_MS) this.named.delete(name);
  }

  keep(): KeptByName {
    const named: KeptByName['named'] = [...this.named].map(([name, counters]) => [name, counters.keep()]);
    return { named, other: this.other.keep(), unknown: this.unknown.keep() };
  }

  resume({ named, other, unknown }: KeptByName, atMs: number): void {
    for (const [name, kept] of named) this.named.set(name, this.make(name, atMs).resume(kept));
    this.other.resume(other);
    this.unknown.resume(unknown);
  }

  /** A newcomer takes no one's place, since a series that goes takes with it what has not been scraped. */
  private open(name: string, atMs: number): Counters<Figures> {
    if (!this.named.has(name) && this.named.size < this.most) this.named.set(name, this.make(name, atMs));
    return this.named.get(name) ?? this.other;
  }

  private make(name: string, atMs: number): Counters<Figures> {
    return new Counters(`${this.label}="${name.replace(/["\\]/g, '\\$&')}",`, atMs);
  }
}
