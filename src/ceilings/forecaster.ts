import * as v from 'valibot';
import type { StateStore } from '../journal/state-store.js';
import type { Forecasts } from '../model/ceilings.js';
import type { Hierarchies } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { ClassUsage } from './class-usage.js';
import { addPoint, forecastOf, type Series, seriesOf } from './policy/forecast.js';
import { HISTORY_POINTS, POINT_MS } from './policy/history.js';

const SAVE_MS = 60_000;
// An older history says little about the pods that are here now.
const LONGEST_GAP_MS = 600_000;

// An infinite point would never leave the sums of errors.
const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
const amounts = v.pipe(v.array(amount), v.readonly());
const Sums = v.object({ errors: amounts, periodErrors: amounts, weight: amount });
const Stored = v.object({
  atMs: v.number(),
  podsCores: amounts,
  onlineCores: amounts,
  onlineBytes: amounts,
  // Optional, as they can be worked out from the points.
  sums: v.optional(v.object({ podsCores: Sums, onlineCores: Sums, onlineBytes: Sums })),
});
const SERIES = ['podsCores', 'onlineCores', 'onlineBytes'] as const;
type Name = (typeof SERIES)[number];

const each = <T>(figure: (name: Name) => T): Record<Name, T> => ({
  podsCores: figure('podsCores'),
  onlineCores: figure('onlineCores'),
  onlineBytes: figure('onlineBytes'),
});

/** Keeps the recent history of the pods' use, and what follows from it. */
export class Forecaster {
  forecasts: Forecasts;
  private readonly usage: ClassUsage;
  private readonly store;
  private readonly series: Record<Name, Series>;
  /** The time of the last point, by the wall clock. */
  private atMs: number;
  private takenAtMs = monotonicMs();
  private savedAtMs = monotonicMs();

  constructor(hierarchies: Hierarchies, store: StateStore) {
    this.usage = new ClassUsage(hierarchies);
    this.store = store.open('forecast', Stored);
    const { found } = this.store;
    const isRecent = found && Math.abs(Date.now() - found.atMs) < LONGEST_GAP_MS;
    this.atMs = isRecent ? found.atMs : 0;
    this.series = each((name) =>
      isRecent ? seriesOf(found[name].slice(-HISTORY_POINTS), found.sums?.[name]) : seriesOf([]),
    );
    this.forecasts = this.forecast();
  }

  track(podGroups: string[], offline: string[]): void {
    this.usage.track(podGroups, offline);
  }

  get nextPointInMs(): number {
    return Math.max(0, this.takenAtMs + POINT_MS - monotonicMs());
  }

  /** Call often; it takes a point when one is due. */
  tick(): void {
    const atMs = monotonicMs();
    // A timer can fire a little early.
    if (atMs - this.takenAtMs < 0.99 * POINT_MS) return;
    const use = this.usage.take(atMs - this.takenAtMs);
    this.takenAtMs = atMs;
    this.atMs = Date.now();
    for (const key of SERIES) {
      const value = use[key];
      if (value !== undefined) this.series[key] = addPoint(this.series[key], value);
    }
    this.forecasts = this.forecast();
    if (atMs - this.savedAtMs >= SAVE_MS) void this.save();
  }

  async save(): Promise<void> {
    this.savedAtMs = monotonicMs();
    if (this.atMs === 0) return;
    await this.store.keep({
      atMs: this.atMs,
      ...each((name) => this.series[name].history.points),
      sums: each((name) => this.series[name].sums),
    });
  }

  close(): void {
    this.usage.close();
  }

  private forecast(): Forecasts {
    return each((name) => forecastOf(this.series[name]));
  }
}
