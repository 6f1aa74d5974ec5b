import { closeSync, openSync } from 'node:fs';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type YAMLError } from 'yaml';
import { messageOf, UsageError } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { decodeText, readAtMost } from './text-file.js';

const MAX_BYTES = MIB;

export interface YamlFile {
  data: unknown;
  /** The line of each key and list item, in dotted form. */
  lines: Map<string, number>;
}

function readBytes(path: string): Buffer {
  const fd = openSync(path, 'r');
  try {
    const bytes = readAtMost(fd, MAX_BYTES);
    if (!bytes) throw new Error('it is over 1 MiB');
    return bytes;
  } finally {
    closeSync(fd);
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
    text = decodeText(readBytes(path));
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
