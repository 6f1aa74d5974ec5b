export const FOOTNOTE = '* A re-implementation of its control rules, not the program itself.';

export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const ms = (value) => (Number.isFinite(value) ? `${value.toFixed(value < 100 ? 1 : 0)} ms` : 'never');

/** Rows of cells as a Markdown table, which reads well in a terminal too. */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(1, ...rows.map((row) => String(row[column]).length)));
  const line = (row) => `| ${row.map((cell, column) => String(cell).padEnd(widths[column])).join(' | ')} |`;
  return [line(rows[0]), line(widths.map((width) => '-'.repeat(width))), ...rows.slice(1).map(line)].join('\n');
}
