// Reads the traces that a benchmark is given: CSV files of request times, and of use over time.
import { readFileSync } from 'node:fs';

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE_TIME = /^(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d?):(\d\d):(\d\d)([.,]\d+)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?$/i;
const TIME_FORMS = 'a number of seconds or a time like 2023-11-16 18:15:46.68';

const fault = (path, cause, line) => new Error(`${path}${line ? `, line ${line}` : ''}: ${cause}`);

function readText(path) {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw fault(path, `cannot be read (${error.code})`);
  }
}

/** The rows that are not empty, each with its line's number and its trimmed cells. */
function readRows(path) {
  const text = readText(path);
  if (text.includes('\0')) throw fault(path, 'is not text in UTF-8. Save it as CSV in UTF-8');
  const [separator = ','] = /\S.*/.exec(text.replace(/"[^"]*"/g, 'x'))?.[0].match(/[,;\t]/) ?? [];
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|(?![ "])([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, 'y');
  const rows = [];
  for (let line = 1; cell.lastIndex < text.length; line++) {
    const row = { line, cells: [] };
    for (let end = separator; end === separator; ) {
      const match = cell.exec(text);
      if (!match) throw fault(path, 'a quote is not closed at the end of its cell', line);
      const [, quoted, plain] = match;
      row.cells.push((quoted?.replaceAll('""', '"') ?? plain).trim());
      line += quoted?.match(/\n/g)?.length ?? 0;
      end = match[3];
    }
    if (row.cells.some(Boolean)) rows.push(row);
  }
  return rows;
}

const numberIn = (text) => (NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined);

/** A time with no zone is taken as UTC, so that this machine's summer time adds no gap. */
function dateMsIn(text) {
  const match = DATE_TIME.exec(text);
  if (!match) return undefined;
  const [, year, month, day, hour, minute, second, fraction = '.0', sign, zoneHours = 0, zoneMinutes = 0] = match;
  const whole = `${year}-${month}-${day}T${hour.padStart(2, '0')}:${minute}:${second}.000Z`;
  const date = new Date(whole);
  // Date takes 30 February for a day in March.
  if (date.toJSON() !== whole) return undefined;
  const zoneMs = (sign === '-' ? -1 : 1) * (60 * zoneHours + Number(zoneMinutes)) * 60_000;
  return date.getTime() - zoneMs + 1000 * Number(`0.${fraction.slice(1)}`);
}

const secondsMsIn = (text) => (numberIn(text) === undefined ? undefined : 1000 * Number(text));

/** The rows in the order of time, which is in the column named for it, or else in the first. */
function readTimed(path) {
  const rows = readRows(path);
  if (rows.length === 0) throw fault(path, 'is empty');
  const hasHeader = !rows[0].cells.some((text) => (dateMsIn(text) ?? numberIn(text)) !== undefined);
  const names = hasHeader ? rows.shift().cells : rows[0].cells.map((_, column) => `column ${column + 1}`);
  if (rows.length < 2) throw fault(path, 'needs at least two rows of data');
  const named = names.findIndex((name) => /^(time|time[ _-]?stamp|date[ _-]?time|date)$/i.test(name));
  const timeColumn = Math.max(0, named);
  // The first row settles the form: a number among dates would be a gap of decades.
  const msIn = dateMsIn(rows[0].cells[timeColumn]) === undefined ? secondsMsIn : dateMsIn;
  const timed = rows.map(({ line, cells }, index) => {
    if (cells.slice(names.length).some(Boolean)) {
      throw fault(path, `has ${cells.length} cells, but the first line, for the names, has ${names.length}`, line);
    }
    const text = cells[timeColumn] ?? '';
    const atMs = msIn(text);
    if (atMs !== undefined) return { line, cells, atMs };
    const expected =
      index === 0
        ? `${TIME_FORMS}. Only a line of names may come before the data`
        : `a time like that of line ${rows[0].line}`;
    throw fault(path, `"${text}" under ${names[timeColumn]} is not ${expected}`, line);
  });
  return { names, timeColumn, rows: timed.sort((a, b) => a.atMs - b.atMs) };
}

/** The times of the requests, ascending, in ms from the first. */
export function readArrivals(path) {
  const { rows } = readTimed(path);
  if (rows.at(-1).atMs === rows[0].atMs) throw fault(path, 'every request has the same time');
  return rows.map(({ atMs }) => atMs - rows[0].atMs);
}

/** `{ stepMs, series }`, where `series` has a `{ name, values }` for each named column of numbers but the time. */
export function readUsage(path) {
  const { names, timeColumn, rows } = readTimed(path);
  const steps = rows.slice(1).map(({ atMs }, index) => atMs - rows[index].atMs);
  const stepMs = steps.toSorted((a, b) => a - b)[(steps.length - 1) >> 1];
  for (const [index, step] of steps.entries()) {
    const [before, { line }] = [rows[index], rows[index + 1]];
    if (step === 0) throw fault(path, `has the same time as line ${before.line}`, line);
    // A collector's timer wanders, but half a step more means that a row is missing.
    if (stepMs > 0 && Math.abs(step - stepMs) >= stepMs / 2) {
      throw fault(path, `is ${step / 1000} s after line ${before.line}, but rows are ${stepMs / 1000} s apart`, line);
    }
  }
  const valuesOf = (column) =>
    rows.map(({ line, cells }) => {
      const text = cells[column] ?? '';
      if (numberIn(text) >= 0) return Number(text);
      throw fault(path, `"${text}" under ${names[column]} is not a number like 1234.5, of 0 or more`, line);
    });
  // By how a cell begins, so that numbers in another form are refused rather than passed over as text.
  const hasNumbers = (column) => rows.some(({ cells }) => /^[+-]?[.,]?\d/.test(cells[column] ?? ''));
  const series = names.flatMap((name, column) =>
    column === timeColumn || name === '' || !hasNumbers(column) ? [] : [{ name, values: valuesOf(column) }],
  );
  if (series.length === 0) throw fault(path, 'has no column of use beside the time');
  return { stepMs, series };
}

/**
 * The trace's first `perSecond × seconds` arrivals, scaled in time to fill `seconds`, in ms from the start.
 * The gaps keep their proportions, and so the bursts stay. A trace with too few requests begins again.
 */
export function arrivalsAt(path, { perSecond, seconds }) {
  const count = Math.round(perSecond * seconds);
  if (!(perSecond > 0 && count >= 1 && Number.isFinite(count))) {
    throw new Error(`${perSecond} requests a second for ${seconds} s is not one request or more`);
  }
  const traceMs = readArrivals(path);
  const { length } = traceMs;
  // The mean gap lies between the last request and the first one again.
  const lapMs = (traceMs.at(-1) * length) / (length - 1);
  const atMs = (index) => Math.floor(index / length) * lapMs + traceMs[index % length];
  if (atMs(count) === 0) throw fault(path, `the first ${count + 1} requests have the same time`);
  return Array.from({ length: count }, (_, index) => (atMs(index) * 1000 * seconds) / atMs(count));
}
