import {
  CST,
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  Lexer,
  type ParseOptions,
  parseDocument,
} from 'yaml';

// The library compares each key with all before it, and recurses. Its guard on aliases misses empty ones and loops.
const MAX_TOKENS = 30_000;
const MAX_VALUES = 30_000;
const MAX_DEPTH = 32;
const FREE_TOKENS = new Set(['space', 'newline', 'comment', 'scalar']);

function checkTokens(text: string): void {
  let tokens = 0;
  for (const token of new Lexer().lex(text)) {
    if (!FREE_TOKENS.has(CST.tokenType(token) ?? '') && ++tokens > MAX_TOKENS)
      throw new Error(`it has over ${MAX_TOKENS} keys, values and signs`);
  }
}

function checkExpansion({ contents }: Document): void {
  const anchors = new Map<string, number>();
  const sizeOf = (node: unknown, depth: number): number => {
    if (depth > MAX_DEPTH) throw new Error('it is nested too deeply');
    if (isPair(node)) return sizeOf(node.key, depth) + sizeOf(node.value, depth);
    if (isAlias(node)) return anchors.get(node.source) ?? 1;
    const anchor = isNode(node) ? node.anchor : undefined;
    // An alias within its own anchor has no end.
    if (anchor) anchors.set(anchor, Number.POSITIVE_INFINITY);
    const items: unknown[] = isCollection(node) ? node.items : [];
    const size = items.reduce((sum: number, item) => sum + sizeOf(item, depth + 1), 1);
    if (size > MAX_VALUES) throw new Error(`its aliases form a loop, or stand for over ${MAX_VALUES} values`);
    if (anchor) anchors.set(anchor, size);
    return size;
  };
  sizeOf(contents, 0);
}

/** Throws for a text that would take long to read. Mistakes of syntax are left in the document. */
export function parseBounded(text: string, options: ParseOptions & { merge?: boolean } = {}): Document {
  checkTokens(text);
  const document = parseDocument(text, { ...options, prettyErrors: false, logLevel: 'error' });
  checkExpansion(document);
  return document;
}
