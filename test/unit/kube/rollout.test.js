import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { isRollingOut } from '../../../dist/kube/daemon-set.js';
import { watchRollout } from '../../../dist/kube/rollout.js';
import { answerJson } from '../../rigs/servers/misbehaviours.js';
import { until } from '../../rigs/wait.js';
import { rewritable } from '../scratch.js';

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

test('an upgrade is recognised although the API server was away at the start, but not while it is away', async (t) => {
  const away = answerJson({}, 503);
  const answers = [away, answerJson(daemonSet())];
  const server = createServer((_, response) => answers.shift()(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const clusters = [{ name: 'a', cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  const kubeconfig = rewritable(t)(JSON.stringify({ clusters, contexts: [{ name: 'a', context: { cluster: 'a' } }] }));

  const isUpgrade = watchRollout({ kubernetes: { kubeconfig, daemonSet: 'cotenant/cotenant' } });
  await until('a second read', () => answers.length === 0);
  answers.push(answerJson(daemonSet({ image: 2 })), away);
  assert.equal(await isUpgrade(), true);
  assert.equal(await isUpgrade(), false);
});
