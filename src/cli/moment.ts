import { TIME_AGO } from '../config/values/times.js';
import { UsageError } from '../model/errors.js';
import { parseDuration } from '../model/units.js';

const DAY = String.raw`(?<day>\d{4}-\d\d-\d\d|today|yesterday)`;
// Hadoop's logs have a comma before the milliseconds.
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d{1,9})?))?`;
const ZONE = String.raw`(?: ?(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?))?`;
const FORMS = [`${DAY}(?:t| | at )${CLOCK}${ZONE}`, `${CLOCK}${ZONE}(?: ${DAY})?`, `${DAY}${ZONE}`].map((form) =>
  RegExp(`^${form}$`),
);
const EXPECTED = 'expected a time such as 14:00, "yesterday 14:00", 2027-01-31T14:00Z or "2h ago"';

function offsetMsOf(zone: string): number {
  const [, sign, hours = '0', minutes = '0'] = /^([+-])(\d\d):?(\d\d)?$/.exec(zone) ?? [];
  const isReal = Number(hours) <= 14 && Number(minutes) < 60;
  return isReal ? (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000 : Number.NaN;
}

/** NaN for a day or a clock time that does not exist. */
function momentOf(parts: Record<string, string | undefined>, nowMs: number): number {
  const { day = 'today', hour = '0', minute = '00', second = '00', zone } = parts;
  const offsetMs = zone ? offsetMsOf(zone) : -new Date(nowMs).getTimezoneOffset() * 60_000;
  const seconds = Number(second.replace(',', '.'));
  if (Number.isNaN(offsetMs) || seconds >= 61) return Number.NaN;
  const dayBefore = (days: number): string => new Date(nowMs + offsetMs - days * 86_400_000).toISOString().slice(0, 10);
  const on = (date: string): number => {
    const text = `${date}T${hour.padStart(2, '0')}:${minute}`;
    // The parser takes February 30 for a day in March.
    if (new Date(`${date}Z`).toJSON()?.slice(0, 10) !== date) return Number.NaN;
    return (zone ? Date.parse(`${text}Z`) - offsetMs : Date.parse(text)) + Math.round(seconds * 1e3);
  };
  const atMs = on(day === 'today' ? dayBefore(0) : day === 'yesterday' ? dayBefore(1) : day);
  return parts.day === undefined && atMs > nowMs ? on(dayBefore(1)) : atMs;
}

export const isClockTime = (text: string): boolean => RegExp(`^${CLOCK}${ZONE}$`, 'i').test(text.trim());

/** Epoch time. Without a zone it is this machine's, and a clock time alone is the last that has passed. */
export function parseMoment(given: string, nowMs: number, flag = 'at'): number {
  const text = given.trim().replace(/\s+/g, ' ');
  const lower = text.toLowerCase();
  if (lower === 'now') return nowMs;
  // As the RM's REST interface and Grafana's links have it.
  if (/^1\d{9}(\d{3})?$/.test(text)) return Number(text.padEnd(13, '0'));
  const parts = FORMS.map((form) => form.exec(lower)?.groups).find(Boolean);
  const length = text.length < 100 && TIME_AGO.read(text.replace(/^(now ?)?- ?| ago$/gi, ''));
  const atMs = parts ? momentOf(parts, nowMs) : typeof length === 'string' ? nowMs - parseDuration(length) : Number.NaN;
  if (atMs >= 0) return atMs;
  throw new UsageError(`--${flag}: ${EXPECTED}, got ${JSON.stringify(given.slice(0, 100))}`);
}
