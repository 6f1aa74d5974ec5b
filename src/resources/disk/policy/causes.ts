// Harm from Hadoop's I/O that a cap does not reach. No trial can prove it, so it rests on the pods' baselines.

import { type DiskSettings, type DiskVerdict, SOURCES, type Source } from '../model.js';
import { type Baselines, suspectsIn } from './baselines.js';
import { BLAMED_SHARE, type Classed, extend, NO_WINDOW, SHORT_WINDOW_MS, type Window } from './harm.js';

// Long enough for an operator to see it in `status`.
const SHOWN_FOR_MS = 30_000;

export type Causes = Partial<Record<Source, { window: Window; verdicts: DiskVerdict[]; atMs: number }>>;

export function updateCauses(before: Causes, sample: Classed, known: Baselines, settings: DiskSettings): Causes {
  const { atMs, spanMs, all, beyondCap } = sample;
  const least = Math.max(BLAMED_SHARE * all.bytes, (settings.floorBytesPerSecond * spanMs) / 1e3);
  const causes: Causes = {};
  for (const source of SOURCES) {
    const old = before[source];
    const shown = old && atMs - old.atMs < SHOWN_FOR_MS ? old : { verdicts: [], atMs: Number.NEGATIVE_INFINITY };
    const window = (beyondCap?.[source] ?? 0) > least ? extend(old?.window ?? NO_WINDOW, sample) : NO_WINDOW;
    const isOver = window.spanMs >= SHORT_WINDOW_MS;
    const verdicts = isOver ? suspectsIn(window, known, atMs, settings) : [];
    const cause = { ...(verdicts.length > 0 ? { verdicts, atMs } : shown), window: isOver ? NO_WINDOW : window };
    if (cause.verdicts.length > 0 || cause.window.spanMs > 0) causes[source] = cause;
  }
  return causes;
}
