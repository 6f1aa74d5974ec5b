// The ledger against the kernel's counters and the ResourceManager's own accounts, and the dashboard against the ledger.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { useCluster } from '../rigs/cluster/cluster-trials.js';
import { EXPECTED_SUMS } from '../rigs/cluster/frameworks.js';
import { totalsOf, untilDashboardAgrees } from '../rigs/cluster/harvest-dashboard.js';
import { askLedger, QUEUES, submitToEach, TWO_QUEUES, usageOf, watchCounters } from '../rigs/cluster/two-queues.js';
import { whileItRuns } from '../rigs/scene.js';
import { Monitoring } from '../rigs/servers/prometheus.js';
import { until } from '../rigs/wait.js';

const TOLERANCE = 0.03;

describe('Spark in two queues', () => {
  const scene = useCluster({ properties: TWO_QUEUES });

  /** One that runs executors and no master. */
  async function chooseNode() {
    const masters = (await scene.yarn.applications()).map(({ amHostHttpAddress }) => amHostHttpAddress.split(':')[0]);
    return scene.nodes.find((node) => !masters.includes(node.host) && node.yarnCgroup.children.length > 0);
  }

  async function crash(node) {
    await node.daemon.stop('SIGKILL');
    await whileItRuns(node.cgroup, 1000);
    await node.startDaemon();
  }

  test('the ledger agrees with both, through starvation, preemption and each daemon’s crash', async (t) => {
    const { yarn, nodes, each } = scene;
    const monitoring = await new Monitoring().start({
      targets: nodes.map(({ host }) => `${host}:10190`),
      every: '30s',
    });
    t.after(() => monitoring.stop());
    await scene.startDaemons();
    const counters = watchCounters(nodes);
    const jobs = submitToEach(yarn, { atOnce: 3 });
    await Promise.all(jobs.map((job) => job.untilItsTasksRun(400_000)));
    await each(crash);
    // The RM also counts the seconds for which a container waits for its launch, which no node sees.
    for (let count = 0; count < 6; count++) await each((node) => whileItRuns(node.yarnCgroup, 5000, undefined, 250));

    const busy = await chooseNode();
    busy.takeCpu();
    await busy.until('to be empty', ({ containers }) => containers === 0, 300_000);
    const evicted = busy.daemon.events('container_evicted').map(({ container }) => container);
    await crash(busy);
    await busy.freeCpu();
    for (const { sums } of await Promise.all(jobs.map((job) => job.finish()))) assert.deepEqual(sums, EXPECTED_SUMS);
    await each((node) => node.until('to be empty', ({ containers }) => containers === 0));
    await until('the cgroups to go', () => nodes.every(({ yarnCgroup }) => yarnCgroup.children.length === 0));
    const kernel = counters.stop();
    const readTotals = () => totalsOf((by) => each((node) => askLedger(node, 'usage', '--by', by)));
    const shown = await untilDashboardAgrees(monitoring, readTotals);
    for (const line of shown) t.diagnostic(line);
    // A stop takes a last reading.
    await each((node) => node.daemon.stop());

    const ledger = await usageOf(nodes, 'application');
    const applications = await yarn.applications();
    assert.deepEqual(Object.keys(ledger).sort(), applications.map(({ id }) => id).sort());
    const misses = [];
    const compare = (what, ours, theirs) => {
      const line = `${what}: ${ours.toFixed(1)} against ${theirs.toFixed(1)}, ${(100 * (ours / theirs - 1)).toFixed(1)}%`;
      t.diagnostic(line);
      if (!(Math.abs(ours / theirs - 1) <= TOLERANCE)) misses.push(line);
    };
    for (const { id, queue, user, memorySeconds, vcoreSeconds, numNonAMContainerPreempted } of applications) {
      const row = ledger[id];
      assert.deepEqual([row.queue, row.user, row.evictions], [queue, user, numNonAMContainerPreempted]);
      compare(`${queue} allocated GiB-seconds`, row.allocatedGibSeconds, memorySeconds / 1024);
      compare(`${queue} allocated core-seconds`, row.allocatedCoreSeconds, vcoreSeconds);
      for (const [figure, value] of Object.entries(kernel[id])) compare(`${queue} ${figure}`, row[figure], value);
    }
    const total = (figure) => Object.values(ledger).reduce((sum, row) => sum + row[figure], 0);
    const lostSeconds = evicted.reduce((sum, id) => sum + counters.coreSecondsOf(id), 0);
    compare('lost core-seconds', total('lostCoreSeconds'), lostSeconds);
    t.diagnostic(`${total('evictions')} evictions`);
    assert.deepEqual(misses, []);
    assert.ok(evicted.length > 0 && total('evictions') === evicted.length, String(evicted));
    assert.deepEqual(Object.keys(await usageOf(nodes, 'queue')).sort(), QUEUES.map((name) => `root.${name}`).sort());
    const used = QUEUES.map((name) => `Core-hours used of root.${name}:`);
    for (const name of [...used, 'Evictions of root.', 'CPU lost to evictions:', 'Memory harvested:'])
      assert.ok(
        shown.some((line) => line.includes(name)),
        `the dashboard has no ${name}`,
      );

    const { id } = await askLedger(busy, 'explain', evicted[0]);
    const story = await busy.cotenant('explain', id, '--set', `stateDir=${busy.dir}/state`);
    t.diagnostic(story + (await busy.cotenant('usage', '--set', `stateDir=${busy.dir}/state`)));
    assert.match(story, /"cotenant report" draws .*\/traces\/\d+T/);
    assert.match(
      story,
      /It was starved of CPU for .* since pods took the node’s CPUs\. That was for the sake of \/kubepods/,
    );
    assert.match(story, RegExp(`${evicted[0]} was preempted by the ResourceManager, .*: it was starved of CPU here`));
  });
});
