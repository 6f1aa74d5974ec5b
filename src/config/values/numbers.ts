import { decimal, type Kind, NUMBER, patternOf, suggest } from './kind.js';

export const INT32_MAX = 2 ** 31 - 1;

export function wholeNumber(expected: string, least: number, most: number): Kind<number> {
  return {
    expected,
    json: { type: ['integer', 'string'], minimum: least, maximum: most, pattern: patternOf(String.raw`\d+`) },
    read: (text) => (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most ? Number(text) : undefined),
  };
}

export const PERCENT_FORM = String.raw`(${NUMBER})\s*%`;
const PERCENT = RegExp(`^${PERCENT_FORM}$`);
const BARE = RegExp(`^(?:${NUMBER})$`);

/** What a number without its sign may stand for: 5 and 0.05 are both written for 5%. */
export function likelyPercentages(text: string, least: number, most: number): string[] {
  const count = BARE.test(text) ? Number(text) : Number.NaN;
  const likely = new Set(count <= 1 ? [count * 100, count] : [count]);
  return [...likely].filter((one) => one >= least && one <= most).map((one) => `${decimal(one)}%`);
}

export function percentage(least: number, most: number): Kind<string> {
  return {
    expected: `a percentage from ${least}% to ${most}%`,
    json: { type: 'string', pattern: patternOf(PERCENT_FORM) },
    read(text) {
      const count = Number(PERCENT.exec(text)?.[1]);
      return count >= least && count <= most ? `${decimal(count)}%` : suggest(likelyPercentages(text, least, most));
    },
  };
}

const DSCP_FORM = 'cs([0-7])|af([1-4])([1-3])|ef|le';
const DSCP_NUMBER = wholeNumber('a whole number from 0 to 63, or a name such as CS1', 0, 63);

/** The names are those of RFC 2474, 2597, 3246 and 8622. */
export const DSCP: Kind<number> = {
  ...DSCP_NUMBER,
  json: { ...DSCP_NUMBER.json, pattern: patternOf(String.raw`\d+|${DSCP_FORM}`) },
  read(text) {
    const [name, selector, forwarding, drop = 0] = RegExp(`^(?:${DSCP_FORM})$`).exec(text.toLowerCase()) ?? [];
    if (name === undefined) return DSCP_NUMBER.read(text);
    return { ef: 46, le: 1 }[name] ?? 8 * Number(selector ?? forwarding) + 2 * Number(drop);
  },
};
