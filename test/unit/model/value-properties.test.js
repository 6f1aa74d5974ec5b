// Sizes, times, percentages, quantities and selectors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseListen } from '../../../dist/config/values/addresses.js';
import { parseQuantity } from '../../../dist/model/quantity.js';
import { matches, parseSelector } from '../../../dist/model/selector.js';
import { parseAmount, parseBitRate, parseBytes, parseDuration, parsePercent } from '../../../dist/model/units.js';
import { splitAddress } from '../../../dist/yarn/client/host-names.js';
import { assertFinite, check, damaged, stretched, unlessHung } from '../properties.js';

const SIZES = { '': 1, k: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };
const TIMES = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A number with two decimals and a unit, and exactly a hundred times what it means. */
const written = (units) =>
  fc.tuple(fc.nat(99_999), fc.constantFrom(...Object.entries(units))).map(([hundredths, [unit, size]]) => ({
    text: `${Math.floor(hundredths / 100)}.${String(hundredths % 100).padStart(2, '0')}${unit}`,
    hundredfold: BigInt(hundredths) * BigInt(size),
  }));

test('a size is exact to the byte', () => {
  check(
    fc.property(written(SIZES), ({ text, hundredfold }) => {
      assert.equal(parseBytes(text), Number(hundredfold / 100n));
      assert.deepEqual(parseAmount(text), { bytes: Number(hundredfold / 100n) });
    }),
    1000,
  );
});

// NaN is how these say no, and the schemas refuse it.
for (const [name, parse, units, scale] of [
  ['a size', parseBytes, { k: 1e3, G: 1e9 }, 100],
  ['a time', parseDuration, TIMES, 100],
  ['a percentage', parsePercent, { '%': 1 }, 10_000],
  ['a bit rate', parseBitRate, { kbit: 1e3, Mbit: 1e6, ' gbit': 1e9, 'Gbit/s': 1e9, Tbit: 1e12 }, 100],
  ['a quantity', parseQuantity, { ...SIZES, e3: 1e3, 'E+2': 100, Ti: 2 ** 40, P: 1e15, Ei: 2 ** 60 }, 100],
]) {
  test(`${name} means what it says, or is refused`, () => {
    check(
      fc.property(written(units), ({ text, hundredfold }) => {
        const meant = Number(hundredfold) / scale;
        assert.ok(Math.abs(parse(text) - meant) <= meant * 1e-15);
        for (const spoilt of [`x${text}`, `${text}x`, text.replace('.', ','), `1 ${text}`])
          assert.equal(parse(spoilt), NaN);
      }),
    );
    const texts = written(units).map(({ text }) => text);
    check(
      fc.property(damaged(texts), (text) => {
        assert.notEqual(Math.abs(parse(text)), Infinity);
        assertFinite(parseAmount(text));
      }),
      2000,
    );
    for (const text of stretched(`12.5${Object.keys(units).at(-1)}`))
      assert.equal(
        unlessHung(() => parse(text)),
        NaN,
      );
  });
}

const key = fc.constantFrom('a', 'in', 'notin', 'constructor', 'example.com/b-c_d');
const value = fc.constantFrom('x', 'in', '1.0', 'y-z');
const gap = fc.constantFrom('', ' ', '  ');
/** A requirement's text, and what it asks of the labels. */
const requirement = fc
  .tuple(key, fc.array(value, { minLength: 1, maxLength: 3 }), gap)
  .chain(([name, all, _]) =>
    fc.constantFrom(
      [name, (labels) => labels.has(name)],
      [`!${_}${name}`, (labels) => !labels.has(name)],
      [`${name}${_}=${_}${all[0]}`, (labels) => labels.get(name) === all[0]],
      [`${name}==${all[0]}${_}`, (labels) => labels.get(name) === all[0]],
      [`${_}${name}!=${all[0]}`, (labels) => labels.get(name) !== all[0]],
      [`${name} in${_}(${all.join(`,${_}`)})`, (labels) => all.includes(labels.get(name))],
      [`${name} notin (${_}${all})`, (labels) => !all.includes(labels.get(name))],
    ),
  );
const requirements = fc.array(requirement, { minLength: 1, maxLength: 3 });
const textOf = (all) => all.map(([text]) => text).join(',');

test('a selector picks the labels that meet all of its parts', () => {
  check(
    fc.property(requirements, fc.array(fc.tuple(key, value)), (all, labels) => {
      const meant = all.every(([, holds]) => holds(new Map(labels)));
      assert.equal(matches(parseSelector(textOf(all)), Object.fromEntries(labels)), meant);
    }),
    1000,
  );
});

test('a damaged selector is refused, or still asks for something', () => {
  check(
    fc.property(damaged(requirements.map(textOf)), (text) => {
      const { matchExpressions: parts } = parseSelector(text) ?? {};
      if (!parts) return;
      assert.ok(parts.length > 0);
      for (const { key: name, operator, values = [] } of parts) {
        assert.match(name, /^[\w./-]+$/);
        assert.equal(values.length > 0, operator.endsWith('In'));
      }
    }),
    1000,
  );
  for (const text of stretched('a=b,c in (d,e)', 200_000))
    assert.equal(
      unlessHung(() => parseSelector(text)),
      undefined,
    );
});

test('HOST:PORT is split where it was joined', () => {
  check(
    fc.property(fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6()), fc.nat(65_535), (host, port) => {
      const bare = host.includes(':') ? `[${host}]` : host;
      for (const parse of [splitAddress, parseListen]) assert.deepEqual(parse(`${bare}:${port}`), { host, port });
      assert.equal(parseListen(`${bare}:${port + 65_536}`), undefined);
    }),
  );
  for (const text of stretched('[::1]:80'))
    assert.equal(
      unlessHung(() => parseListen(text)),
      undefined,
    );
});
