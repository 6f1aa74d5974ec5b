import { type FoundTrace, findTraces } from './find.js';
import { NO_TRACE } from './read.js';

// People give a time to the minute, and most traces are shorter than that.
const NEAR_MS = 60_000;
// More would push the result off the screen.
const MOST_NAMED = 5;

export interface Wanted {
  application: string | undefined;
  /** Epoch time. */
  atMs: number | undefined;
}

const timeOf = (epochMs: number): string => new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
const describe = ({ file, fromMs, toMs }: FoundTrace): string => `${file} (${timeOf(fromMs)} to ${timeOf(toMs)})`;

/** The nearest in time, then those in which the application lost a container, then the newest. */
function bestFirst(traces: FoundTrace[], { application = '', atMs }: Wanted): FoundTrace[] {
  const distance = ({ fromMs, toMs }: FoundTrace): number =>
    atMs === undefined ? 0 : Math.max(0, fromMs - atMs, atMs - toMs);
  const lost = ({ evicted }: FoundTrace): number => Number(evicted.includes(application));
  return traces.toSorted((a, b) => distance(a) - distance(b) || lost(b) - lost(a) || b.fromMs - a.fromMs);
}

function whyNone(all: FoundTrace[], wanted: Wanted): string | undefined {
  const { application, atMs } = wanted;
  const own = all.filter(({ applications }) => application === undefined || applications.includes(application));
  const [nearest] = bestFirst(own.length > 0 ? own : all, wanted);
  const [oldest] = all;
  if (!nearest || !oldest) return undefined;
  const since = `they go back to ${timeOf(oldest.fromMs)}`;
  if (own.length === 0 || atMs === undefined)
    return `no trace has ${application}; ${since}, and the ${atMs === undefined ? 'newest' : 'nearest'} is ${describe(nearest)}`;
  const subject = application === undefined ? 'no trace' : `no trace of ${application}`;
  return `${subject} is within a minute of ${timeOf(atMs)}; the nearest is ${describe(nearest)}`;
}

/** Returns the file that fits best, and has `say` name the others. If none fits, the error names the nearest. */
export function chooseTrace(directory: string, wanted: Wanted, say: (message: string) => void): string {
  const { application, atMs } = wanted;
  const failures = new Set<string>();
  const fail = (message: string): void => void failures.add(message);
  const span = atMs === undefined ? {} : { fromMs: atMs - NEAR_MS, toMs: atMs + NEAR_MS };
  // The application is picked out here, so that the same list can name the nearest trace.
  const near = findTraces(directory, span, fail);
  const fitting = near.filter(({ applications }) => application === undefined || applications.includes(application));
  const [best, ...others] = bestFirst(fitting, wanted);
  const reason = best ? undefined : whyNone(atMs === undefined ? near : findTraces(directory, {}, fail), wanted);
  const [failure] = failures;
  if (!best && !reason) throw new Error(failure ?? `${directory}: ${NO_TRACE}`);
  if (failure) say(`passed over ${failure}${failures.size > 1 ? `, and ${failures.size - 1} more` : ''}`);
  if (!best) throw new Error(reason);
  if (others.length > 0) say(`${others.length + 1} traces match; this is ${describe(best)}`);
  for (const other of others.slice(0, MOST_NAMED)) say(`also ${describe(other)}`);
  if (others.length > MOST_NAMED) say(`and ${others.length - MOST_NAMED} more, which --at chooses among`);
  return best.file;
}
