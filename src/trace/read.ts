import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, messageOf } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { decompress, isCompressed } from './compression.js';
import { namesIn } from './directory.js';
import { parseTrace } from './format.js';
import type { Trace } from './model.js';

// Several times what the recorder's allowances let a trace's text grow to.
const MOST_BYTES = 256 * MIB;

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such trace or directory',
  EACCES: 'it may not be read; try sudo',
  ERR_BUFFER_TOO_LARGE: `it holds more than ${MOST_BYTES / MIB} MiB of text`,
};

export const NO_TRACE = 'there is no trace in it; one is recorded around each episode of pressure';

export const describeFailure = (path: string, error: unknown): string =>
  `${path}: ${REASONS[codeOf(error) ?? ''] ?? messageOf(error)}`;

/** Its bytes say whether it is compressed, and its name does not. */
export function textOf(file: string): string {
  const found = statSync(file);
  if (!found.isFile() || found.size > MOST_BYTES)
    throw new Error(`it is not a file of ${MOST_BYTES / MIB} MiB or less`);
  const bytes = readFileSync(file);
  if (!isCompressed(bytes)) return bytes.toString();
  const { text, isDamaged } = decompress(bytes, MOST_BYTES);
  // What was lost is reported as a torn last line.
  return isDamaged ? `${text}\uFFFD` : text;
}

/** `path` is a trace, or a directory whose newest is meant. */
export function readTrace(path: string): Trace & { file: string } {
  let file = path;
  try {
    if (statSync(path).isDirectory()) {
      const newest = namesIn(path).at(-1);
      if (!newest) throw new Error(NO_TRACE);
      file = join(path, newest);
    }
    return { ...parseTrace(textOf(file)), file };
  } catch (error) {
    throw new Error(describeFailure(file, error));
  }
}
