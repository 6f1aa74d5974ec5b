// Both forms come in pieces, since the text of a million rows is longer than a string can be.

import { NODE_FIGURES } from '../../ledger/model.js';
import type { Span } from '../../ledger/store/reader.js';
import type { Usage, UsageRow } from '../../ledger/usage.js';
import { plain } from '../plain-text.js';
import { sumsOf } from './usage-text.js';

const ROWS_IN_PIECE = 250;
const FRACTIONS = Array.from({ length: 1000 }, (_, thousandths) => String(thousandths / 1e3).slice(1));

/** As `String(rounded(figure))`. To print floats took most of the time of a long list, and integers are quicker. */
function textOf(figure: number): string {
  const thousandths = Math.round(figure * 1e3);
  const fraction = FRACTIONS[thousandths % 1e3];
  return fraction ? `${Math.trunc(thousandths / 1e3)}${fraction}` : String(thousandths / 1e3);
}

function* piecesOf(rows: UsageRow[], lineOf: (row: UsageRow, index: number) => string): Generator<string> {
  for (let from = 0; from < rows.length; from += ROWS_IN_PIECE) {
    const lines = rows.slice(from, from + ROWS_IN_PIECE).map((row, at) => lineOf(row, from + at));
    yield lines.join('');
  }
}

/** One row to a line. */
export function* usageJson(usage: Usage, { fromMs, toMs }: Span): Generator<string> {
  const { by, nameColumns, figureColumns, rows } = usage;
  const [from, to] = [fromMs, toMs].map((atMs) => new Date(atMs).toISOString());
  const node = sumsOf(
    NODE_FIGURES,
    NODE_FIGURES.map((name) => usage.node[name] ?? 0),
  );
  const head = JSON.stringify({ from, to, by, total: sumsOf(figureColumns, usage.total), node }, null, 2);
  const keys = figureColumns.map((column) => `,"${column}":`);
  const zerosFrom = keys.map((_, at) => `${keys.slice(at).join('0')}0`);
  yield `${head.slice(0, -2)},\n  "rows": [`;
  yield* piecesOf(rows, ({ names, numbers }, index) => {
    const named = nameColumns.map((column, at) => `"${column}":${JSON.stringify(names[at])}`);
    const figures = numbers.slice(0, keys.length).map((figure, at) => `${keys[at]}${textOf(figure)}`);
    return `${index > 0 ? ',' : ''}\n    {${named.join()}${figures.join('')}${zerosFrom[figures.length] ?? ''}}`;
  });
  yield '\n  ]\n}\n';
}

const MONTH =
  'jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|oct(ober)?|(nov|dec)(ember)?';
// A spreadsheet takes what starts with no letter for a formula, a number or a date, quoted or not, and these words too.
const NOT_TEXT = RegExp(String.raw`^\P{L}|^(true|false)$|^(${MONTH})[ ./-]?\d[\d ,./-]*$`, 'iu');

/** No line break is left in it. Where a comma is the decimal sign, a spreadsheet splits at semicolons, so those are quoted too. */
function cellOf(name: string | null): string {
  const text = name && NOT_TEXT.test(name) ? `'${plain(name)}` : plain(name ?? '');
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function* usageCsv({ nameColumns, figureColumns, rows }: Usage): Generator<string> {
  // Without the mark, Excel takes UTF-8 for its own code page.
  const needsMark = rows.some(({ names }) => names.some((name) => /\P{ASCII}/u.test(name ?? '')));
  yield `${needsMark ? '\uFEFF' : ''}${[...nameColumns, ...figureColumns].join()}\n`;
  yield* piecesOf(rows, ({ names, numbers }) => {
    const figures = numbers.slice(0, figureColumns.length).map((figure) => `,${textOf(figure)}`);
    return `${names.map(cellOf).join()}${figures.join('')}${',0'.repeat(figureColumns.length - figures.length)}\n`;
  });
}
