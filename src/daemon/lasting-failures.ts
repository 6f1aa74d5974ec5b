import type { Failure } from '../model/interfaces/view.js';
import { monotonicMs } from '../model/units.js';

// A calm node may not write such a file again for days, so one failure must not raise an alert. The forecast is saved
// more often than this, and so shows a disk that stays full.
const WRITE_LASTS_MS = 9 * 60_000;

/** Faults of a part whose runs do not throw. Null ends the one of that topic. */
export class LastingFailures {
  private readonly byTopic = new Map<string, Failure & { untilMs: number }>();

  set(part: string, topic: string, error: string | null, untilMs = Number.POSITIVE_INFINITY): void {
    if (error === null) this.byTopic.delete(topic);
    else this.byTopic.set(topic, { part, error, untilMs });
  }

  /** For a write to `stateDir` that is not tried again. */
  setForWrite(topic: string, error: string | null, atMs = monotonicMs()): void {
    this.set('daemon', topic, error, atMs + WRITE_LASTS_MS);
  }

  list(atMs = monotonicMs()): Failure[] {
    return [...this.byTopic.values()].flatMap(({ part, error, untilMs }) => (atMs < untilMs ? { part, error } : []));
  }
}
