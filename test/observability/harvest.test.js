// The harvest dashboard on a real Prometheus, for a node that only observes and has no ResourceManager.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { totalsOf, untilDashboardAgrees } from '../rigs/cluster/harvest-dashboard.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { cleanUpAfterEach, quietYarn } from '../rigs/scene.js';
import { Monitoring, promtool } from '../rigs/servers/prometheus.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

const usage = async (by) =>
  JSON.parse((await cotenant(['usage', '--by', by, '--json', ...setArgs({ stateDir: STATE_DIR })])).stdout);

test('it has the totals of usage, though the daemon crashes before it has shown any', async (t) => {
  const monitoring = await new Monitoring().start();
  t.after(() => monitoring.stop());
  quietYarn();
  const pod = makePod();
  const first = await startDaemon({ mode: 'observe' });
  await monitoring.untilTrue('cotenant_ready');
  const container = makeContainer();
  const loads = [spin(container, 4), spin(pod.container, 2)];
  await until(
    'use over the planned limit',
    async () => (await usage('queue')).total.overLimitCoreSeconds > 1,
    60_000,
    1000,
  );
  await Promise.all(loads.map((load) => load.stop()));
  await first.stop('SIGKILL');
  await container.remove();
  await startDaemon({ mode: 'observe' });

  const readTotals = () => totalsOf(async (by) => [await usage(by)], { isObserving: true });
  const lines = await untilDashboardAgrees(monitoring, readTotals);
  for (const line of lines) t.diagnostic(line);
  for (const name of [
    'CPU harvested',
    'Nodes in observe',
    'As a share of its use there',
    'What pods lost there of cpu',
  ])
    assert.ok(
      lines.some((line) => line.startsWith(`${name}:`)),
      name,
    );
  assert.equal(promtool(['check', 'metrics'], (await fetchText('/metrics')).body), '');

  const { templating } = JSON.parse(readFileSync('deploy/grafana/harvest.json', 'utf8'));
  const [, match] = /^label_values\((.*), job\)$/.exec(templating.list.find(({ name }) => name === 'job').query);
  assert.deepEqual(await monitoring.ask('label/job/values', { 'match[]': match }), ['cotenant']);
});
