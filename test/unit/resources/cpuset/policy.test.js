import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { readCores } from '../../../../dist/kernel/cpu-layout.js';
import { sorted } from '../../../../dist/model/id-list.js';
import {
  cpusetCeilings,
  cpusOf,
  freeCores,
  takenCpusOf,
  throttleCores,
} from '../../../../dist/resources/cpuset/policy/cores.js';
import { bytesOf, marginOf, NO_BINDINGS, planBindings } from '../../../../dist/resources/cpuset/policy/numa.js';
import { check } from '../../properties.js';

const GIB = 2 ** 30;
const range = (length) => Array.from({ length }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Numbered as Linux does: first one thread of every core, then the next. */
function machineOf(nodes, coresEach, threads) {
  const count = nodes * coresEach;
  return range(count).map((core) => ({
    node: Math.floor(core / coresEach),
    cpus: range(threads).map((thread) => core + thread * count),
  }));
}
const machines = fc
  .tuple(fc.integer({ min: 1, max: 16 }), fc.integer({ min: 1, max: 24 }), fc.constantFrom(1, 2, 4))
  .map((shape) => machineOf(...shape));

test('YARN shares no core with a pinned pod while there is another, and always has a CPU', () => {
  check(
    fc.property(machines, fc.array(fc.nat(), { maxLength: 40 }), (cores, picks) => {
      const all = cpusOf(cores);
      const pinned = sorted(picks.map((pick) => all[pick % all.length]));
      const untouched = cores.filter(({ cpus }) => !cpus.some((cpu) => pinned.includes(cpu)));
      const siblings = all.filter((cpu) => !pinned.includes(cpu));
      const expected = [cpusOf(untouched), siblings, all].find(({ length }) => length > 0);
      assert.deepEqual(cpusOf(freeCores(cores, all, pinned)), expected);
    }),
  );
  const free = freeCores(machineOf(1, 4, 2), [0, 1, 2, 4, 5], [5]);
  assert.deepEqual(cpusOf(free), [0, 2, 4]);
  assert.deepEqual(cpusetCeilings(free, 5, 0)[0].size, { amount: 3 });
});

test('the throttle gives whole cores from every node, keeps the buffer, and wastes less than a core', () => {
  const squeezes = fc.tuple(machines, fc.integer({ min: 0, max: 100 }), fc.nat(4));
  check(
    fc.property(squeezes, ([cores, percent, bufferCores]) => {
      const [total, threads] = [cpusOf(cores).length, cores[0].cpus.length];
      const limitState = {
        podsCpus: Math.round((total * percent) / 100),
        limitCpus: null,
        floorCpus: total / 20,
        bufferCores,
      };
      const { cpus } = throttleCores(undefined, cores, limitState, 0);
      const given = cores.filter((core) => cpus.includes(core.cpus[0]));
      assert.deepEqual(cpusOf(given), cpus);
      const roomCores = Math.floor((total - limitState.podsCpus) / threads) - bufferCores;
      assert.equal(given.length, Math.max(roomCores, Math.ceil(limitState.floorCpus / threads)));
      const perNode = range(cores.at(-1).node + 1).map((id) => given.filter(({ node }) => node === id).length);
      assert.ok(Math.max(...perNode) - Math.min(...perNode) <= 1);
    }),
  );
});

test('the throttle follows a limit down at once, and does not widen for a moment’s room', () => {
  const cores = machineOf(2, 8, 2);
  let width;
  const at = (atMs, podsCpus, limitCpus = null) => {
    ({ width } = throttleCores(width, cores, { podsCpus, limitCpus, floorCpus: 1, bufferCores: 1 }, atMs));
    return width.count;
  };
  assert.deepEqual(
    [at(0, 0), at(10, 0, 5), at(20, 0), at(900, 24), at(1500, 0), at(2400, 0), at(2600, 0)],
    [15, 3, 3, 3, 3, 3, 15],
  );
});

const nodeOf = (id, more) => ({
  id,
  cpuCount: 16,
  totalBytes: 128 * GIB,
  roomBytes: 120 * GIB,
  trainingBytes: 0,
  ...more,
});
const containersOf = (sizes) =>
  sizes.map(([gibibytes, vcores], at) => ({
    id: `c${at}`,
    size: { bytes: gibibytes * GIB, vcores },
    residentBytes: new Map(),
  }));
const on = ({ bound }, containers, { id }) => containers.filter((one) => bound.get(one.id) === id);
const sizes = (most) =>
  fc.array(fc.tuple(fc.integer({ min: 1, max: most }), fc.integer({ min: 1, max: 8 })), {
    maxLength: 150,
    size: 'max',
  });

test('on any topology, what is bound fits even at its full size, and what is not bound fits nowhere', () => {
  const shape = fc.record({
    cpuCount: fc.nat(32),
    free: fc.nat(100),
    gibibytes: fc.integer({ min: 2, max: 512 }),
    training: fc.nat(3),
  });
  check(
    fc.property(fc.array(shape, { minLength: 2, maxLength: 16 }), sizes(200), (shapes, wanted) => {
      const nodes = shapes.map(({ cpuCount, free, gibibytes, training }, at) =>
        nodeOf(2 * at, {
          cpuCount,
          totalBytes: gibibytes * GIB,
          roomBytes: (gibibytes * GIB * free) / 100,
          trainingBytes: training * GIB,
        }),
      );
      const containers = containersOf(wanted);
      const plan = planBindings(NO_BINDINGS, nodes, containers, 0);
      const spareOf = (node) => node.roomBytes - 2 * marginOf(node) - sum(on(plan, containers, node).map(bytesOf));
      for (const one of containers) {
        const node = nodes.find(({ id }) => id === plan.bound.get(one.id));
        // An exact fit may be rounded either way, by less than a byte.
        if (node) assert.ok(spareOf(node) > -1 && one.size.vcores <= node.cpuCount);
        else assert.ok(nodes.every((other) => spareOf(other) < one.size.bytes + 1 || other.cpuCount < one.size.vcores));
      }
      assert.deepEqual(planBindings(plan, nodes, containers, 1).bound, plan.bound);
    }),
  );
});

test('equal nodes differ by at most one container, whether those come together or one by one', () => {
  check(
    fc.property(fc.integer({ min: 2, max: 16 }), sizes(8), fc.boolean(), (count, wanted, isOneByOne) => {
      const nodes = range(count).map((id) => nodeOf(id, { totalBytes: 1024 * GIB, roomBytes: 1024 * GIB }));
      const containers = containersOf(wanted);
      const steps = isOneByOne ? range(containers.length + 1) : [containers.length];
      const plan = steps.reduce(
        (before, length) => planBindings(before, nodes, containers.slice(0, length), 0),
        NO_BINDINGS,
      );
      const loadOf = ({ size }) => size.vcores / 16 + size.bytes / (1024 * GIB);
      const loads = nodes.map((node) => sum(on(plan, containers, node).map(loadOf)));
      assert.equal(plan.bound.size, containers.length);
      assert.ok(Math.max(...loads) - Math.min(...loads) <= Math.max(0, ...containers.map(loadOf)) + 1e-9);
    }),
  );
});

test('a node with training pods is used last, and a container stays with its pages', () => {
  const nodes = [nodeOf(0, { trainingBytes: 20 * GIB }), nodeOf(1), nodeOf(2)];
  const containers = containersOf(range(16).map(() => [8, 2]));
  const counts = (plan) => nodes.map((node) => on(plan, containers, node).length);
  assert.deepEqual(counts(planBindings(NO_BINDINGS, nodes, containers, 0)), [0, 8, 8]);
  const many = containersOf(range(24).map(() => [2, 2]));
  const crowded = planBindings(NO_BINDINGS, [nodeOf(0, { trainingBytes: 2 ** 20 }), nodeOf(1), nodeOf(2)], many, 0);
  assert.deepEqual(
    nodes.map((node) => on(crowded, many, node).length),
    [8, 8, 8],
  );
  const grown = { ...containers[0], residentBytes: new Map([[2, 6 * GIB]]) };
  assert.deepEqual(counts(planBindings(NO_BINDINGS, nodes, [grown], 0)), [0, 0, 1]);
});

test('a node that runs short, or loses its CPUs, lets its containers go, and they rest before the next binding', () => {
  const containers = containersOf([[8, 1]]);
  const first = planBindings(NO_BINDINGS, [nodeOf(0), nodeOf(1, { roomBytes: 0 })], containers, 0);
  for (const trouble of [{ roomBytes: GIB }, { cpuCount: 0 }]) {
    const nodes = [nodeOf(0, trouble), nodeOf(1)];
    let plan = first;
    const nodeAt = (atMs) => {
      plan = planBindings(plan, nodes, containers, atMs);
      return plan.bound.get('c0');
    };
    assert.deepEqual([1000, 30_000, 62_000].map(nodeAt), [undefined, undefined, 1]);
  }
});

test('a node whose CPUs pods have pinned keeps only the containers that it can still carry', () => {
  const containers = containersOf(range(8).map(() => [2, 2]));
  const first = planBindings(NO_BINDINGS, [nodeOf(0), nodeOf(1)], containers, 0);
  const nodes = [nodeOf(0, { cpuCount: 4 }), nodeOf(1)];
  const second = planBindings(first, nodes, containers, 1);
  assert.deepEqual(
    nodes.map((node) => on(second, containers, node).length),
    [2, 4],
  );
  assert.equal(on(planBindings(second, nodes, containers, 62_000), containers, nodes[1]).length, 6);
});

test('the offer loses the pinned cores and what other pods use, together', () => {
  const cores = machineOf(2, 16, 2);
  const free = freeCores(cores, cpusOf(cores), range(16));
  assert.equal(takenCpusOf(cpusetCeilings(free, 64, 0), 64, 24.4), 56);
  assert.equal(takenCpusOf(cpusetCeilings(cores, 64, 0), 64, 24.4), null);
});

test('cores and their nodes are read from the kernel’s lists, without threads that are offline', (t) => {
  const system = mkdtempSync(join(tmpdir(), 'system-'));
  t.after(() => rmSync(system, { recursive: true }));
  const siblings = range(8).map((cpu) => [
    `cpu/cpu${cpu}/topology/thread_siblings_list`,
    `${cpu % 4},${(cpu % 4) + 4}`,
  ]);
  const nodes = { 'node/online': '0,2', 'node/node0/cpulist': '0-1,4-5', 'node/node2/cpulist': '2-3,6-7' };
  for (const [file, text] of [['cpu/online', '0-2,4-7'], ...siblings, ...Object.entries(nodes)]) {
    mkdirSync(dirname(join(system, file)), { recursive: true });
    writeFileSync(join(system, file), `${text}\n`);
  }
  const cores = readCores(system);
  assert.deepEqual(
    cores.map(({ cpus, node }) => `${cpus} on ${node}`),
    ['0,4 on 0', '1,5 on 0', '2,6 on 2', '7 on 2'],
  );
  assert.deepEqual(cpusOf(freeCores(cores, cpusOf(cores), [1, 6])), [0, 4, 7]);
});
