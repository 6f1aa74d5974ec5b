import * as v from 'valibot';
import { fault } from '../../model/errors.js';
import { monotonicMs } from '../../model/units.js';

// The server asks for about half a minute at most. A proxy that asks for a day must not blind the node for that long.
const LONGEST_WAIT_MS = 300_000;

/** The server, or its cache, has not got as far as the version that was asked for. */
export const VERSION_AHEAD = 'VERSION_AHEAD';

const Status = v.object({ message: v.string() });
const Delay = v.object({ details: v.object({ retryAfterSeconds: v.number() }) });
const Causes = v.object({ details: v.object({ causes: v.array(v.object({ reason: v.optional(v.string()) })) }) });

function failureOf(path: string, status: number, body: unknown): Error {
  const detail = v.is(Status, body) ? `: ${body.message.slice(0, 300)}` : '';
  // Its status is 504, as for a server that is merely overloaded.
  const isAhead = v.is(Causes, body) && body.details.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge');
  return fault(isAhead ? VERSION_AHEAD : `HTTP_${status}`, `${path}: HTTP ${status}${detail}`);
}

/** The header holds seconds or a date. An error within a watch has no header, and says it in its body. */
export function askedWaitMs(header: string | undefined, body: unknown, wallMs: number): number {
  const byHeader = /^\d+$/.test(header ?? '') ? Number(header) * 1e3 : Date.parse(header ?? '') - wallMs;
  const byBody = v.is(Delay, body) ? body.details.retryAfterSeconds * 1e3 : 0;
  return Math.min(LONGEST_WAIT_MS, Math.max(0, byHeader || 0, byBody));
}

/** The waits that the server has asked for. Each holds for its own path, so a refused Event does not stop a watch. */
export class Refusals {
  private readonly byPath = new Map<string, { error: Error; untilMs: number }>();

  /** Returns the error to throw. */
  note(path: string, status: number, body: unknown, retryAfter?: string): Error {
    for (const known of this.byPath.keys()) if (this.waitMs(known) === 0) this.byPath.delete(known);
    const error = failureOf(path, status, body);
    const waitMs = askedWaitMs(retryAfter, body, Date.now());
    if (waitMs > this.waitMs(path)) this.byPath.set(path, { error, untilMs: monotonicMs() + waitMs });
    return error;
  }

  waitMs(path: string): number {
    return Math.max(0, (this.byPath.get(path)?.untilMs ?? 0) - monotonicMs());
  }

  /** Repeats a refusal that still holds. It does not wait, since a stop would have to wait with it. */
  check(path: string): void {
    if (this.waitMs(path) > 0) throw this.byPath.get(path)?.error;
  }
}
