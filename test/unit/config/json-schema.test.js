import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import Ajv from 'ajv';
import fc from 'fast-check';
import { parse } from 'yaml';
import { loadConfig } from '../../../dist/config/load.js';
import { UsageError } from '../../../dist/model/errors.js';
import { schemaFiles } from '../../../scripts/schema/files.js';
import { check, damaged } from '../properties.js';
import { PROJECT, rewritable } from '../scratch.js';
import { fileWith, REFUSALS, SPELLINGS } from './spellings.js';

const read = (path) => readFileSync(`${PROJECT}/${path}`, 'utf8');
const validate = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(read('deploy/cotenant.schema.json')));
const accepts = (text) => validate(parse(text, { logLevel: 'error' }));

test('the schemas are current; if not, run "npm run schema"', async () => {
  for (const [path, schema] of Object.entries(await schemaFiles()))
    assert.deepEqual(JSON.parse(read(path)), JSON.parse(JSON.stringify(schema)), path);
});

test('it accepts what the daemon does', (t) => {
  const spelt = SPELLINGS.flatMap(([key, , ...spellings]) => spellings.map((written) => fileWith(key, written)));
  const whole = ['test/golden/release/every-key.yaml', 'test/golden/release/every-key.config.json'].map(read);
  for (const text of [...spelt, ...whole, '# none', 'cpu:\nlog:\n  level:', '{"$schema": "cotenant.schema.json"}']) {
    loadConfig(rewritable(t)(text), [], { env: {} });
    assert.ok(accepts(text), `${text}: ${JSON.stringify(validate.errors)}`);
  }
});

test('it refuses wrong keys, and values of a wrong form', (t) => {
  const values = REFUSALS.filter(([, , , isSeen]) => isSeen).map(([key, written]) => fileWith(key, written));
  const day = 'start: 0 8 * * *, cpu: 5%, timeZone';
  const shapes = ['cpu: { flor: 5% }', 'cpu: []', `schedules: [{ ${day}: CST }]`, `schedules: [{ ${day}: UTC, a: 1 }]`];
  for (const text of [...values, ...shapes]) {
    assert.throws(() => loadConfig(rewritable(t)(text), [], { env: {} }), UsageError);
    assert.equal(accepts(text), false, text);
  }
});

// The chart would refuse to install with a value that works.
test('it never refuses a value that the daemon takes', (t) => {
  const file = rewritable(t);
  const texts = fc
    .constantFrom(...SPELLINGS)
    .chain(([key, , ...spellings]) => damaged(fc.constantFrom(...spellings)).map((written) => fileWith(key, written)));
  check(
    fc.property(texts, (text) => {
      try {
        loadConfig(file(text), [], { env: {} });
      } catch (error) {
        return assert.ok(error instanceof UsageError, error);
      }
      assert.ok(accepts(text), JSON.stringify(validate.errors));
    }),
    500,
  );
});
