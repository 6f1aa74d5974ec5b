// Every query of the harvest dashboard, beside what it should give by the ledger's own totals.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { addFigures } from '../../../dist/ledger/sums.js';
import { until } from '../wait.js';

const DASHBOARD = JSON.parse(readFileSync(new URL('../../../deploy/grafana/harvest.json', import.meta.url), 'utf8'));
const TOLERANCE = 0.03;
// `usage` rounds to a thousandth on each of three nodes, which is over 3% of a pod’s loss of a few milliseconds.
const ROUNDING = 0.0015;
// Longer than any run.
const HOUR_S = 3600;
// Twice what it takes for a new counter to be shown and for the rules to record it.
const PATIENCE_MS = 320_000;

export function sumOf(all) {
  const sum = {};
  for (const figures of all) addFigures(sum, figures);
  return sum;
}

/** By `panel: column or legend`. Each is one number, or a number for each value of the query's label. */
function expectedOf({ queues, namespaces, node, observed }, seconds) {
  const all = sumOf(Object.values(queues));
  const each = (rows, read) => Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, read(row) || 0]));
  const byQueue = (figure, per = 1) => each(queues, (row) => row[figure] / per);
  const byResource = (sum, per = 1) =>
    each({ cpu: 'lostCpuSeconds', memory: 'lostMemorySeconds', disk: 'lostDiskSeconds' }, (name) => sum[name] / per);
  const slowedForCpu = ({ contendedSeconds = 0, throttledSeconds = 0, starvedSeconds = 0 }) =>
    contendedSeconds + throttledSeconds + starvedSeconds;
  return {
    'CPU harvested': all.usedCoreSeconds / 3600,
    'CPU lost to evictions': all.lostCoreSeconds / all.usedCoreSeconds,
    'Memory harvested': all.usedGibSeconds / 3600,
    'Memory lost to evictions': all.lostGibSeconds / all.usedGibSeconds,
    'CPU: allocated and used: allocated': all.allocatedCoreSeconds / seconds,
    'CPU: allocated and used: used': all.usedCoreSeconds / seconds,
    'Memory: allocated and used: allocated': all.allocatedGibSeconds / seconds,
    'Memory: allocated and used: used': all.usedGibSeconds / seconds,
    'Time lost, by namespace: For CPU': each(namespaces, (row) => row.lostCpuSeconds),
    'Time lost, by namespace: For memory': each(namespaces, (row) => row.lostMemorySeconds),
    'Time lost, by namespace: For disks': each(namespaces, (row) => row.lostDiskSeconds),
    'Time lost, by resource': byResource(sumOf(Object.values(namespaces)), seconds / 3600),
    'Lost and gained, by queue: Core-hours lost': byQueue('lostCoreSeconds', 3600),
    'Lost and gained, by queue: Core-hours used': byQueue('usedCoreSeconds', 3600),
    'Lost and gained, by queue: Share lost': each(queues, (row) => row.lostCoreSeconds / row.usedCoreSeconds),
    'Lost and gained, by queue: GiB-hours lost': byQueue('lostGibSeconds', 3600),
    'Lost and gained, by queue: GiB-hours used': byQueue('usedGibSeconds', 3600),
    'Lost and gained, by queue: Evictions': byQueue('evictions'),
    'Lost and gained, by queue: Slowed for CPU': each(queues, slowedForCpu),
    'Lost and gained, by queue: Slowed for memory': byQueue('reclaimedSeconds'),
    'Lost and gained, by queue: Slowed for disks': byQueue('cappedSeconds'),
    'CPU used, by queue': byQueue('usedCoreSeconds', seconds),
    'Evictions, by queue': byQueue('evictions', seconds / 3600),
    'Nodes in observe': node.observeSeconds / node.seconds,
    'CPU that YARN would have given up': all.overLimitCoreSeconds / 3600,
    'As a share of its use there': all.overLimitCoreSeconds / observed.usedCoreSeconds,
    'Would have been evicted': all.withheldEvictions,
    'Which queues would have paid: Core-hours given up': byQueue('overLimitCoreSeconds', 3600),
    'Which queues would have paid: Evictions': byQueue('withheldEvictions'),
    'What pods lost there': byResource(observed),
    'Allocated and not used': Math.max(0, all.allocatedGibSeconds - all.usedGibSeconds) / 3600,
    'Offered again': node.overcommitGibSeconds / 3600,
    'Could be offered again': node.possibleGibSeconds / 3600,
    'Added by overcommit: offered': node.overcommitGibSeconds / seconds,
    'Added by overcommit: could be offered': node.possibleGibSeconds / seconds,
  };
}

/**
 * Each query over the last `seconds`, which are also a graph's one step. `expected` is by the value of `label`, or by
 * '' without one. `totals.observed` is what was used and lost in the mode observe.
 */
export function checksOf(totals, seconds) {
  const variables = { job: '.+', __range: `${seconds}s`, __interval: `${seconds}s`, __interval_ms: seconds * 1e3 };
  const all = expectedOf(totals, seconds);
  const checks = DASHBOARD.panels.flatMap(({ title, targets = [], transformations = [] }) => {
    const headings = transformations.find(({ id }) => id === 'organize')?.options.renameByName;
    return targets.map(({ expr, refId, legendFormat }) => {
      const name = targets.length > 1 ? `${title}: ${headings?.[`Value #${refId}`] ?? legendFormat}` : title;
      const label = headings ? Object.keys(headings)[0] : /\{\{(\w+)\}\}/.exec(legendFormat)?.[1];
      const query = expr.replace(/\$(\w+)/g, (_, variable) => variables[variable]);
      return { name, query, label, expected: label ? all[name] : { '': all[name] || 0 } };
    });
  });
  assert.deepEqual(
    checks.map(({ name }) => name),
    Object.keys(all),
  );
  return checks;
}

/** `ask(by)` gives `cotenant usage --json` of each node. `isObserving` is for a run that was all in that mode. */
export async function totalsOf(ask, { isObserving = false } = {}) {
  const [byQueue, byNamespace] = [await ask('queue'), await ask('namespace')];
  const byName = (replies) => {
    const sums = {};
    for (const { by, rows } of replies)
      for (const { [by]: name, ...figures } of rows)
        sums[name ?? '(unknown)'] = sumOf([sums[name ?? '(unknown)'], figures]);
    return sums;
  };
  return {
    queues: byName(byQueue),
    namespaces: byName(byNamespace),
    node: sumOf(byQueue.map(({ node }) => node)),
    observed: sumOf(isObserving ? [...byQueue, ...byNamespace].map(({ total }) => total) : []),
  };
}

const roundedUp = (part) =>
  typeof part === 'number'
    ? part + ROUNDING
    : Object.fromEntries(Object.entries(part).map(([key, inner]) => [key, roundedUp(inner)]));

async function compare(monitoring, totals) {
  const figures = [];
  const highest = checksOf(roundedUp(totals), HOUR_S);
  for (const [at, { name, query, label, expected }] of checksOf(totals, HOUR_S).entries()) {
    const { result } = await monitoring.ask('query', { query });
    const shown = Object.fromEntries(result.map(({ metric, value }) => [metric[label] ?? '', Number(value[1])]));
    for (const row of Object.keys({ ...expected, ...shown })) {
      const [ours, theirs] = [shown[row] ?? 0, expected[row] ?? 0];
      const rounding = Math.abs((highest[at].expected[row] ?? 0) - theirs);
      const line = `${name}${row && ` of ${row}`}: ${ours.toPrecision(4)} against ${theirs.toPrecision(4)}`;
      if (ours !== 0 || theirs !== 0)
        figures.push({ line, agrees: Math.abs(ours - theirs) <= Math.max(TOLERANCE * theirs, rounding) });
    }
  }
  return figures;
}

/**
 * For when the nodes have become idle, and their daemons still run. It waits until the rules have caught up, and gives
 * a line for each figure that is not zero.
 */
export function untilDashboardAgrees(monitoring, readTotals) {
  const probe = async () => {
    const figures = await compare(monitoring, await readTotals());
    const misses = figures.filter(({ agrees }) => !agrees);
    if (misses.length > 0) throw new Error(misses.map(({ line }) => line).join('\n'));
    return figures.map(({ line }) => line);
  };
  return until('the dashboard to agree with usage', probe, PATIENCE_MS, 10_000);
}
