// A firing and a quiet case for each alert, through promtool.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { ALERTS, promtool } from '../rigs/servers/prometheus.js';
import { scratch } from '../unit/scratch.js';

const RULES = parse(readFileSync(ALERTS, 'utf8')).groups[0].rules;
const [ALWAYS, NEVER, BRIEFLY] = ['1x90', '0x90', '0x85 1x1 0x3'];
const OBSERVING = { 'cotenant_mode{mode="observe"}': ALWAYS };
const ACTING = { 'cotenant_mode{mode="observe"}': NEVER, 'cotenant_mode{mode="enforce"}': ALWAYS };
const flag = (metric) => ({ fires: [{ [metric]: ALWAYS }], quiet: [{ [metric]: NEVER }, { [metric]: '0x89 1' }] });
const tide = (name) => `kube_cronjob_${name}{namespace="agents",cronjob="shield-cotenant-tide"}`;

/** Series with a value for each minute, judged at minute 90. */
const CASES = {
  CotenantPodHarmed: {
    fires: [{ 'cotenant_pressure_events_total{resource="cpu"}': '0x87 1x2' }],
    quiet: [{ 'cotenant_pressure_events_total{resource="cpu"}': '0x10 7x79' }],
  },
  CotenantPodStillUnderPressure: {
    fires: [
      { cotenant_cpu_unrelieved_seconds_total: '0+50x90', ...ACTING },
      { cotenant_memory_pressure: ALWAYS, ...ACTING },
    ],
    quiet: [
      { cotenant_cpu_unrelieved_seconds_total: '0+5x90', cotenant_memory_pressure: BRIEFLY, ...ACTING },
      { cotenant_memory_pressure: ALWAYS, ...OBSERVING },
    ],
  },
  CotenantYarnStarved: {
    fires: [
      { cotenant_offer_ratio: '0.05x90', 'cotenant_cpu_binding_ceiling{ceiling="hold"}': NEVER, ...ACTING },
      { cotenant_memory_offer_ratio: NEVER, 'cotenant_cpu_binding_ceiling{ceiling="schedule"}': ALWAYS },
    ],
    quiet: [
      { cotenant_offer_ratio: '1x60 0.05x29' },
      { cotenant_offer_ratio: '0.05x90', 'cotenant_cpu_binding_ceiling{ceiling="schedule"}': ALWAYS },
      { cotenant_offer_ratio: '0.05x90', ...OBSERVING },
    ],
  },
  CotenantYarnWorkStarved: {
    fires: [
      { 'cotenant_cpu_starved{cause="pods"}': '0x85 1x4', ...ACTING },
      { 'cotenant_cpu_starved{cause="pods"}': '0x85 1x1 0x2', 'cotenant_cpu_starved{cause="host"}': '0x87 1x2' },
    ],
    quiet: [
      { 'cotenant_cpu_starved{cause="pods"}': '0x88 1x1', ...ACTING },
      { 'cotenant_cpu_starved{cause="hold"}': ALWAYS, ...ACTING },
      { 'cotenant_cpu_starved{cause="pods"}': ALWAYS, ...OBSERVING },
    ],
  },
  CotenantContainersEvicted: {
    fires: [{ 'cotenant_evictions_total{route="local",reason="oom"}': '0x80 2x9' }],
    quiet: [{ 'cotenant_evictions_total{route="local",reason="oom"}': '0x10 2x79' }],
  },
  CotenantDegraded: {
    fires: [
      { 'cotenant_part_healthy{part="disk"}': NEVER },
      { 'cotenant_part_healthy{part="memory"}': '1x78 0x11' },
      { 'cotenant_part_healthy{part="daemon"}': NEVER, cotenant_journal_failing: NEVER, cotenant_ready: ALWAYS },
      { 'cotenant_part_healthy{part="yarn"}': NEVER, cotenant_yarn_sync_failing: NEVER },
    ],
    quiet: [
      { 'cotenant_part_healthy{part="disk"}': '1x85 0x4' },
      { 'cotenant_part_healthy{part="daemon"}': NEVER, cotenant_journal_failing: ALWAYS },
      { 'cotenant_part_healthy{part="yarn"}': NEVER, cotenant_yarn_sync_failing: ALWAYS },
    ],
  },
  CotenantResourceManagerOutOfSync: {
    fires: [{ cotenant_yarn_sync_failing: ALWAYS }, { cotenant_yarn_operator_conflict: ALWAYS }],
    quiet: [{ cotenant_yarn_sync_failing: '0x85 1x4', cotenant_yarn_operator_conflict: NEVER }],
  },
  CotenantWritesFailing: {
    fires: [{ 'cotenant_write_failures_total{setting="quota"}': '0+6x90' }, { cotenant_journal_failing: ALWAYS }],
    quiet: [{ 'cotenant_write_failures_total{setting="quota"}': '0x88 1x1', cotenant_journal_failing: NEVER }],
  },
  CotenantSensorDegraded: flag('cotenant_cpu_sensor_degraded'),
  CotenantReloadFailed: flag('cotenant_config_reload_failing'),
  CotenantTideFailing: {
    fires: [
      { [tide('status_last_successful_time')]: '0+60x60 3600x29', [tide('spec_suspend')]: NEVER },
      { [tide('created')]: NEVER },
    ],
    quiet: [
      // Every quarter of an hour.
      { [tide('status_last_successful_time')]: '0+60x60 3600x14 4500x14', [tide('created')]: NEVER },
      { [tide('status_last_successful_time')]: NEVER, [tide('spec_suspend')]: ALWAYS },
      { 'kube_cronjob_created{namespace="shop",cronjob="backup"}': NEVER },
    ],
  },
  CotenantStalled: { fires: [{ cotenant_ready: '1x85 0x4' }], quiet: [{ cotenant_ready: '1x89 0' }] },
  CotenantDown: { fires: [{ up: '1x80 0x9' }], quiet: [{ up: '1x88 0x1' }] },
  CotenantAbsent: { fires: [{ up: '1x30' }], quiet: [{ up: ALWAYS }] },
};

function groupOf(alert, series, count) {
  const labelled = (name) => (name.includes('{') ? name.replace('}', ',') : `${name}{`);
  const expr = `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`;
  return {
    interval: '1m',
    input_series: Object.entries(series).map(([name, values]) => ({
      series: `${labelled(name)}job="cotenant",instance="a"}`,
      values,
    })),
    promql_expr_test: [{ expr, eval_time: '90m', exp_samples: [{ labels: '{}', value: count }] }],
  };
}

test('promtool accepts the rules', () => assert.match(promtool(['check', 'rules', ALERTS]), /SUCCESS/));

for (const { alert, expr, labels, annotations } of RULES) {
  test(`${alert} fires, keeps quiet, and has a runbook`, (t) => {
    const { fires, quiet } = CASES[alert];
    const tests = [
      ...fires.map((series) => groupOf(alert, series, 1)),
      ...quiet.map((series) => groupOf(alert, series, 0)),
    ];
    const dir = scratch(t, {
      'cases.yaml': JSON.stringify({ rule_files: [ALERTS], evaluation_interval: '1m', tests }),
    });
    assert.match(promtool(['test', 'rules', join(dir, 'cases.yaml')]), /SUCCESS/);

    assert.ok(
      ['critical', 'warning', 'info'].includes(labels.severity) && annotations.summary && annotations.description,
    );
    assert.equal(annotations.runbook_url, `docs/runbooks.md#${alert.toLowerCase()}`);
    assert.ok(readFileSync('docs/runbooks.md', 'utf8').includes(`\n## ${alert}\n`));
    // Another test keeps that page true.
    for (const name of expr.match(/cotenant_\w+/g) ?? [])
      assert.ok(readFileSync('docs/metrics.md', 'utf8').includes(`\`${name}\``), name);
  });
}
