export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** By nearest rank. */
export function percentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1];
}

export const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

/** Rows of cells as aligned text. */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => String(row[column]).length)));
  const line = (row) =>
    row
      .map((cell, column) => String(cell).padEnd(widths[column]))
      .join('   ')
      .trimEnd();
  return [line(rows[0]), line(widths.map((width) => '─'.repeat(width))), ...rows.slice(1).map(line)].join('\n');
}
