// The log at its default level, which the rig's daemons otherwise do not have.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { busyNode, cleanUpAfterEach, throttlesAndLifts, untilFloor } from '../rigs/scene.js';
import { textOfTrace } from '../rigs/traces.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

const EPISODES = 'cotenant_pressure_events_total{resource="cpu"}';
const isEdge = ({ type }) => type.startsWith('pressure_');

test('routine episodes are summed up in the log, while the metrics and the trace have each', async () => {
  const node = busyNode();
  const daemon = await startDaemon({ 'cpu.prevent': false, 'log.level': 'info' });
  const hasEnded = async () => (await daemon.status()).events.findLast(isEdge).type === 'pressure_ended';
  // An episode may happen to be unusual, so their number is not fixed.
  for (
    let count = 0;
    count < 7 || (await daemon.metric(EPISODES)) < daemon.events('pressure_started').length + 2;
    count++
  ) {
    assert.ok(count < 20, 'every episode is logged');
    await throttlesAndLifts(node);
    await until('the episode to end', hasEnded);
  }
  const logged = daemon.events('pressure_started').length;
  assert.ok(logged >= 5, String(logged));

  // A warning brings out the episode in which it comes.
  spin(node.pod.container, 2);
  await untilFloor(node.yarn);
  const [warning] = await daemon.untilEvents('starvation_started');
  const last = daemon.events('pressure_started')[logged];
  assert.ok(last.time < warning.time && daemon.logs.indexOf(last) < daemon.logs.indexOf(warning));

  const episodes = await daemon.metric(EPISODES);
  await daemon.stop();
  const [summary] = daemon.events('routine_summary');
  assert.equal(daemon.events('pressure_started').length + summary.episodes, episodes);
  assert.deepEqual(summary.pods, [{ pod: node.pod.path }]);
  const traces = readdirSync(`${STATE_DIR}/traces`).map((name) => textOfTrace(`${STATE_DIR}/traces/${name}`));
  assert.equal(traces.join('').match(/"type":"pressure_started"/g).length, episodes);
});
