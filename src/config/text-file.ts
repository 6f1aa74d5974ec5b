import { closeSync, constants, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { codeOf } from '../model/errors.js';
import { MIB, monotonicMs } from '../model/units.js';

const CHUNK_BYTES = 2 ** 14;
const PIPE_MS = { wait: 5000, nap: 5 };
// Without these, opening a FIFO waits for a writer, and a terminal could become this process's own.
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;

function readPatiently(fd: number, chunk: Buffer, untilMs: number): number {
  while (monotonicMs() < untilMs) {
    try {
      return readSync(fd, chunk);
    } catch (error) {
      if (codeOf(error) !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PIPE_MS.nap);
    }
  }
  throw new Error(`it has not ended after ${PIPE_MS.wait / 1e3} s`);
}

/** Undefined if there is more than `maxBytes`. It trusts no stated size, so it is fit for a pipe. */
export function readAtMost(fd: number, maxBytes: number): Buffer | undefined {
  const untilMs = fstatSync(fd).isFile() ? Number.POSITIVE_INFINITY : monotonicMs() + PIPE_MS.wait;
  const [chunk, parts] = [Buffer.allocUnsafe(CHUNK_BYTES), [] as Buffer[]];
  for (let length = 0; length <= maxBytes; ) {
    const got = readPatiently(fd, chunk, untilMs);
    if (got === 0) return Buffer.concat(parts);
    parts.push(Buffer.from(chunk.subarray(0, got)));
    length += got;
  }
  return undefined;
}

/** The whole of a file, or an error that says why not. It never waits for long. */
export function readWhole(path: string, maxBytes: number, { mayBePipe = false } = {}): Buffer {
  // Before opening, which alone can set a device going.
  const stat = statSync(path);
  if (!mayBePipe && !stat.isFile()) throw new Error('it is not a regular file');
  const fd = openSync(path, FLAGS);
  try {
    const bytes = readAtMost(fd, maxBytes);
    if (!bytes) throw new Error(`it is over ${maxBytes / MIB} MiB`);
    // Its writer failed, or it has been read before. Taken for an empty file, it would stand for every default.
    if (bytes.length === 0 && stat.isFIFO()) throw new Error('it is a pipe with nothing in it');
    return bytes;
  } finally {
    closeSync(fd);
  }
}

function decode(bytes: Buffer, declared: string): string {
  if (bytes[0] === 0xff || bytes[1] === 0) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe || bytes[0] === 0) return new TextDecoder('utf-16be').decode(bytes);
  // An editor that converts a file leaves its declaration as it was, so the bytes decide among the UTFs.
  if (!/^utf/i.test(declared)) return new TextDecoder(declared).decode(bytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return bytes.toString('latin1').replace(/^\xef\xbb\xbf/, '');
  }
}

/** Windows editors save UTF-16, with or without a mark, and older ones Latin-1. Throws for an unknown encoding. */
export function decodeText(bytes: Buffer, declared = 'utf-8'): string {
  return decode(bytes, declared).replace(/\r\n?/g, '\n');
}
