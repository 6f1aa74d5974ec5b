import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type YAMLError } from 'yaml';
import { messageOf, UsageError } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { decodeText, readWhole } from './text-file.js';

const MAX_BYTES = MIB;

export interface YamlFile {
  data: unknown;
  /** The line of each key and list item, in dotted form. */
  lines: Map<string, number>;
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
function explain({ code }: YAMLError, line: string): string | undefined {
  if (code === 'MULTIPLE_DOCS') return 'a second document starts here; remove the "---"';
  if (code === 'TAB_AS_INDENT') return 'Tabs are not allowed as indentation';
  if (line.includes('\u00a0')) return 'the line holds a no-break space; replace it with a plain one';
  if (/\[[\da-f:]+\]:\d/i.test(line)) return 'an IPv6 address needs quotes, as in "[::1]:10190"';
  if (/^\s*\/[/*]/.test(line)) return 'a comment starts with #';
  if (line.startsWith('```')) return 'remove the ``` lines';
  return undefined;
}

function quote({ code, message, pos }: YAMLError, text: string): string {
  return code === 'DUPLICATE_KEY' ? `${/\w+/.exec(text.slice(pos[0]))?.[0] ?? 'a key'} is given twice` : message;
}

interface Options {
  mayBePipe?: boolean;
  /** The parser's messages are left out, since they may quote a value. */
  holdsSecrets?: boolean;
  /** The last of a repeated key wins, and only the first document is read. */
  isLenient?: boolean;
}

export function readYamlFile(path: string, options: Options = {}): YamlFile {
  const lineCounter = new LineCounter();
  let text: string;
  let document: Document;
  try {
    text = decodeText(readWhole(path, MAX_BYTES, options));
    const uniqueKeys = !options.isLenient;
    document = parseDocument(text, { lineCounter, uniqueKeys, merge: true, prettyErrors: false, logLevel: 'error' });
  } catch (error) {
    throw new UsageError(`${path}: cannot be read: ${messageOf(error)}`);
  }
  const lines = new Map(keyOffsets(document.contents).map(([key, offset]) => [key, lineCounter.linePos(offset).line]));
  const invalid = (place: string, why: string | undefined, quoting: string): UsageError => {
    const reason = why ?? (options.holdsSecrets ? undefined : quoting);
    return new UsageError(`${place}: not valid YAML${reason ? `: ${reason}` : ''}`);
  };
  const problem = [...document.errors, ...document.warnings].find(
    ({ code }) => !(options.isLenient && code === 'MULTIPLE_DOCS'),
  );
  if (problem) {
    const { line } = lineCounter.linePos(problem.pos[0]);
    const why = problem.code === 'DUPLICATE_KEY' ? undefined : explain(problem, text.split('\n')[line - 1] ?? '');
    throw invalid(`${path}:${line}`, why, quote(problem, text));
  }
  try {
    return { data: document.toJS(), lines };
  } catch (error) {
    throw invalid(path, undefined, messageOf(error));
  }
}
