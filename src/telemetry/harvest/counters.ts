import { addFigures } from '../../ledger/sums.js';
import type { KeptCounters } from './kept.js';

// Prometheus cannot tell what a series gained before its first sample, so each begins as zero. The recording rules
// need that for a whole step, which is a minute. The rest allows for the daemon's start.
const ZERO_MS = 90_000;

type AnyFigures = Partial<Record<string, number>>;

/** One metric. `series` gives the figure for each value of `label`. */
export interface Family<Figures> {
  name: string;
  help: string;
  label: string;
  series: Record<string, (sum: Figures) => number | undefined>;
}

/** The running totals of a queue, a namespace or the node. */
export class Counters<Figures extends AnyFigures> {
  private readonly sum: Partial<Figures> = {};
  private shownFromMs: number;
  addedAtMs: number;

  /** `labels` is Prometheus text, with a comma after each. */
  constructor(
    readonly labels: string,
    atMs: number,
  ) {
    this.shownFromMs = atMs + ZERO_MS;
    this.addedAtMs = atMs;
  }

  add(figures: Figures, atMs: number): void {
    addFigures(this.sum, figures);
    this.addedAtMs = atMs;
  }

  shownAt(atMs: number): Partial<Figures> {
    return atMs < this.shownFromMs ? {} : this.sum;
  }

  keep(): KeptCounters {
    return { sum: this.sum, shownFromMs: this.shownFromMs };
  }

  resume({ sum, shownFromMs }: KeptCounters): this {
    addFigures(this.sum, sum);
    this.shownFromMs = shownFromMs;
    return this;
  }
}

/** It is written here because prom-client takes several times as long for each series, and there can be hundreds. */
export function textOf<Figures extends AnyFigures>(
  families: Family<Partial<Figures>>[],
  all: Counters<Figures>[],
  atMs: number,
): string {
  const shown = all.map((counters) => ({ labels: counters.labels, sum: counters.shownAt(atMs) }));
  let text = '';
  for (const { name, help, label, series } of families) {
    text += `\n# HELP ${name} ${help}\n# TYPE ${name} counter\n`;
    for (const [value, read] of Object.entries(series))
      for (const { labels, sum } of shown) text += `${name}{${labels}${label}="${value}"} ${read(sum) ?? 0}\n`;
  }
  return text;
}
