// Usage: calls.js SCRATCH_DIR ADDON... It drives every export by its entry in cases.js.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setImmediate as turn } from 'node:timers/promises';
import { inspect } from 'node:util';
import { casesFor } from './cases.js';

const [dir, ...paths] = process.argv.slice(2);
const addon = Object.assign({}, ...paths.map((path) => createRequire(import.meta.url)(path)));
const isClass = (name) => /^[A-Z]/.test(name);
const methodsOf = (name) => Object.getOwnPropertyNames(addon[name].prototype).filter((key) => key !== 'constructor');
const exported = Object.keys(addon).flatMap((name) =>
  isClass(name) ? methodsOf(name).map((key) => `${name}.${key}`) : name,
);

function detached(bytes) {
  const buffer = new ArrayBuffer(bytes);
  structuredClone(buffer, { transfer: [buffer] });
  return buffer;
}

/** What is near a good argument, and what a careless conversion would turn into it. */
function badFor(good) {
  const disguised = { valueOf: () => good, toString: () => String(good) };
  const others = [undefined, null, true, {}, [good], disguised, Symbol('a'), () => good];
  if (typeof good === 'number') {
    const numbers = [-1, -good - 1, good + 0.5, 2 ** 31, good + 2 ** 32, 2 ** 53, 1e300, NaN, Infinity, -Infinity];
    return [...others, ...numbers, String(good), BigInt(good), Object(good)];
  }
  if (typeof good === 'string') return [...others, 1, Object(good), Buffer.from(good), `${good}\0`, `${good}\0x`];
  if (Buffer.isBuffer(good)) {
    const memory = Uint8Array.from(good).buffer;
    return [...others, memory, new DataView(memory), new Uint32Array(memory), good.toString('latin1'), good.length];
  }
  const { byteLength: bytes } = good;
  const sizes = [0, bytes - 1, bytes + 1, 2 ** 20].map((size) => new ArrayBuffer(size));
  return [
    ...others,
    ...sizes,
    detached(bytes),
    new Uint8Array(good),
    new SharedArrayBuffer(bytes),
    'x'.repeat(bytes),
    bytes,
  ];
}

const cases = casesFor(addon, dir);
assert.deepEqual(
  exported.filter((name) => !cases[name]),
  [],
  'each export needs an entry in cases.js',
);
const descriptors = () => readdirSync('/proc/self/fd').length;
let refusals = 0;

for (const name of exported) {
  const { self = addon, args = [], failing = [], hasActed, verify = () => {} } = await cases[name]();
  const call = (given) => self[name.split('.').at(-1)](...given);
  const open = descriptors();
  const refuse = (given, expected) => {
    assert.throws(() => call(given), expected, `${name} took ${inspect(given, { maxStringLength: 80 })}`);
    refusals++;
  };
  for (const [index, good] of args.entries()) {
    refuse(args.slice(0, index), TypeError);
    for (const bad of badFor(good)) refuse(args.with(index, bad), TypeError);
  }
  for (const given of failing) refuse(given, ({ errno }) => errno < 0);
  if (self !== addon) assert.throws(() => self[name.split('.')[1]].apply({}, args), TypeError);
  assert.ok(descriptors() <= open, `${name} left a descriptor open`);
  assert.ok(!(await hasActed?.()), `${name} acted on bad arguments`);
  await verify(call(args));
  assert.ok(!hasActed || (await hasActed()), `${name} did not act`);
}
// Finalizers are code too.
globalThis.gc();
await turn();
console.log(`${exported.length} calls, ${refusals} refusals`);
process.exit(0);
