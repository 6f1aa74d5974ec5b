import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isCrowded, NO_STARVATION, updateStarvation } from '../../../../dist/resources/disk/policy/starvation.js';

const [KIB, MIB] = [2 ** 10, 2 ** 20];

/** Each load is a list of a count and a size of requests. A service's are known only by their bytes. */
function looksCrowded(maxRequestBytes, { yarn = [], service = [], other = [] }) {
  const trafficOf = (load, pieceBytes = Infinity) => ({
    bytes: load.reduce((sum, [count, size]) => sum + count * size, 0),
    ios: load.reduce((sum, [count, size]) => sum + count * Math.max(1, Math.ceil(size / pieceBytes)), 0),
  });
  const sample = {
    atMs: 1000,
    spanMs: 1000,
    all: { ...trafficOf([...yarn, ...service, ...other], maxRequestBytes), waitUs: 1e6 },
    yarn: trafficOf(yarn),
    lowPriorityBytes: trafficOf(service).bytes,
    pods: [],
    queueLength: 4,
    hasPriority: true,
    maxRequestBytes,
  };
  return isCrowded(updateStarvation(NO_STARVATION, sample, 4 * MIB, null), sample.atMs);
}

const BULK = [100, MIB];

for (const kib of [32, 128, 1280]) {
  test(`on a drive that splits at ${kib} KiB, the pieces of known requests are not another user’s`, () => {
    const loads = [{ yarn: [BULK] }, { yarn: [BULK, [800, 4 * KIB]] }, { service: [BULK] }];
    for (const load of loads) assert.equal(looksCrowded(kib * KIB, load), false, JSON.stringify(load));
  });

  test(`on a drive that splits at ${kib} KiB, another user is seen, with large requests or small`, () => {
    const loads = [
      { yarn: [BULK], other: [[30, MIB]] },
      { yarn: [BULK], other: [[800, 4 * KIB]] },
      { yarn: [[3200, 32 * KIB]], other: [[100, MIB]] },
    ];
    for (const load of loads) assert.equal(looksCrowded(kib * KIB, load), true, JSON.stringify(load));
  });
}
