import { Advice, decimal, inLargestUnit, type Kind, NUMBER, patternOf, suggest } from './kind.js';

const UNITS = { Tbit: 1e12, Gbit: 1e9, Mbit: 1e6, kbit: 1e3 };
const [LEAST, MOST] = [1e6, 1e13];
/** A smaller number is more likely in ethtool's megabits or a switch's kilobits. */
const LEAST_BARE = 1e8;
const FORM = String.raw`((?:${NUMBER})(?:e\+?\d+)?)\s*(k|m|g|t)?(bits?|b)?(ps|/s|/sec)?`;
const RATE = RegExp(`^${FORM}$`, 'i');

const fits = (bits: number): boolean => bits >= LEAST && bits <= MOST;
const plainOf = (bits: number): string => inLargestUnit(Math.round(bits), UNITS);

export const BIT_RATE: Kind<string> = {
  expected: 'bits a second from 1Mbit to 10Tbit, such as 200Mbit or 10Gbit',
  json: { type: ['string', 'number'], pattern: patternOf(FORM), minimum: LEAST_BARE, maximum: MOST },
  read(text) {
    const [, digits, prefix = '', noun = '', per = ''] = RATE.exec(text) ?? [];
    const count = Number(digits);
    const [unit, size = 1] =
      Object.entries(UNITS).find(([name]) => name.toLowerCase() === `${prefix.toLowerCase()}bit`) ?? [];
    const bits = count * size;
    if (!prefix && !noun && bits < LEAST_BARE) {
      const likely = [count * UNITS.Gbit, count * UNITS.Mbit, count * UNITS.kbit, count].filter(
        (one) => fits(one) && one <= 8e11,
      );
      return suggest(likely.slice(0, 2).map(plainOf), 'it needs a unit');
    }
    if (!fits(bits)) return undefined;
    const plain = unit ? decimal(count) + unit : plainOf(bits);
    // A capital B is bytes, and tc takes `mbps` for bytes too, but both are often written for bits.
    const mayBeBytes = noun === 'B' || /^[kmgt]?bps$/.test(prefix + noun + per);
    return mayBeBytes ? new Advice(`write ${plain} for bits, or ${plainOf(8 * bits)} for bytes`) : plain;
  },
};
