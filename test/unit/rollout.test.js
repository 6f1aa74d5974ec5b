import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isRollingOut } from '../../dist/kube/daemon-set.js';

const stateAt = (path) => [{ name: 'state', hostPath: { path } }];
const daemonSet = (spec, metadata) => ({
  metadata: { uid: 'a', ...metadata },
  spec: { template: { spec: { image: 1, volumes: stateAt('/a'), ...spec } } },
});

test('a pod hands over only where a successor is sure to come, and to find its journal', () => {
  assert.equal(isRollingOut(daemonSet(), daemonSet({ image: 2 })), true);
  const stops = {
    'a pod that is deleted': daemonSet(),
    'other nodes': daemonSet({ image: 2, nodeSelector: { pool: 'other' } }),
    'another journal': daemonSet({ image: 2, volumes: stateAt('/b') }),
    'an uninstall': daemonSet({ image: 2 }, { deletionTimestamp: '2027-01-01T00:00:00Z' }),
    'another install': daemonSet({ image: 2 }, { uid: 'b' }),
  };
  for (const [name, now] of Object.entries(stops)) assert.equal(isRollingOut(daemonSet(), now), false, name);
});
