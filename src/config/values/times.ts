import { Advice, decimal, inLargestUnit, type Kind, NUMBER, patternOf, suggest } from './kind.js';

const PLAIN_UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
/** Go's and Prometheus's units, and the words for them. Each comes before any that it starts with. */
const UNITS: [form: string, ms: number][] = [
  ['ns', 1e-6],
  ['us|µs|μs', 1e-3],
  ['milliseconds?|millis|msecs?|ms', 1],
  ['seconds?|secs?|s', PLAIN_UNITS.s],
  ['minutes?|mins?|m', PLAIN_UNITS.m],
  ['hours?|hrs?|h', PLAIN_UNITS.h],
  ['days?|d', PLAIN_UNITS.d],
  ['weeks?|w', 7 * PLAIN_UNITS.d],
];
const PART = String.raw`(${NUMBER})\s*(?:${UNITS.map(([form]) => `(${form})`).join('|')})\s*`;

/** NaN unless the whole text is numbers with units. */
function millisecondsIn(text: string): number {
  const parts = [...text.matchAll(RegExp(PART, 'giy'))];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== text) return Number.NaN;
  const each = parts.map(([, count, ...units]) => Number(count) * Number(UNITS[units.findIndex(Boolean)]?.[1]));
  return Number(decimal(each.reduce((sum, ms) => sum + ms)));
}

function time(expected: string, allowsZero: boolean, mostMs: number, usualUnits: string[]): Kind<string> {
  const fits = (ms: number): boolean => (ms > 0 || allowsZero) && ms <= mostMs;
  const pattern = patternOf(`(?:${PART})+${allowsZero ? '|0' : ''}`);
  return {
    expected,
    json: allowsZero ? { type: ['string', 'integer'], pattern, minimum: 0, maximum: 0 } : { type: 'string', pattern },
    read(text) {
      if (text === '0' && allowsZero) return '0s';
      if (/^[\d.]+\s*M$/.test(text))
        return new Advice(`M may be months, so write ${text.replace(/\s*M/, 'm')} for minutes`);
      const ms = millisecondsIn(text);
      if (fits(ms))
        return /^\d+(\.\d+)?(ms|[smhd])$/.test(text) ? text : ms === 0 ? '0s' : inLargestUnit(ms, PLAIN_UNITS);
      const forms = /^[\d.]+$/.test(text) ? usualUnits.map((unit) => text + unit) : [];
      return suggest(forms.filter((form) => fits(millisecondsIn(form))).slice(0, 2), 'it needs a unit');
    },
  };
}

export const TIME = time('a time of up to 24h, such as 3s or 3m', true, PLAIN_UNITS.d, ['s', 'm', 'ms']);
export const LONG_TIME = time('a time of up to 31d, such as 90m or 2h', false, 31 * PLAIN_UNITS.d, ['h', 'm', 's']);
export const TIME_AGO = time('a time, such as 90m or 2h', false, Number.MAX_SAFE_INTEGER, ['h', 'm', 's']);
