import { HOUR_MS, MINUTE_MS } from '../ledger/model.js';
import type { Span } from '../ledger/store/reader.js';
import { UsageError } from '../model/errors.js';
import type { Invocation } from './command.js';
import { isClockTime, parseMoment } from './moment.js';

/** Widened to whole minutes, as the ledger has them. Without `--since`, it is `usualMs` long. */
export function spanOf({ since, until }: Invocation['flags'], usualMs: number): Span {
  const nowMs = Date.now();
  const sinceMs = since === undefined ? undefined : parseMoment(since, nowMs, 'since');
  // From one clock time to another, the second is the first that follows.
  const latestMs =
    sinceMs !== undefined && since?.includes(':') && isClockTime(until ?? '') ? sinceMs + 24 * HOUR_MS : nowMs;
  const toMs = until === undefined ? nowMs : parseMoment(until, latestMs, 'until');
  const fromMs = sinceMs ?? Math.max(0, toMs - usualMs);
  if (fromMs >= toMs) {
    const [from, to] = [fromMs, toMs].map((atMs) => new Date(atMs).toISOString());
    throw new UsageError(`--since: ${from} is not before ${until === undefined ? 'now' : `--until, ${to}`}`);
  }
  return { fromMs: Math.floor(fromMs / MINUTE_MS) * MINUTE_MS, toMs: Math.ceil(toMs / MINUTE_MS) * MINUTE_MS };
}
