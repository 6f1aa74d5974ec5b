import { closeSync, openSync, readSync } from 'node:fs';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type YAMLError } from 'yaml';
import { messageOf, UsageError } from '../model/errors.js';
import { MIB } from '../model/units.js';

const MAX_BYTES = MIB;

export interface YamlFile {
  data: unknown;
  /** The line of each key and list item, in dotted form. */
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
  if (isSeq(node)) return node.items.map((item, index) => [prefix + index, (isNode(item) && item.range?.[0]) || 0]);
  if (!isMap(node)) return [];
  return node.items.flatMap(({ key, value }): [string, number][] => {
    if (!isScalar(key) || !isNode(key)) return [];
    const path = prefix + String(key.value);
    return [[path, key.range?.[0] ?? 0], ...keyOffsets(value, `${path}.`)];
  });
}

/** The parser's own words are for programmers, and miss the causes that are hard to see. */
function explain({ code, message, pos }: YAMLError, text: string, line: string): string {
  if (code === 'MULTIPLE_DOCS') return 'a second document starts here; remove the "---"';
  if (code === 'DUPLICATE_KEY') return `${/\w+/.exec(text.slice(pos[0]))?.[0] ?? 'a key'} is given twice`;
  if (line.includes('\u00a0')) return 'the line holds a no-break space; replace it with a plain one';
  if (/\[[\da-f:]+\]:\d/i.test(line)) return 'an IPv6 address needs quotes, as in "[::1]:10190"';
  if (/^\s*\/[/*]/.test(line)) return 'a comment starts with #';
  if (line.startsWith('```')) return 'remove the ``` lines';
  return message;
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
  const lines = new Map(keyOffsets(document.contents).map(([key, offset]) => [key, lineCounter.linePos(offset).line]));
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const { line } = lineCounter.linePos(problem.pos[0]);
    throw new UsageError(
      `${path}:${line}: not valid YAML: ${explain(problem, text, text.split('\n')[line - 1] ?? '')}`,
    );
  }
  try {
    return { data: document.toJS(), lines };
  } catch (error) {
    throw new UsageError(`${path}: not valid YAML: ${messageOf(error)}`);
  }
}
