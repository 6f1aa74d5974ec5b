// When a pod lost the most to YARN, and who ran then.

import { type Entry, LONGEST_GAP_MS, MINUTE_MS, type PodFigures } from './model.js';
import { addFigures } from './sums.js';

// eBPF sees a pod lose some milliseconds in nearly every minute, which would join all of its losses into one.
const LEAST_OF_WORST_MINUTE = 0.1;
// Half a screen.
const MOST_LOSSES = 12;
// Two weeks of every application's figures would take hundreds of megabytes.
const NEIGHBOURS = { kept: 10, named: 3 };

type Use = [application: string, coreSeconds: number];

export interface LostMinute {
  minuteMs: number;
  figures: PodFigures;
  uses: Use[];
}

export interface Loss {
  fromMs: number;
  toMs: number;
  figures: PodFigures;
  /** The applications that used the most CPU meanwhile. */
  applications: string[];
}

export const lostSecondsOf = (figures: PodFigures): number => Object.values(figures).reduce((a, b) => a + b, 0);

const busiest = (uses: Use[], count: number): Use[] => uses.sort(([, a], [, b]) => b - a).slice(0, count);

export function lostMinuteOf({ minuteMs, applications }: Entry, figures: PodFigures): LostMinute {
  const uses = [...applications].flatMap(([id, { usedCoreSeconds }]): Use[] =>
    usedCoreSeconds ? [[id, usedCoreSeconds]] : [],
  );
  return { minuteMs, figures, uses: busiest(uses, NEIGHBOURS.kept) };
}

/** `minutes` come oldest first. */
export function greatestLosses(minutes: LostMinute[]): { losses: Loss[]; omitsLosses: boolean } {
  const worstSeconds = minutes.reduce((most, { figures }) => Math.max(most, lostSecondsOf(figures)), 0);
  const great = minutes.filter(({ figures }) => lostSecondsOf(figures) >= LEAST_OF_WORST_MINUTE * worstSeconds);
  const all: (Omit<Loss, 'applications'> & { used: Map<string, number> })[] = [];
  for (const { minuteMs, figures, uses } of great) {
    let loss = all.at(-1);
    if (!loss || minuteMs - loss.toMs > LONGEST_GAP_MS) {
      loss = { fromMs: minuteMs, toMs: 0, figures: {}, used: new Map() };
      all.push(loss);
    }
    loss.toMs = minuteMs + MINUTE_MS;
    addFigures(loss.figures, figures);
    for (const [id, coreSeconds] of uses) loss.used.set(id, (loss.used.get(id) ?? 0) + coreSeconds);
  }
  const losses = all
    .sort((a, b) => lostSecondsOf(b.figures) - lostSecondsOf(a.figures))
    .slice(0, MOST_LOSSES)
    .map(({ used, ...loss }) => ({ ...loss, applications: busiest([...used], NEIGHBOURS.named).map(([id]) => id) }));
  return { losses, omitsLosses: great.length < minutes.length || losses.length < all.length };
}
