import * as v from 'valibot';
import { fromPublic, toPublic } from '../model/public-names.js';
import { MIB } from '../model/units.js';
import { type Contents, TRACE_VERSION, type Trace, type TraceHeader, type TraceRecord } from './model.js';

// JSON lines: a header, then records. docs/internals/traces.md describes them.

// A file with more damaged lines is no trace, and a parser's error for each would take minutes.
const MOST_DAMAGED = 1000;
// Several times what the recorder's allowances permit. A small compressed file can hold a hundred million.
const MOST_LINES = 1_000_000;
// A step of a thousand pods takes under 1 MiB, and to parse a line takes many times its size in memory.
const LONGEST_LINE = 16 * MIB;

const figure = v.pipe(v.number(), v.finite());
const maybe = v.nullable(figure);
const moment = v.pipe(v.number(), v.minValue(-4e15), v.maxValue(4e15));
const texts = v.array(v.string());
const verdicts = v.optional(v.array(v.object({ pod: v.string() })));
const stepOf = (resource: string, sample: v.ObjectEntries, decision: v.ObjectEntries) =>
  v.object({
    type: v.literal('step'),
    resource: v.literal(resource),
    sample: v.object({ atMs: moment, pods: v.array(v.object({ pod: v.string() })), ...sample }),
    decision: v.object(decision),
  });

const Header = v.object({
  type: v.literal('header'),
  version: v.pipe(v.number(), v.minValue(1)),
  stateVersion: v.number(),
  release: v.string(),
  host: v.string(),
  epochMs: moment,
  config: v.record(v.string(), v.unknown()),
});
const ContentsLine = v.object({
  type: v.literal('contents'),
  fromMs: moment,
  toMs: moment,
  applications: texts,
  evicted: texts,
});
const Line = v.union([
  stepOf('cpu', { spanUs: figure, nodeCores: figure, usage: v.object({}) }, { limitCores: maybe, offerShare: maybe }),
  stepOf(
    'memory',
    { node: v.object({ availableBytes: figure }) },
    { limitBytes: maybe, preempt: texts, killed: texts },
  ),
  stepOf(
    'disk',
    { device: v.string(), spanMs: figure, yarn: v.object({ bytes: figure }) },
    { capBytesPerSecond: maybe },
  ),
  v.object({
    type: v.literal('step'),
    resource: v.literal('capacity'),
    sample: v.object({ atMs: moment }),
    decision: v.object({ calls: v.array(v.object({ timeoutMs: figure })), preempt: texts, decommission: texts }),
  }),
  v.object({ type: v.literal('event'), atMs: moment, event: v.object({ type: v.string(), verdicts }) }),
  v.object({ type: v.literal('names'), pods: v.record(v.string(), v.string()) }),
  v.object({
    type: v.literal('applications'),
    atMs: moment,
    applications: v.array(
      v.object({ id: v.string(), cores: figure, unreclaimableBytes: figure, diskBytesPerSecond: figure }),
    ),
  }),
  v.object({ type: v.literal('running'), applications: texts }),
  ContentsLine,
]);

/** JSON has no maps, sets or infinities. */
function tagged(key: string, value: unknown): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value : { $number: String(value) };
  if (value instanceof Map) return { $map: [...value] };
  return value instanceof Set ? { $set: [...value] } : toPublic(key, value);
}

function untagged(key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if ('$number' in value) return Number(value.$number);
  if ('$map' in value && Array.isArray(value.$map)) return new Map(value.$map);
  return '$set' in value && Array.isArray(value.$set) ? new Set(value.$set) : fromPublic(key, value);
}

export const lineOf = (record: TraceHeader | TraceRecord): string => `${JSON.stringify(record, tagged)}\n`;

function parseLine(line: string): unknown {
  if (line.length > LONGEST_LINE) return undefined;
  try {
    return JSON.parse(line, untagged);
  } catch {
    return undefined;
  }
}

export function parseContents(line: string): Contents | undefined {
  const record = parseLine(line);
  return v.is(ContentsLine, record) ? record : undefined;
}

/** From a trace's first line. */
export function parseHeader(text: string): TraceHeader {
  const [first = ''] = text.split('\n', 1);
  const header = parseLine(first.replace(/^\uFEFF/, ''));
  if (v.is(v.object({ type: v.literal('header'), version: v.pipe(v.number(), v.gtValue(TRACE_VERSION)) }), header)) {
    throw new Error(`a newer release wrote it (format ${header.version})`);
  }
  if (!v.is(Header, header)) throw new Error('it does not begin as a trace does');
  return header;
}

/** A line that cannot be read loses only itself. */
export function parseTrace(text: string): Trace {
  const trace: Trace = { header: parseHeader(text), records: [], damaged: [] };
  const [, ...lines] = text.split('\n', MOST_LINES + 1);
  if (lines.length === MOST_LINES) throw new Error(`it has over ${MOST_LINES} lines`);
  for (const [index, line] of lines.entries()) {
    if (line.trim() === '') continue;
    const record = parseLine(line);
    if (v.is(Line, record)) trace.records.push(record as TraceRecord);
    else if (trace.damaged.push(index + 2) > MOST_DAMAGED)
      throw new Error(`over ${MOST_DAMAGED} of its lines are damaged`);
  }
  return trace;
}
