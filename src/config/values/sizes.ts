import { GIB, MIB, parseBytes } from '../../model/units.js';
import { Advice, decimal, inLargestUnit, type Kind, NUMBER, patternOf, type Reading, suggest } from './kind.js';
import { INT32_MAX, likelyPercentages, PERCENT_FORM, percentage } from './numbers.js';

const UNITS = { Ti: 2 ** 40, Gi: GIB, Mi: MIB, Ki: 1024, '': 1 };
const FORM = String.raw`((?:${NUMBER})(?:e\+?\d+)?)\s*(?:b|bytes|((?:k|m|g|t)i?b?))?`;
const SIZE = RegExp(`^${FORM}$`, 'i');
const PER_SECOND = String.raw`\s*/\s*s(?:ec)?|ps`;
/** The most that Hadoop can count in megabytes. */
const MOST_BYTES = INT32_MAX * MIB;
/** A node of 64 TiB in Hadoop's megabytes is under this, and no node's memory in bytes is. */
const LEAST_BARE_MEMORY = 128 * MIB;

/** Kubernetes' decimal units are its own. The others are binary, as the JVM's `4g` and Hadoop's `4GB` are. */
const plainUnit = (unit: string): string => (/^[kMGT]$/.test(unit) ? unit : `${unit.charAt(0).toUpperCase()}i`);

interface Range {
  least: number;
  /** The least that is believed of a number without a unit. */
  leastBare?: number;
  /** Above this, a unit is not suggested for such a number. */
  usualMost: number;
}

function likelySizes(count: number, { least, usualMost }: Range): string[] {
  // People go over to megabytes at about a thousand.
  const sizes = (count < 1000 ? [MIB, GIB] : [MIB]).map((unit) => Math.floor(count * unit));
  return sizes.filter((bytes) => bytes >= least && bytes <= usualMost).map((bytes) => inLargestUnit(bytes, UNITS));
}

function readSize(text: string, range: Range, likelyOthers: string[] = []): Reading<string> {
  const [, digits, unit] = SIZE.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const { least, leastBare = least } = range;
  const count = Number(digits);
  if (!unit && count < leastBare)
    return suggest([...likelySizes(count, range), ...likelyOthers], 'a bare number is bytes');
  const plain = unit ? decimal(count) + plainUnit(unit) : inLargestUnit(Math.floor(count), UNITS);
  return parseBytes(plain) >= least && parseBytes(plain) <= MOST_BYTES ? plain : undefined;
}

const jsonOf = (form: string, minimum: number) => ({ type: ['string', 'number'], pattern: patternOf(form), minimum });

export const MEMORY: Kind<string> = {
  expected: 'a size of 1Mi or more, such as 128Gi',
  json: jsonOf(FORM, LEAST_BARE_MEMORY),
  read: (text) => readSize(text, { least: MIB, leastBare: LEAST_BARE_MEMORY, usualMost: 64 * UNITS.Ti }),
};

export const FILE_SIZE: Kind<string> = {
  expected: 'a size of 1Mi or more, such as 64Mi',
  json: jsonOf(FORM, MIB),
  read: (text) => readSize(text, { least: MIB, usualMost: 32 * GIB }),
};

export const BYTE_RATE: Kind<string> = {
  expected: 'a size of 1Mi or more for each second, such as 4Mi',
  json: jsonOf(`${FORM}(?:${PER_SECOND})?`, MIB),
  read(text) {
    const size = text.replace(RegExp(`(?:${PER_SECOND})$`, 'i'), '');
    const [, digits, unit] = SIZE.exec(size) ?? [];
    if (unit && size !== text && unit.endsWith('b'))
      return new Advice(`that may be bits, so write ${digits}${plainUnit(unit)} if it is bytes`);
    return readSize(size, { least: MIB, usualMost: 512 * MIB });
  },
};

/** A size, a share of the whole, or the word. Where the least share is 0%, a size may be 0 too. */
export function amount(leastMebibytes: number, leastPercent: number, word?: string): Kind<string> {
  const share = percentage(leastPercent, 50);
  const range = { least: leastMebibytes * MIB, usualMost: 64 * GIB };
  const allowsZero = leastPercent === 0;
  const first = word ?? (allowsZero ? '0' : undefined);
  return {
    expected: `${first ? `${first}, ` : ''}a size of ${leastMebibytes}Mi or more, such as 2Gi, or ${share.expected}`,
    json: {
      ...jsonOf([FORM, PERCENT_FORM, ...(word ? [word] : [])].join('|'), 0),
      not: { type: 'number', [allowsZero ? 'exclusiveMinimum' : 'minimum']: 0, exclusiveMaximum: range.least },
    },
    read(text) {
      if (text.toLowerCase() === word) return word;
      if (text.endsWith('%')) return share.read(text);
      if (allowsZero && Number(SIZE.exec(text)?.[1]) === 0) return '0';
      return readSize(text, range, likelyPercentages(text, leastPercent, 50));
    },
  };
}
