import { distance } from 'fastest-levenshtein';
import { type Kind, patternOf, suggest } from './kind.js';

const MOST_TYPOS = 2;

/** One of the options or of their other names, in either case. */
export function choice<const Option extends string>(
  options: readonly Option[],
  otherNames: Record<string, NoInfer<Option>> = {},
): Kind<Option> {
  const byName = new Map([
    ...options.map((one): [string, Option] => [one.toLowerCase(), one]),
    ...Object.entries(otherNames),
  ]);
  return {
    expected: `one of ${options.join(', ')}`,
    json: { type: 'string', examples: options, pattern: patternOf([...byName.keys()].join('|')) },
    read: (text) =>
      byName.get(text.toLowerCase()) ??
      suggest(options.filter((one) => distance(one.toLowerCase(), text.toLowerCase()) <= MOST_TYPOS)),
  };
}

const YES = ['true', 'yes', 'y', 'on', '1'];
const NO = ['false', 'no', 'n', 'off', '0'];

export const FLAG: Kind<boolean> = {
  expected: 'true or false',
  json: {
    type: ['boolean', 'string', 'integer'],
    pattern: patternOf([...YES, ...NO].join('|')),
    minimum: 0,
    maximum: 1,
  },
  read(text) {
    const word = text.toLowerCase();
    return YES.includes(word) || (NO.includes(word) ? false : undefined);
  },
};
