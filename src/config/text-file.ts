import { readSync } from 'node:fs';

/** Undefined if there is more than `maxBytes`. It trusts no stated size, so it is fit for a pipe. */
export function readAtMost(fd: number, maxBytes: number): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(maxBytes + 1);
  let length = 0;
  for (let got = 1; got > 0 && length < bytes.length; length += got)
    got = readSync(fd, bytes, length, bytes.length - length, null);
  return length > maxBytes ? undefined : bytes.subarray(0, length);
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
