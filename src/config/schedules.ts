import { Cron } from 'croner';
import * as v from 'valibot';
import { SHARED_RESOURCES, type Window } from '../model/ceilings.js';
import { parseDuration } from '../model/units.js';
import { duration, field, longDuration, name, section, shares, sharesOf, text } from './fields.js';
import { TIME_ZONE } from './values/time-zone.js';

const DEFAULT_DRAIN = '30m';
const MINUTE_MS = 60_000;
// Long enough for the 29th of February.
const LONGEST_GAP_MS = 9 * 366 * 86_400_000;
const INSTANT = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/;

function succeeds(action: () => unknown): boolean {
  try {
    return Boolean(action());
  } catch {
    return false;
  }
}

/** A time that summer time skips is when the clocks change, and one that comes twice is the first. */
const cronOf = (pattern: string, timezone = 'UTC'): Cron => new Cron(pattern, { timezone, mode: '5-part' });
const nextAfter = (cron: Cron, ms: number): number => cron.nextRun(new Date(ms))?.getTime() ?? Number.POSITIVE_INFINITY;

/** By halving, since the library's own search backwards misses runs around a change of the clocks. */
function lastUpTo(cron: Cron, ms: number): number {
  let before = ms - MINUTE_MS;
  while (nextAfter(cron, before) > ms) {
    if (ms - before > LONGEST_GAP_MS) return Number.NEGATIVE_INFINITY;
    before -= 3 * (ms - before);
  }
  for (let after = ms; after - before > MINUTE_MS / 2; ) {
    const middle = Math.floor((before + after) / 2);
    if (nextAfter(cron, middle) > ms) after = middle;
    else before = middle;
  }
  return nextAfter(cron, before);
}

/** NaN unless it is a real date and time. */
function instantOf(written: string, timeZone: string | undefined): number {
  const [, date, time, seconds = ':00', offset] = INSTANT.exec(written) ?? [];
  const local = `${date}T${time}${seconds}`;
  // The 30th of February would otherwise roll over.
  if (!succeeds(() => new Date(`${local}Z`).toISOString().startsWith(`${date}T${time}`))) return Number.NaN;
  return offset ? Date.parse(local + offset) : nextAfter(cronOf(local, timeZone), 0);
}

const cron = text(
  'a cron expression of five fields that comes true, such as "0 8 * * 1-5"',
  (value) => !value.includes(':') && succeeds(() => cronOf(value).nextRun()),
);
const instant = field({
  expected: 'a date and time, such as 2027-11-11T00:00',
  json: { type: 'string', pattern: String.raw`^\s*\d{4}[-/]` },
  read(written) {
    const plain = written
      .toUpperCase()
      .replace(/^(\d{4})[-/](\d\d)[-/](\d\d)[T ]/, '$1-$2-$3T')
      .replace(/ ?(Z|UTC)$/, 'Z')
      .replace(/ ?([+-]\d\d):?(\d\d)?$/, (_, hours: string, minutes = '00') => `${hours}:${minutes}`);
    return Number.isFinite(instantOf(plain, 'UTC')) ? plain : undefined;
  },
});

const fields = section({
  name: v.optional(name),
  timeZone: v.optional(field(TIME_ZONE)),
  start: v.optional(cron),
  end: v.optional(cron),
  from: v.optional(instant),
  until: v.optional(instant),
  for: v.optional(longDuration),
  drain: v.optional(duration),
  ...shares,
});
export type Schedule = v.InferOutput<typeof fields>;

function onceOf({ from = '', until, for: length = '', timeZone }: Schedule): [startMs: number, endMs: number] {
  const startMs = instantOf(from, timeZone);
  return [startMs, until ? instantOf(until, timeZone) : startMs + parseDuration(length)];
}

/** What it lacks, as the end of "expected …". */
function faultOf(one: Schedule): string | undefined {
  const { start, end, from, until, for: length, timeZone, cpu, memory } = one;
  if (Boolean(start) === Boolean(from))
    return 'either start, for a schedule that repeats, or from, for one that does not';
  if (start && (until || (end && length))) return 'start with end, with for, or alone';
  if (from && (end || Boolean(until) === Boolean(length))) return 'from with either until or for';
  if (!(cpu || memory)) return 'a share of cpu, of memory, or of both';
  if (!timeZone && (start || [from, until].some((time) => time && !INSTANT.exec(time)?.[4]))) return 'a timeZone';
  if (start && start === end) return 'an end that differs from start';
  const isBackwards = (): boolean => onceOf(one)[1] <= onceOf(one)[0];
  return from && succeeds(isBackwards) ? 'until to be later than from' : undefined;
}

export const schedule = v.pipe(
  fields,
  v.rawCheck(({ dataset, addIssue }) => {
    const message = dataset.typed && !dataset.issues ? faultOf(dataset.value) : undefined;
    if (message) addIssue({ message });
  }),
);

interface Trigger {
  pattern: string;
  timeZone: string | undefined;
}

/** How long after `ms` its next run would be if the clocks were not about to change. */
function nominalDelayMs({ pattern, timeZone }: Trigger, ms: number): number {
  const wallMs = Date.parse(`${new Date(ms).toLocaleString('sv', { timeZone }).replace(' ', 'T')}Z`);
  return nextAfter(cronOf(pattern), wallMs) - wallMs;
}

function endAfter(start: Trigger, end: Trigger, startMs: number): number {
  const ends = cronOf(end.pattern, end.timeZone);
  const justBeforeMs = startMs - 1000;
  // Summer time can put a start and the end that follows it at the same moment.
  const isSkipped =
    nextAfter(ends, justBeforeMs) === startMs &&
    nominalDelayMs(end, justBeforeMs) > nominalDelayMs(start, justBeforeMs);
  return isSkipped ? startMs : nextAfter(ends, startMs);
}

export const windowNameOf = (schedule: string | number): string => `the schedule ${schedule}`;

/** The latest occurrence of each schedule that has begun by `nowMs`, and its next. */
export function windowsOf(schedules: readonly Schedule[], nowMs: number): Window[] {
  const turns = schedules.filter(({ start, end, for: length }) => start && !end && !length);
  const spansOf = (one: Schedule): [number, number][] => {
    if (!one.start) return [onceOf(one)];
    const start = { pattern: one.start, timeZone: one.timeZone };
    // One without an end lasts until the next such one for any of its resources.
    const rivals = turns.filter((other) => SHARED_RESOURCES.some((resource) => one[resource] && other[resource]));
    const ends = one.end
      ? [{ ...start, pattern: one.end }]
      : rivals.map(({ start: pattern = '', timeZone }) => ({ pattern, timeZone }));
    const endOf = (startMs: number): number =>
      one.for ? startMs + parseDuration(one.for) : Math.min(...ends.map((end) => endAfter(start, end, startMs)));
    const starts = cronOf(one.start, one.timeZone);
    return [lastUpTo(starts, nowMs), nextAfter(starts, nowMs)].filter(Number.isFinite).map((ms) => [ms, endOf(ms)]);
  };
  return schedules.flatMap((one, index) => {
    const common = {
      name: windowNameOf(one.name ?? index + 1),
      drainMs: parseDuration(one.drain ?? DEFAULT_DRAIN),
      ...sharesOf(one),
    };
    return spansOf(one).map(([startMs, endMs]) => ({ ...common, startMs, endMs }));
  });
}
