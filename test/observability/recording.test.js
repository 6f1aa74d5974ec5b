// The daemon's own counters, scraped every 30 s of a simulated time, through the recording rules and the dashboard.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { namespaceOf } from '../../dist/ledger/model.js';
import { Harvest } from '../../dist/telemetry/harvest/harvest.js';
import { checksOf, sumOf } from '../rigs/cluster/harvest-dashboard.js';
import { promtool, RECORDING } from '../rigs/servers/prometheus.js';
import { scratch } from '../unit/scratch.js';

const [READING_S, SCRAPE_S, WORK_S, END_S] = [10, 30, 1500, 1800];
// promtool compares exactly, so both sides are rounded to this many parts.
const PARTS = 1e5;

/** No two are the same, so a query that reads the wrong one shows. */
const WORK = {
  allocatedCoreSeconds: 41,
  usedCoreSeconds: 23,
  allocatedGibSeconds: 83,
  usedGibSeconds: 31,
  contendedSeconds: 1.1,
  throttledSeconds: 1.3,
  starvedSeconds: 1.7,
  cappedSeconds: 1.9,
  reclaimedSeconds: 0.7,
};
const EVICTION = { evictions: 1, lostCoreSeconds: 211, lostGibSeconds: 307 };
const LOSS = { lostCpuSeconds: 0.3, lostMemorySeconds: 0.5, lostDiskSeconds: 0.2 };

const within = (atS, fromS, toS) => atS >= fromS && atS < toS;
const steady = () => ({ queues: { etl: WORK } });

/**
 * Each node is a function from the time to what a reading holds. `isDown` is for a daemon that does not run, and
 * `isAfresh` for its next run finding nothing kept.
 */
const CASES = {
  'several nodes, of which one observes and one overcommits': [
    (atS) => ({ queues: { etl: WORK, adhoc: atS === 600 ? EVICTION : {} }, node: { overcommitGibSeconds: 29 } }),
    (atS) => ({ queues: { etl: atS === 310 ? EVICTION : WORK }, pods: { 'shop/web': LOSS, '/kubepods/pod1': LOSS } }),
    (atS) => ({
      queues: { adhoc: { ...WORK, overLimitCoreSeconds: 5, withheldEvictions: atS % 500 === 0 ? 1 : 0 } },
      pods: { 'shop/cart': LOSS, 'ml/train': LOSS },
      node: { observeSeconds: READING_S, possibleGibSeconds: 37 },
    }),
  ],
  'a series whose first figure is an eviction, at each moment of the minute': [0, 10, 20, 30, 40, 50].map(
    (lateS) => (atS) =>
      atS === 600 + lateS ? { queues: { etl: { ...WORK, ...EVICTION } }, pods: { 'ml/a': LOSS } } : {},
  ),
  'a series that is forgotten, and comes back': [(atS) => (atS % 660 === 100 ? { queues: { etl: EVICTION } } : {})],
  'a restart just after an eviction, and one before any figure was shown': [
    (atS) => ({ queues: { etl: atS === 610 ? EVICTION : WORK }, isDown: within(atS, 620, 760) }),
    (atS) => ({ queues: { etl: atS === 40 ? EVICTION : WORK }, isDown: within(atS, 50, 70) }),
  ],
  'a reboot after a scrape, and an eviction at once': [610, 640].map((downS) => (atS) => ({
    queues: { etl: atS === downS - 10 || atS === downS + 10 ? EVICTION : WORK },
    isDown: atS === downS,
    isAfresh: true,
  })),
  'scrapes that fail for four minutes': [(atS) => ({ ...steady(), isUnreachable: within(atS, 600, 840) })],
};

function readingOf({ queues = {}, pods = {}, node }) {
  return {
    node: { seconds: READING_S, ...node },
    applications: new Map(Object.entries(queues)),
    owners: new Map(Object.keys(queues).map((queue) => [queue, { queue }])),
    pods: new Map(Object.entries(pods)),
  };
}

/** Adds what the node does to `totals`, and returns its scrapes. */
function run(node, totals) {
  const scrapes = [];
  let harvest;
  let kept;
  for (let atS = 0; atS <= END_S; atS += READING_S) {
    const [now, atMs] = [node(atS), atS * 1e3];
    if (now.isDown) harvest = undefined;
    else if (!harvest) {
      harvest = new Harvest(atMs);
      if (!now.isAfresh) harvest.resume(kept && JSON.parse(kept), atMs);
      harvest.configure({ queues: 20, namespaces: 20, hasResourceManager: true });
    }
    if (harvest && atS < WORK_S) {
      const reading = readingOf(now);
      harvest.add(reading, atMs);
      kept = JSON.stringify(harvest.keep());
      addTo(totals, reading);
    }
    if (atS % SCRAPE_S === 0) scrapes.push(harvest && !now.isUnreachable ? harvest.render(atMs) : '');
  }
  return scrapes;
}

function addTo(totals, { node, applications, pods }) {
  const add = (sums, name, figures) => Object.assign(sums, { [name]: sumOf([sums[name], figures]) });
  for (const [queue, figures] of applications) add(totals.queues, queue, figures);
  for (const [pod, figures] of pods) add(totals.namespaces, namespaceOf(pod) || '(unknown)', figures);
  add(totals, 'node', node);
  if (node.observeSeconds) add(totals, 'observed', sumOf([...applications.values(), ...pods.values()]));
}

/** Prometheus marks a series as stale when a scrape lacks it. */
function seriesIn(scrapes, instance) {
  const parsed = scrapes.map((text) => new Map([...text.matchAll(/^(\w.*)\} (\S+)$/gm)].map(([, ...pair]) => pair)));
  return [...new Set(parsed.flatMap((one) => [...one.keys()]))].map((name) => ({
    series: `${name},job="cotenant",instance="${instance}"}`,
    values: parsed.map((one, at) => one.get(name) ?? (parsed[at - 1]?.has(name) ? 'stale' : '_')).join(' '),
  }));
}

function assertDashboard(t, series, totals) {
  const promql_expr_test = checksOf(totals, END_S).map(({ query, label, expected }) => ({
    expr: `round(${PARTS} * (${query})) != 0`,
    eval_time: `${END_S}s`,
    exp_samples: Object.entries(expected)
      .map(([row, value]) => ({ labels: label ? `{${label}="${row}"}` : '{}', value: Math.round(PARTS * value) }))
      .filter(({ value }) => value !== 0),
  }));
  const tests = [{ interval: `${SCRAPE_S}s`, input_series: series, promql_expr_test }];
  const cases = JSON.stringify({ rule_files: [RECORDING], evaluation_interval: '1m', tests });
  assert.match(promtool(['test', 'rules', join(scratch(t, { cases }), 'cases')]), /SUCCESS/);
}

const newTotals = () => ({ queues: {}, namespaces: {}, node: {}, observed: {} });

test('promtool accepts the rules', () => assert.match(promtool(['check', 'rules', RECORDING]), /SUCCESS/));

test('promtool accepts the counters, whatever a queue is called', () => {
  const harvest = new Harvest();
  harvest.configure({ queues: 20, namespaces: 20, hasResourceManager: true });
  const names = ['a"} 1\nup{b="', 'c\\', '(other)', '\ud800', '\ud801', '队列'];
  harvest.add(readingOf({ queues: Object.fromEntries(names.map((name) => [name, WORK])) }));
  assert.equal(promtool(['check', 'metrics'], harvest.render()), '');
});

for (const [name, nodes] of Object.entries(CASES)) {
  test(`the dashboard is exact with ${name}`, (t) => {
    const totals = newTotals();
    const series = nodes.flatMap((node, at) => seriesIn(run(node, totals), `node-${at}`));
    assertDashboard(t, series, totals);
  });
}

test('what a node counted before it was first scraped is left out', (t) => {
  const late = (atS) => ({ ...steady(), isUnreachable: atS < WORK_S });
  assertDashboard(t, seriesIn(run(late, newTotals()), 'node'), newTotals());
});
