import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { isGone } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { lastMemberOf } from './compression.js';
import { scanContents } from './contents.js';
import { namesIn, timeInName } from './directory.js';
import { parseContents, parseHeader } from './format.js';
import { type Contents, LONGEST_MS } from './model.js';
import { describeFailure, textOf } from './read.js';

// An application's id takes a few bytes once compressed, so this holds over a thousand.
const TAIL = Buffer.alloc(8192);
// A trace lies within its greatest length of the time in its name. Twice that allows for a daemon that was held up.
const REACH_MS = 2 * LONGEST_MS;

/** Times are epoch times. What is left out matches every trace. */
export interface TraceQuery {
  application?: string | undefined;
  fromMs?: number | undefined;
  toMs?: number | undefined;
}

export type FoundTrace = Omit<Contents, 'type'> & { file: string };

function readTail(file: string): Buffer {
  // A FIFO would block the open.
  const fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const found = fstatSync(fd);
    const length = found.isFile() ? readSync(fd, TAIL, 0, TAIL.length, Math.max(0, found.size - TAIL.length)) : 0;
    return TAIL.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

/** A trace that is still open, was cut short or is from an earlier release has to be read whole. */
function contentsOf(file: string): Contents | undefined {
  const stated = parseContents(lastMemberOf(readTail(file), MIB) ?? '');
  if (stated) return stated;
  const text = textOf(file);
  return scanContents(text, parseHeader(text).epochMs);
}

/**
 * The traces that overlap the span and in which the application had a container, oldest first.
 * It never throws: a trace or directory that cannot be read is passed over, and `onFailure` is told why.
 */
export function findTraces(
  directory: string,
  { application, fromMs = Number.NEGATIVE_INFINITY, toMs = Number.POSITIVE_INFINITY }: TraceQuery = {},
  onFailure: (message: string) => void = () => {},
): FoundTrace[] {
  const attempt = <Result>(path: string, read: (path: string) => Result): Result | undefined => {
    try {
      return read(path);
    } catch (error) {
      // The daemon may delete the oldest meanwhile.
      if (!isGone(error)) onFailure(describeFailure(path, error));
      return undefined;
    }
  };
  return (attempt(directory, namesIn) ?? []).flatMap((name) => {
    const begunMs = timeInName(name);
    if (begunMs + REACH_MS < fromMs || begunMs - REACH_MS > toMs) return [];
    const file = join(directory, name);
    const contents = attempt(file, contentsOf);
    if (!contents || contents.toMs < fromMs || contents.fromMs > toMs) return [];
    const { type: _, ...found } = contents;
    return application === undefined || found.applications.includes(application) ? { file, ...found } : [];
  });
}
