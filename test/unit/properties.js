// What the property tests share. COTENANT_SEED picks other inputs, and COTENANT_RUNS multiplies their number.
import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { stringify } from 'yaml';

const SEED = Number(process.env.COTENANT_SEED || 1);
const FACTOR = Number(process.env.COTENANT_RUNS || 1);
assert.ok(Number.isInteger(SEED) && FACTOR >= 1, 'COTENANT_SEED is a whole number, and COTENANT_RUNS is 1 or more');
// Only so that a hang ends with a report. Inputs are so large that a quadratic parser needs far longer.
const HANG_MS = 30_000;

export const check = (property, runs = 200) => fc.assert(property, { seed: SEED, numRuns: Math.ceil(runs * FACTOR) });

/** Unlike a test's timeout, this can end a loop or a regular expression. */
export const unlessHung = (action) => runInNewContext('action()', { action }, { timeout: HANG_MS });

const scrap = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 3 }),
  fc.constantFrom(...' \t\n\r\0\u2028-+.,:=()/\\e', '9'.repeat(400), '1e999', 'NaN', 'Infinity', '0x1f', '__proto__'),
);

/** Good texts with up to three parts cut out or put in. */
export const damaged = (texts) =>
  fc
    .tuple(texts, fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(4), scrap), { minLength: 1, maxLength: 3 }))
    .map(([whole, edits]) =>
      edits.reduce((text, [place, cut, put]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + put + text.slice(at + cut);
      }, whole),
    );

/** `data` with one value, at any depth, replaced or removed. */
export const mangled = (data) =>
  fc
    .tuple(
      fc.array(fc.noBias(fc.nat()), { minLength: 1, maxLength: 7, size: 'max' }),
      fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom(undefined, null, -1, 0, 1e308, '', [], {})),
    )
    .map(([way, value]) => {
      const replace = (part, [turn, ...rest]) => {
        const keys = Object.keys(typeof part === 'object' ? (part ?? {}) : {});
        if (turn === undefined || keys.length === 0) return value;
        const key = keys[turn % keys.length];
        return Object.assign(Array.isArray(part) ? [...part] : { ...part }, { [key]: replace(part[key], rest) });
      };
      return replace(data, way);
    });

/** `text` with each of its characters, and a few others, repeated a great many times in turn and then spoilt. */
export function* stretched(text, length = 400_000) {
  const seen = new Set();
  for (let at = 0; at <= text.length; at++) {
    const place = text
      .slice(Math.max(0, at - 1), at + 1)
      .replace(/[a-z]/gi, 'a')
      .replace(/\d/g, '0');
    if (seen.has(place)) continue;
    seen.add(place);
    for (const piece of new Set([text[at] ?? '0', ' '])) {
      yield `${text.slice(0, at)}${piece.repeat(length)}!\n!${text.slice(at)}`;
    }
  }
  yield text.repeat(length / text.length);
}

/** Every number in a value, at any depth. */
export function numbersIn(value) {
  if (typeof value !== 'object' || value === null) return typeof value === 'number' ? [value] : [];
  return [...(value instanceof Map ? value : Object.values(value))].flatMap(numbersIn);
}

export const assertFinite = (value) =>
  assert.deepEqual(
    numbersIn(value).filter((number) => !Number.isFinite(number)),
    [],
  );

/** The text of `data`, damaged, or with one value mangled. */
export const spoilt = (data, print = stringify) =>
  fc.oneof(
    damaged(fc.constant(print(data))),
    mangled(data).map((one) => print(one)),
  );

export const between = (min, max) => fc.integer({ min, max });
// Names that an object has already.
export const chosenName = fc.constantFrom('a', 'day', 'prototype', 'constructor', '__proto__', 'valueOf', '1');
export const byName = (value) => fc.array(fc.tuple(chosenName, value), { maxLength: 3 }).map(Object.fromEntries);
