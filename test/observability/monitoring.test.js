// One real run, with pressure of every kind, as Prometheus, Alertmanager and the dashboards see it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { clearNode, makeContainer } from '../rigs/cgroups.js';
import { cotenant } from '../rigs/cli.js';
import { fetchText, startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { startYarn } from '../rigs/hadoop.js';
import { BULK, dataFile, useDisk } from '../rigs/loads/disk-loads.js';
import { spin, train } from '../rigs/loads.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { INSTANCE, Monitoring, promtool } from '../rigs/servers/prometheus.js';
import { until } from '../rigs/wait.js';

const { pod, yarn } = smallNode(1024);
const [monitoring, startS] = [new Monitoring(), Date.now() / 1e3];
// Of these, zero would not show that the query works.
const ABOVE_ZERO = /won|Evict|Would|Lost|Episodes|Reaction|Who|Most|Its /;
let cluster;
let daemon;

before(async () => {
  await monitoring.start();
  cluster = await startYarn();
  const rm = { resourceManagers: [cluster.rmUrl], adopt: false };
  daemon = await startDaemon({ yarn: rm, 'cpu.prevent': false, 'metrics.harmedPods': 10, 'eviction.patience': '1s' });
  await monitoring.untilTrue('cotenant_yarn_vcores{figure="offer"}');
});
after(async () => {
  await daemon?.stop();
  await Promise.all([cluster?.stop(), monitoring.stop(), clearNode()]);
});

const seriesIn = (text) => text.match(/^cotenant_\w+_(total|bucket|count)(\{.*\})?(?= )/gm);

test('an episode of 50 ms is still seen once it is over, and ends as a webhook call', async () => {
  assert.deepEqual(monitoring.alerts, []);
  const atRest = seriesIn((await fetchText('/metrics')).body);
  const loads = [spin(makeContainer(yarn.path), 4), train(pod.container, { burstMs: 50, everyMs: 700 })];
  await until('an episode', () => daemon.events('reacted').length + daemon.events('pressure_ended').length > 0);
  await Promise.all(loads.map((load) => load.stop()));
  await until('calm', async () => (await daemon.metric('cotenant_cpu_harmed_pods')) === 0);
  for (const name of ['pressure_events_total{resource="cpu"}', 'cpu_pressure_seconds_total', 'cpu_lost_seconds_total'])
    assert.ok((await daemon.metric(`cotenant_${name}`)) > 0, name);
  // A counter that began at 1 would show no increase.
  const newcomers = seriesIn((await fetchText('/metrics')).body).filter((series) => !atRest.includes(series));
  assert.deepEqual(newcomers, [`cotenant_pod_pressure_seconds_total{harmed_pod="${pod.path}",resource="cpu"}`]);

  const { status, labels, annotations } = await monitoring.untilCalled('CotenantPodHarmed');
  assert.deepEqual([status, labels.instance, labels.resource], ['firing', INSTANCE, 'cpu']);
  assert.match(annotations.description, /on 127.0.0.1:10190 came under cpu pressure/);
});

test('observe counts what it would have done, and an eviction ends as a webhook call', async () => {
  await cotenant(['mode', 'observe']);
  const loads = [spin(makeContainer(yarn.path), 4), spin(pod.container, 2)];
  await monitoring.untilTrue('cotenant_cpu_over_limit_seconds_total > 0');
  await Promise.all(loads.map((load) => load.stop()));
  await fill(yarn, [250, 250]);
  const claim = hold(pod.container, 410, { perSecond: 200 });
  await monitoring.untilTrue('cotenant_containers_spared_total > 0');
  assert.deepEqual(daemon.events('container_evicted'), []);

  await cotenant(['mode', 'enforce']);
  const { labels } = await monitoring.untilCalled('CotenantContainersEvicted');
  assert.equal(labels.reason, 'headroom');
  await claim.stop();
});

test('promtool finds no fault in the metrics, while a disk is capped too', async () => {
  const file = dataFile(diskFolder(), 'data', 64);
  const loads = [useDisk(makeContainer(yarn.path), file, BULK), useDisk(pod.container, file)];
  await monitoring.untilTrue('cotenant_disk_cap_bytes_per_second');
  assert.equal(promtool(['check', 'metrics'], (await fetchText('/metrics')).body), '');
  await Promise.all(loads.map((load) => load.stop()));
});

for (const name of ['fleet', 'node']) {
  test(`every query of the ${name} dashboard has data`, async () => {
    const { panels, templating } = JSON.parse(readFileSync(`deploy/grafana/${name}.json`, 'utf8'));
    const end = Date.now() / 1e3;
    const variables = { job: '.+', instance: INSTANCE, __rate_interval: '3s', __range: `${Math.ceil(end - startS)}s` };
    const filled = (text) => text.replace(/\$(\w+)/g, (_, variable) => variables[variable]);

    const found = {};
    for (const { name: label, query } of templating.list.filter(({ type }) => type === 'query')) {
      const [, match] = /^label_values\((.*), \w+\)$/.exec(filled(query));
      found[label] = await monitoring.ask(`label/${label}/values`, { 'match[]': match });
    }
    assert.deepEqual(found, { job: ['cotenant'], instance: [INSTANCE] });

    const empty = [];
    const targets = panels.flatMap(({ title, targets = [] }) => targets.map((target) => ({ title, ...target })));
    for (const { title, expr, instant, legendFormat } of targets) {
      const query = filled(expr);
      const { result } = await (instant
        ? monitoring.ask('query', { query })
        : monitoring.ask('query_range', { query, start: startS, end, step: 0.5 }));
      const figures = result.flatMap(({ value, values = [value] }) => values.map(([, text]) => Number(text)));
      if (!figures.some((figure) => (ABOVE_ZERO.test(title) ? figure > 0 : figure >= 0)))
        empty.push(`${title}: ${expr}`);
      for (const [, label] of legendFormat.matchAll(/\{\{(\w+)\}\}/g))
        assert.ok(
          result.every(({ metric }) => label in metric),
          `${title}: ${label}`,
        );
    }
    assert.ok(targets.length > 20);
    assert.deepEqual(empty, []);
  });
}
