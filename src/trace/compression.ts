import { constants, createGzip, gunzipSync } from 'node:zlib';
import { codeOf } from '../model/errors.js';

/** The first bytes of a gzip member that zlib has written: no name and no time. */
const MEMBER_START = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0]);

/** Makes one gzip member in pieces. All that has been returned can be read, even if no more ever follows. */
export class Compressor {
  // The filtered strategy passes over short matches, which among digits cost more than they save.
  private readonly stream = createGzip({ strategy: constants.Z_FILTERED, flush: constants.Z_SYNC_FLUSH });
  private readonly output: Buffer[] = [];

  constructor() {
    // The callback of a write gets the error too.
    this.stream.on('data', (chunk: Buffer) => this.output.push(chunk)).on('error', () => {});
  }

  add(text: string): Promise<Buffer> {
    return new Promise((resolve, reject) =>
      this.stream.write(text, (error) => (error ? reject(error) : resolve(this.takeOutput()))),
    );
  }

  finish(): Promise<Buffer> {
    return new Promise((resolve, reject) =>
      this.stream
        .once('error', reject)
        .once('end', () => resolve(this.takeOutput()))
        .end(),
    );
  }

  private takeOutput(): Buffer {
    // This emits what the stream still holds.
    while (this.stream.read() !== null);
    return Buffer.concat(this.output.splice(0));
  }
}

export const isCompressed = (bytes: Buffer): boolean => bytes.subarray(0, 2).equals(MEMBER_START.subarray(0, 2));

/** Undefined if the bytes are damaged. It is no damage that they end too soon. */
function inflate(bytes: Buffer, mostBytes: number): Buffer | undefined {
  try {
    return gunzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: mostBytes });
  } catch (error) {
    if (codeOf(error) === 'Z_DATA_ERROR') return undefined;
    throw error;
  }
}

/** The text up to the first damage. More than `mostBytes` of it throws ERR_BUFFER_TOO_LARGE. */
export function decompress(bytes: Buffer, mostBytes: number): { text: string; isDamaged: boolean } {
  const whole = inflate(bytes, mostBytes);
  if (whole) return { text: whole.toString(), isDamaged: false };
  // zlib returns nothing with an error, so the longest sound start is found by halving.
  let [sound, damaged, text] = [0, bytes.length, Buffer.alloc(0) as Buffer];
  // The tries together get the work of a few whole files, so that a damaged bomb is given up soon.
  for (let budget = 2 * mostBytes; damaged - sound > 1 && budget > 0; budget -= text.length) {
    const middle = Math.floor((sound + damaged) / 2);
    const start = inflate(bytes.subarray(0, middle), mostBytes);
    if (start) [sound, text] = [middle, start];
    else damaged = middle;
  }
  return { text: text.toString(), isDamaged: true };
}

/** The text of the member that `tail` ends with, if all of it is there and it passes its checksum. */
export function lastMemberOf(tail: Buffer, mostBytes: number): string | undefined {
  const start = tail.lastIndexOf(MEMBER_START);
  try {
    return start < 0 ? undefined : gunzipSync(tail.subarray(start), { maxOutputLength: mostBytes }).toString();
  } catch {
    return undefined;
  }
}
