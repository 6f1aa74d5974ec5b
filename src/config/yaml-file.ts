import { closeSync, openSync, readSync } from 'node:fs';
import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { messageOf, UsageError } from '../model/errors.js';
import { MIB } from '../model/units.js';

const MAX_BYTES = MIB;

export interface YamlFile {
  data: unknown;
  /** The line of each key, in dotted form. */
  lines: Map<string, number>;
}

/** Bounded, and fit for a pipe such as /dev/stdin. */
function readBytes(path: string): Buffer {
  const bytes = Buffer.allocUnsafe(MAX_BYTES + 1);
  const fd = openSync(path, 'r');
  try {
    let length = 0;
    for (let got = 1; got > 0 && length < bytes.length; length += got)
      got = readSync(fd, bytes, length, bytes.length - length, null);
    if (length > MAX_BYTES) throw new Error('it is over 1 MiB');
    return bytes.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

/** Windows editors save UTF-16, with or without a mark, and older ones Latin-1. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff || bytes[1] === 0) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe || bytes[0] === 0) return new TextDecoder('utf-16be').decode(bytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return bytes.toString('latin1');
  }
}

function keyOffsets(node: unknown, prefix = ''): [string, number][] {
  if (!isMap(node)) return [];
  return node.items.flatMap(({ key, value }): [string, number][] => {
    if (!isScalar(key) || !isNode(key)) return [];
    const path = prefix + String(key.value);
    return [[path, key.range?.[0] ?? 0], ...keyOffsets(value, `${path}.`)];
  });
}

export function readYamlFile(path: string): YamlFile {
  let text: string;
  try {
    text = decode(readBytes(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new UsageError(`${path}: cannot be read: ${messageOf(error)}`);
  }
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem)
    throw new UsageError(`${path}:${lineCounter.linePos(problem.pos[0]).line}: not valid YAML: ${problem.message}`);
  const lines = new Map(keyOffsets(document.contents).map(([key, offset]) => [key, lineCounter.linePos(offset).line]));
  try {
    return { data: document.toJS(), lines };
  } catch (error) {
    throw new UsageError(`${path}: not valid YAML: ${messageOf(error)}`);
  }
}
