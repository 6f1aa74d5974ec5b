import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NO_KOORDINATOR_SETTINGS, settingsIn } from '../../../dist/kube/koordinator/config.js';
import { koordletThresholdAt } from '../../../dist/model/eviction.js';
import { reserveOf } from '../../../dist/resources/memory/policy/headroom.js';

const GIB = 2 ** 30;

test('koordlet’s threshold for this node goes into the reserve, unless the operator has set one', () => {
  const strategies = {
    clusterStrategy: { enable: true, memoryEvictThresholdPercent: 75 },
    nodeStrategies: [{ nodeSelector: { matchLabels: { pool: 'big' } }, memoryEvictThresholdPercent: 50 }],
  };
  const keptBytes = (labels, thresholds) => {
    const data = { 'resource-threshold-config': JSON.stringify(strategies) };
    const found = koordletThresholdAt(settingsIn(data, labels, NO_KOORDINATOR_SETTINGS).settings.memoryEvictThreshold);
    const settings = { headroom: null, thresholds, controlLimits: { thresholds: [found] } };
    const { bytes, headroomBytes } = reserveOf(settings, { totalBytes: 64 * GIB });
    return bytes - headroomBytes;
  };
  assert.deepEqual(
    [keptBytes({}, []), keptBytes({ pool: 'big' }, []), keptBytes({}, [koordletThresholdAt(0.875)])],
    [16 * GIB, 32 * GIB, 8 * GIB],
  );
});

test('as for Koordinator, a key may be in any letter case, but a label may not', () => {
  const party = (batchCPU) => [{ ThirdPartyName: 'hadoop-yarn', BatchResourceRatio: { batchCPU, batchmemory: 50 } }];
  const nodeConfigs = [{ NodeSelector: { matchLabels: { Pool: 'a' } }, thirdPartyResourceConfig: party(20) }];
  const data = { 'colocation-config': JSON.stringify({ thirdPartyResourceConfig: party(80), nodeConfigs }) };
  const ratioFor = (labels) => settingsIn(data, labels, NO_KOORDINATOR_SETTINGS).settings.ratio;
  assert.deepEqual(
    [ratioFor({ pool: 'a' }), ratioFor({ Pool: 'a' })],
    [
      { cpu: 0.8, memory: 0.5 },
      { cpu: 0.2, memory: 0.5 },
    ],
  );
});
