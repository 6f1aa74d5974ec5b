import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BusiestPods } from '../../../dist/ledger/meter/busiest-pods.js';
import { ContainerMeter } from '../../../dist/ledger/meter/containers.js';
import { NodeMeter } from '../../../dist/ledger/meter/node.js';
import { containerOf, ETL, START_MS } from './entries.js';

const GIB = 2 ** 30;
const YARN = '/hadoop-yarn';
const ALLOCATION = { memoryMb: 4096, vcores: 2 };

/** Cgroups whose counters follow a clock in seconds, and a meter over them that can crash. */
class Node {
  seconds = 1000;
  cgroups = new Map([[YARN, { usageUs: 0 }]]);
  running = new Map();
  sums = {};
  open = (path) => ({
    usageUs: () => this.cgroups.get(path)?.usageUs,
    unreclaimableBytes: () => this.cgroups.get(path)?.bytes,
    stallUs: () => this.cgroups.get(path)?.stallUs,
    close() {},
  });

  get atMs() {
    return this.seconds * 1e3;
  }

  boot(epochMs = START_MS + this.atMs) {
    this.meter = new ContainerMeter(this.open, this.cursors, { epochMs, atMs: this.atMs });
    this.list();
    return this;
  }

  list() {
    const counted = { countedAtMs: this.atMs, unchargedBytes: 0 };
    this.meter?.list(
      [...this.running.values()].map((one) => ({ ...one, ...counted })),
      this.atMs,
    );
  }

  start(number, cores, more = {}) {
    const id = containerOf(ETL, number);
    const path = `${YARN}/${id}`;
    const cgroup = { usageUs: 0, bytes: GIB, cores };
    this.cgroups.set(path, cgroup);
    this.running.set(number, {
      id,
      path,
      startedAtMs: this.atMs,
      unreclaimableBytes: GIB,
      allocation: ALLOCATION,
      ...more,
    });
    this.list();
    return cgroup;
  }

  end(number) {
    this.cgroups.delete(this.running.get(number).path);
    this.running.delete(number);
    this.list();
  }

  run(seconds) {
    this.seconds += seconds;
    for (const cgroup of this.cgroups.values())
      for (const counter of [cgroup, this.cgroups.get(YARN)]) counter.usageUs += (cgroup.cores ?? 0) * seconds * 1e6;
    return this;
  }

  read(stretches = []) {
    const metered = this.meter.read(YARN, this.atMs, stretches);
    for (const [, figures] of metered)
      for (const [name, value] of Object.entries(figures)) this.sums[name] = (this.sums[name] ?? 0) + value;
    this.cursors = JSON.parse(JSON.stringify(this.meter.settle(START_MS + this.atMs)));
    return metered;
  }
}

/** In seconds from a node's start. */
const stretch = (kind, from, to) => ({ kind, fromMs: (1000 + from) * 1e3, toMs: (1000 + to) * 1e3 });

const after = (seconds, coreSeconds) => ({
  usedCoreSeconds: coreSeconds,
  usedGibSeconds: seconds,
  allocatedCoreSeconds: 2 * seconds,
  allocatedGibSeconds: 4 * seconds,
});

test('containers that come and go between two readings are counted whole, by YARN’s own counter', () => {
  const node = new Node().boot();
  node.read();
  node.start(2, 1.5);
  node.run(4).start(3, 1.5);
  node.run(2).end(2);
  node.run(3).end(3);
  node.run(1).read();
  assert.deepEqual(node.sums, after(11, 16.5));
});

test('short containers that are alike in size but not in use each get their own CPU time', () => {
  const node = new Node().boot();
  node.read();
  const cores = [5, 1, 0.05];
  for (const [index, each] of cores.entries()) node.start(2 + index, each);
  const listed = [...node.running.values()].map((one) => ({ ...one, countedAtMs: node.atMs, unchargedBytes: 0 }));
  for (let seconds = 2; seconds <= 50; seconds += 2) node.meter.list(listed, node.run(2).atMs);
  for (const number of [2, 3, 4]) node.cgroups.delete(node.running.get(number).path);
  node.meter.list([], node.atMs);
  const used = node
    .run(10)
    .read()
    .map(([, { usedCoreSeconds }]) => usedCoreSeconds.toFixed(3));
  assert.deepEqual(used, ['250.000', '50.000', '2.500']);
});

test('what else runs in YARN’s cgroup is not put down to a container that lives, nor without bound to one that ended', () => {
  const node = new Node().boot();
  node.cgroups.set('other', { usageUs: 0, cores: 100 });
  node.start(2, 1);
  node.read();
  node.run(10).read();
  assert.equal(node.sums.usedCoreSeconds, 10);
  node.run(1).end(2);
  node.read();
  assert.equal(node.sums.usedCoreSeconds, 14);
});

test('a container whose cgroup goes just before a reading keeps its last CPU time', () => {
  const node = new Node().boot();
  node.start(2, 1);
  node.read();
  node.run(10).cgroups.delete(node.running.get(2).path);
  node.read();
  node.end(2);
  node.read();
  assert.deepEqual(node.sums, after(10, 10));
});

test('a short container’s growth is seen between two readings', () => {
  const node = new Node().boot();
  const cgroup = node.start(2, 1);
  const listed = [{ ...node.running.get(2), countedAtMs: node.atMs, unchargedBytes: 0 }];
  for (let seconds = 2; seconds <= 40; seconds += 2) {
    cgroup.bytes = Math.min(21, 1 + seconds) * GIB;
    node.meter.list(listed, node.run(2).atMs);
  }
  node.end(2);
  node.read();
  assert.ok(Math.abs(node.sums.usedGibSeconds / (11 * 20 + 21 * 20) - 1) < 0.03, String(node.sums.usedGibSeconds));
});

test('a first start counts a running container from then on', () => {
  const node = new Node();
  node.start(2, 1);
  node.run(500).boot().run(10).read();
  assert.deepEqual(node.sums, after(10, 10));
});

test('after a crash, the counters fill the gap, for those that began and ended in it too', () => {
  const node = new Node().boot();
  node.start(2, 1);
  node.start(3, 1);
  node.read();
  node.run(10).read();
  node.meter = undefined;
  node.run(20).end(3);
  node.start(4, 0.5);
  node.run(20).boot().read();
  // The one that began is taken to have grown evenly from nothing.
  assert.deepEqual(node.sums, { ...after(50 + 30 + 20, 50 + 30 + 10), usedGibSeconds: 50 + 30 + 10 });
});

test('a long gap, or one with a reboot in it, is left out', () => {
  for (const [gap, epochMs] of [[301], [10, START_MS + 1e9]]) {
    const node = new Node().boot();
    node.start(2, 1);
    node.run(10).read();
    node.run(gap).boot(epochMs).run(10).read();
    assert.deepEqual(node.sums, after(20, 20));
  }
});

test('a container that is given back and adopted again is not counted twice', () => {
  const node = new Node().boot();
  node.start(2, 1);
  const { startedAtMs } = node.running.get(2);
  node.run(100).read();
  node.end(2);
  node.read();
  node.start(2, 1, { startedAtMs });
  node.run(10).read();
  assert.deepEqual(node.sums, after(110, 110));
  assert.equal(node.meter.takeWork(containerOf(ETL, 2)).coreSeconds, 110);
});

test('an allocation that is listed late counts from the container’s start', () => {
  const node = new Node().boot();
  node.start(2, 1, { allocation: undefined });
  node.run(10).read();
  assert.equal(node.sums.allocatedGibSeconds, undefined);
  node.running.get(2).allocation = ALLOCATION;
  node.list();
  node.run(10).read();
  assert.deepEqual(node.sums, after(20, 20));
});

test('a container without a cgroup is counted by its processes, and by its cgroup once it has one', () => {
  const node = new Node().boot();
  const cgroup = node.start(2, 0);
  const { id, path } = node.running.get(2);
  node.cgroups.delete(path);
  node.run(10).meter.observe({ containers: [{ id, use: { cores: 0.5, unreclaimableBytes: GIB } }] }, node.atMs);
  node.read();
  node.meter.observe(undefined, node.atMs);
  node.cgroups.set(path, Object.assign(cgroup, { cores: 2 }));
  node.run(10).read();
  assert.deepEqual(node.sums, after(20, 25));
});

test('without cgroups, a restart finds its containers again, and fills the gap at their last rate', () => {
  const node = new Node().boot();
  node.start(2, 0);
  const container = node.running.get(2);
  node.cgroups.delete(container.path);
  const observe = (cores) =>
    node.meter.observe({ containers: [{ id: container.id, use: { cores, unreclaimableBytes: GIB } }] }, node.atMs);
  node.run(10);
  observe(2);
  node.read();
  node.running.clear();
  node.run(100).boot().run(2).running.set(2, container);
  node.list();
  observe(0);
  node.read();
  assert.deepEqual(node.sums, after(112, 224));
});

test('a container is slowed for no longer than it waited, and without PSI only if it ran', () => {
  const node = new Node().boot();
  Object.assign(node.start(2, 0.1), { stallUs: 9e6 });
  Object.assign(node.start(3, 0.1), { stallUs: 3e6 });
  node.start(4, 0.1);
  node.start(5, 0);
  const slowed = node
    .run(10)
    .read([stretch('starved', 0, 2), stretch('throttled', 2, 4), stretch('throttled', 7, 10)])
    .map(([{ slowedSeconds }]) => slowedSeconds);
  assert.deepEqual(slowed, [
    { starved: 2, throttled: 5 },
    { starved: 2, throttled: 1 },
    { starved: 2, throttled: 5 },
    {},
  ]);
});

test('a container is slowed only by what stood while it ran', () => {
  const node = new Node().boot();
  node.start(2, 1);
  node.run(28).end(2);
  node.run(2).start(3, 0.01);
  const metered = node.run(30).read([stretch('starved', 30, 60)]);
  assert.deepEqual(
    metered.map(([{ slowedSeconds }]) => slowedSeconds),
    [{}, { starved: 30 }],
  );
});

test('an eviction loses the work from before the first start too', () => {
  const node = new Node();
  node.start(2, 4);
  node.run(36_000).boot().run(60).read();
  assert.deepEqual(node.meter.takeWork(containerOf(ETL, 2)), { coreSeconds: 4 * 36_060, gibSeconds: 36_060 });
});

test('an eviction loses all of a container’s work, from before a crash too, and only once', () => {
  const node = new Node().boot();
  node.start(2, 2);
  node.run(10).read();
  node.boot().run(5).read();
  const id = containerOf(ETL, 2);
  const work = [node.meter.takeWork(id), node.meter.takeWork(id)];
  assert.deepEqual(work, [
    { coreSeconds: 30, gibSeconds: 15 },
    { coreSeconds: 0, gibSeconds: 0 },
  ]);
  assert.deepEqual([node.meter.withhold(id), node.meter.withhold(id)], [true, false]);
});

const control = (cpu, more) => ({
  cpu: {
    starvation: null,
    limitCores: null,
    target: { name: 'capacity' },
    nodeCores: 8,
    usage: {},
    verdicts: [],
    overLimitSeconds: 0,
    ...cpu,
  },
  memory: null,
  disk: { devices: [] },
  ...more,
});

test('each report stands until the next, and a limit that YARN does not reach slows nobody', () => {
  const meter = new NodeMeter();
  const verdicts = [{ pod: '/pod1', podName: 'shop/web-0' }];
  const devices = [9e6, 4e6].map((cap, at) => ({ device: `sd${at}`, capBytesPerSecond: cap, verdicts, causes: [] }));
  const reports = [
    control({ limitCores: 2, target: { name: 'pressure' }, verdicts }),
    control({ limitCores: 1, target: { name: 'pressure' }, verdicts }, { disk: { devices } }),
    control({ limitCores: 4, target: { name: 'hold' }, usage: { yarnCores: 1 } }),
    control({ usage: { yarnCores: 3, podsCores: 5 } }),
    control({ usage: { yarnCores: 8, podsCores: 0 } }),
  ];
  for (const [index, one] of reports.entries()) meter.report(one, 'enforce', 1000 * index);
  meter.report(reports[0], 'observe', 5000);
  const { slowdowns, stretches } = meter.take(8000);
  assert.deepEqual(
    stretches.map((one) => Object.values(one).join(' ')),
    ['throttled 0 2000', 'capped 1000 2000', 'contended 3000 4000'],
  );
  const all = slowdowns.map(({ kind, cause, isPlanned, seconds, least, pods }) =>
    [kind, cause, isPlanned, seconds, least, ...pods].join(' '),
  );
  assert.deepEqual(all, [
    'throttled pressure false 2 1 shop/web-0',
    'capped sd1 false 1 4000000 shop/web-0',
    'contended pods false 1 3',
    'throttled pressure true 3 2 shop/web-0',
  ]);
});

test('a shortage is put down to the pod that grew, and not to the largest', () => {
  const node = new Node();
  const pods = {
    cgroups: ['/large', '/growing'].map((path) => ({ path })),
    index: { byCgroup: new Map([['/growing', { namespace: 'ml', name: 'train' }]]) },
  };
  node.cgroups
    .set('/large', { usageUs: 0, bytes: 100 * GIB, cores: 4 })
    .set('/growing', { usageUs: 1e9, bytes: GIB, cores: 0.1 });
  const busiest = new BusiestPods(node.open);
  const name = (kind, cause) => {
    const slowdown = { kind, cause, pods: [] };
    busiest.name([slowdown], pods, node.run(10).atMs);
    return slowdown.pods;
  };
  assert.deepEqual([name('throttled', 'hold'), name('starved', 'pods')], [[], ['/large']]);
  node.cgroups.get('/growing').bytes += 5 * GIB;
  assert.deepEqual([name('reclaimed', 'headroom'), name('reclaimed', 'oom')], [['ml/train'], ['ml/train']]);

  // With no earlier figures, a pod's whole life would count as its rise.
  const first = [
    { kind: 'starved', cause: 'pods', pods: [] },
    { kind: 'reclaimed', cause: 'headroom', pods: [] },
  ];
  new BusiestPods(node.open).name(first, pods, node.run(10).atMs);
  assert.deepEqual([first[0].pods, first[1].pods], [[], []]);
});
