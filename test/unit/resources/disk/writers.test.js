import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MIB } from '../../../../dist/model/units.js';
import { NOTHING_DIRTIED, sharesOf, updateQuotas } from '../../../../dist/resources/disk/policy/writers.js';

test('dirty pages are shared out by who wrote them, leaving out logs and direct writes', () => {
  const shares = (dirtied) => sharesOf({ ...NOTHING_DIRTIED, ...dirtied });
  assert.deepEqual(shares({ containers: 600 * MIB, DataNode: 200 * MIB, all: 1000 * MIB }), {
    containers: 0.6,
    DataNode: 0.2,
  });
  assert.deepEqual(shares({ containers: 1000, all: 1000 }), {});
  assert.deepEqual(shares({ containers: 9000 * MIB, all: 100 * MIB }), {});
});

/** `writers` gives what each writes on a whole core, and how many it would use. Returns the last rates and quotas. */
function settle(writers, limit, quotas = new Map()) {
  let rates;
  for (let round = 0; round < 30; round++) {
    rates = Object.entries(writers).map(([id, [perCore, wanted]]) => {
      const cores = Math.min(wanted, quotas.get(id)?.cores ?? wanted);
      return { id, bytesPerSecond: perCore * cores, leastCores: 0.02 };
    });
    quotas = updateQuotas(quotas, rates, { limit, spanMs: 400 });
  }
  return { quotas, rates: rates.map(({ bytesPerSecond }) => Math.round(bytesPerSecond)) };
}

test('heavy writers share what the light ones leave, and the light ones get no quota', () => {
  const { rates, quotas } = settle({ fast: [2000, 1], wide: [50, 8], light: [10, 2] }, 220);
  assert.deepEqual([rates, quotas.get('light').cores], [[100, 100, 20], null]);
});

test('a quota never goes under what keeps a container alive, and goes once it writes no more', () => {
  const { quotas } = settle({ fast: [2000, 1] }, 4);
  assert.equal(quotas.get('fast').cores, 0.02);
  assert.equal(settle({ fast: [0, 1] }, 4, quotas).quotas.get('fast').cores, null);
});
