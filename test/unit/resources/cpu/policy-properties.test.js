// What the policies promise after any history, on the models of a node that the other tests use.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { NO_OFFER, RISE_AFTER_MS, updateOffer } from '../../../../dist/model/offer.js';
import { unmarked } from '../../../../dist/yarn/capacity/policy/size-marks.js';
import { DEFAULTS, simulate } from '../../../rigs/models/simulation.js';
import { assertFinite, check } from '../../properties.js';
import { CALM, FAR, YarnNode } from '../../yarn/capacity/model-capacity.js';
import { modelDisk, SETTINGS } from '../disk/model-disk.js';
import { MIB, Node } from '../memory/model-node.js';

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const fraction = fc.oneof(between(0, 100), between(0, 100), fc.constantFrom(0, 100)).map((percent) => percent / 100);
const historyOf = (phase) => fc.array(fc.record(phase), { minLength: 1, maxLength: 6 });
const sum = (values) => values.reduce((total, value) => total + value, 0);
const isNear = (a, b, slack) => a === b || Math.abs(a - b) < slack;
const changesIn = (values, slack = 0) => values.filter((value, at) => at > 0 && !isNear(value, values[at - 1], slack));

function assertSettled(values, slack = 0) {
  const changes = changesIn(values, slack);
  assert.ok(changes.length <= 1, `it went from ${values[0]} to ${changes.slice(0, 8).join(', ')}`);
}

const cpuScenes = fc.record({
  nodeCores: fc.constantFrom(1, 2, 4, 16, 96),
  floor: between(1, 100).map((percent) => percent / 100),
  prevent: fc.boolean(),
  usesPsi: fc.boolean(),
  collisions: fraction,
  stepMs: fc.constantFrom(20, 50, 100),
  history: historyOf({ forMs: between(20, 4000), loads: fc.tuple(fraction, fraction, fraction) }),
});

/** The steps of the history, and those of `forMs` more in which the pods want `loads` of the node. */
function runCpu({ nodeCores, floor, prevent, usesPsi, collisions, stepMs, history }, loads, forMs) {
  const timeline = history.flatMap((phase) => Array(Math.ceil(phase.forMs / stepMs)).fill(phase.loads));
  const steps = simulate({
    pods: [0, 1, 2].map((pod) => (atMs) => (nodeCores / 2) * (timeline[atMs / stepMs] ?? loads)[pod]),
    nodeCores,
    stepMs,
    forMs: timeline.length * stepMs + forMs,
    settings: { ...DEFAULTS, floor, prevent },
    collisions: () => collisions,
    sensed: usesPsi ? (sample) => ({ ...sample, behindOthersUs: sample.waitUs }) : undefined,
  });
  return Array.from(steps, ({ plan }) => plan);
}

test('CPU: the limit and the offer keep to the floor, and both are whole again once the pods rest', () => {
  check(
    fc.property(cpuScenes, (scene) => {
      const plans = runCpu(scene, [0, 0, 0], 25_000);
      for (const { cpu, offerShare } of plans) {
        assert.ok(cpu.limitCores === null || cpu.limitCores >= scene.floor * scene.nodeCores, 'the limit’s floor');
        assert.ok(offerShare === null || (offerShare >= scene.floor - 1e-9 && offerShare <= 1), 'the offer’s floor');
      }
      assert.deepEqual([plans.at(-23_000 / scene.stepMs).cpu.limitCores, plans.at(-1).offerShare], [null, 1]);
    }),
    60,
  );
});

test('CPU: under a steady load the limit and the offer come to rest', () => {
  // A pod that wants less than a core makes no burst, and is the hardest to keep still for.
  const light = fc.record({ nodeCores: fc.constant(1), prevent: fc.constant(false) });
  const scenes = fc.tuple(cpuScenes, fc.oneof(fc.constant({}), light)).map(([all, some]) => ({ ...all, ...some }));
  check(
    fc.property(scenes, fc.tuple(fraction, fraction, fraction), (scene, loads) => {
      const plans = runCpu({ ...scene, collisions: 0 }, loads, 60_000).slice(-30_000 / scene.stepMs);
      // The limit for a light pod is lifted on trial, at last every 9.6 s.
      const trials = changesIn(plans.map(({ cpu }) => cpu.limitCores === null)).filter(Boolean);
      assert.ok(trials.length <= 4, `it was lifted ${trials.length} times`);
      // After a trial it is worked out afresh, and comes back to within a hair.
      assertSettled(
        plans.flatMap(({ cpu }) => cpu.limitCores ?? []),
        scene.nodeCores / 1000,
      );
      assertSettled(plans.map(({ offerShare }) => offerShare));
    }),
    40,
  );
});

const memoryScenes = fc.record({
  sizes: fc.array(between(10, 700), { minLength: 1, maxLength: 5 }),
  options: fc.record({ canPreempt: fc.boolean(), limit: fc.constantFrom('soft', 'hard', 'none') }),
  history: historyOf({
    forMs: between(20, 4000),
    toMib: between(0, 3700),
    perStep: between(1, 60),
    cacheMib: between(0, 500),
  }),
});

/** Pods that grow and shrink, as far as there is memory. `each` sees the node before each step. */
function runMemory({ sizes, options, history }, each = () => {}, mode = 'enforce') {
  const node = new Node(sizes, { ...options, mode });
  for (const { forMs, toMib, perStep, cacheMib } of history) {
    node.yarnCacheMib = cacheMib;
    node.run(forMs, () => {
      const roomMib = 4096 - node.unreclaimableBytes / MIB;
      node.podMib = Math.min(roomMib, node.podMib + Math.max(-perStep, Math.min(perStep, toMib - node.podMib)));
      node.yarnCacheMib = Math.min(node.yarnCacheMib, roomMib - node.podMib);
      each(node);
    });
  }
  return node;
}

test('memory: no container is killed or asked for that the reserve could do without', () => {
  let kills = 0;
  check(
    fc.property(memoryScenes, (scene) => {
      let before = [];
      runMemory(scene, (node) => {
        const { plan, availableBytes, state } = node;
        // The reserve is 256 MiB. A fast fall is believed for a further quarter of it, and the last quarter is kept.
        const wantedBytes = (state.shortage?.criticalBytes > 0 ? 384 : 256) * MIB;
        const sizesOf = (ids) => ids.flatMap((id) => before.find((one) => one.id === id)?.unreclaimableBytes ?? []);
        const [killed, asked] = [sizesOf(plan?.killed ?? []), sizesOf(plan?.preempt ?? [])];
        for (const bytes of killed) assert.ok(availableBytes + sum(killed) - bytes < wantedBytes, 'a needless kill');
        // The RM takes them in order, so only the last could be left out.
        if (asked.length > 0)
          assert.ok(availableBytes + sum(asked.slice(0, -1)) < wantedBytes, 'a needless preemption');
        kills += killed.length;
        before = node.containers;
      });
    }),
    150,
  );
  assert.ok(kills > 0);
});

test('memory: the limit stays above the heap, and all is given back once the pods have gone', () => {
  check(
    fc.property(memoryScenes, fc.constantFrom('enforce', 'throttle'), (scene, mode) => {
      const node = runMemory(
        scene,
        ({ plan, unreclaimableBytes }) => assert.ok((plan?.limitBytes ?? Infinity) > unreclaimableBytes),
        mode,
      );
      assert.ok(mode === 'enforce' || node.evicted.length === 0);
      Object.assign(node, { podMib: 0, yarnCacheMib: 0 });
      const { limitBytes, offerShare, admission, preempt, killed } = node.run(40_000).plan;
      assert.deepEqual([limitBytes, offerShare, admission, preempt, killed], [null, 1, 'open', [], []]);
    }),
    40,
  );
});

test('memory: under a steady load the evictions end, and the limit and the offer come to rest', () => {
  check(
    fc.property(memoryScenes, (scene) => {
      const node = runMemory(scene).run(30_000);
      const [{ length: evicted }, plans] = [node.evicted, []];
      node.run(30_000, ({ plan }) => plans.push(plan));
      assert.equal(node.evicted.length, evicted);
      for (const key of ['limitBytes', 'offerShare', 'admission']) assertSettled(plans.map((plan) => plan[key]));
    }),
    25,
  );
});

const diskScene = {
  yarnWants: fc.oneof(between(0, 2000), fc.constant(0)).map((mebibytes) => mebibytes * MIB),
  yarnRequestBytes: fc.constantFrom(4096, MIB),
  podIops: fc.constantFrom(0, 10, 120, 10_000),
  podWaiting: fraction,
  /** The load of YARN's that would starve the pod. */
  diskMib: between(50, 3000),
};
const diskHistory = historyOf({ ...diskScene, forMs: between(200, 15_000), acts: fc.constantFrom(true, true, false) });
const sceneOf = ({ diskMib, ...rest }) => ({ ...rest, podKeeps: (load) => Math.max(0.02, 1 - load / (diskMib * MIB)) });
const capsOf = (disk) => disk.of('limit_changed').map(({ toBytesPerSecond }) => toBytesPerSecond);

function runDisk(history, hasPsi) {
  const disk = modelDisk({ hasPsi });
  for (const phase of history) disk.run(phase.forMs, sceneOf(phase));
  return disk;
}

test('disk: no cap is under the floor, and it is lifted once either side rests', () => {
  const rest = fc.constantFrom({ yarnWants: 0 }, { podIops: 0 });
  let caps = 0;
  check(
    fc.property(diskHistory, fc.boolean(), rest, (history, hasPsi, resting) => {
      const disk = runDisk(history, hasPsi);
      disk.run(6000, { ...sceneOf(history.at(-1)), ...resting });
      assertFinite(disk.events);
      assert.ok(capsOf(disk).every((cap) => cap === null || cap >= SETTINGS.floorBytesPerSecond));
      assert.equal(disk.cap, null);
      caps += capsOf(disk).length;
    }),
  );
  assert.ok(caps > 0);
});

// The search probes all the time, by design. What must not happen is that it starts over again and again.
test('disk: under a steady load the cap does not come and go', () => {
  check(
    fc.property(diskHistory, fc.boolean(), fc.record(diskScene), (history, hasPsi, steady) => {
      const disk = runDisk(history, hasPsi);
      disk.run(60_000, sceneOf(steady));
      disk.events = [];
      disk.run(120_000, sceneOf(steady));
      const ends = disk.of('pressure_ended').map(({ reason }) => reason);
      assert.ok(ends.length <= 2, `${ends.length} episodes: ${[...new Set(ends)]}`);
    }),
    100,
  );
});

test('offer: it settles near the room that is left, and noise within its dead band does not move it', () => {
  const history = historyOf({ forMs: between(100, 12_000), room: fraction });
  const noise = fc.array(between(-2, 2), { minLength: 1, maxLength: 8 });
  const rise = fc.constantFrom(...Object.values(RISE_AFTER_MS));
  check(
    fc.property(history, fraction, fraction, noise, rise, (phases, floor, steady, wobble, riseAfterMs) => {
      const wobbling = (_, step) => Math.min(1, steady + wobble[Math.floor(step / 70) % wobble.length] / 100);
      const rooms = phases.flatMap(({ forMs, room }) => Array(Math.ceil(forMs / 100)).fill(room));
      let offer = NO_OFFER;
      const shares = [...rooms, ...Array.from({ length: 1500 }, wobbling)].map((room, step) => {
        offer = updateOffer(offer, { target: room, podsLeave: room }, step * 100, 100, { floor, riseAfterMs });
        return offer.share;
      });
      assert.ok(shares.every((share) => share === null || (share >= floor && share <= 1)));
      assert.ok(Math.abs(shares.at(-1) - Math.max(floor, steady)) <= 0.125);
      const late = changesIn(shares.slice(-1000));
      assert.ok(late.length <= 2, `it went to ${late.join(', ')}`);
    }),
  );
});

test('offer: the RM is told no less than the minimum, nothing that kills, nothing twice, and at last the whole', () => {
  const sizes = (vcores, memoryMb) => fc.record({ vcores: between(...vcores), memoryMb: between(...memoryMb) });
  const admission = fc.constantFrom('open', 'held', 'closed');
  const history = historyOf({ share: fraction, roomShare: fraction, admission, booked: fraction });
  check(
    fc.property(sizes([4, 128], [4096, 500_000]), sizes([1, 4], [128, 4096]), history, (capacity, minimum, phases) => {
      const node = new YarnNode({ capacity, bounds: { minimum }, minimumOffer: minimum });
      for (const phase of [...phases, { share: 1, roomShare: 1, admission: 'open', booked: 0.5 }]) {
        const [vcores, memoryMb] = ['vcores', 'memoryMb'].map((key) =>
          Math.ceil(Math.min(capacity[key], node.total[key]) * phase.booked),
        );
        node.containers = [];
        node.start(Math.min(1, vcores), memoryMb, { vcores });
        node.wish({
          cpuShare: phase.share,
          memory: { ...CALM, offerShare: phase.roomShare, admission: phase.admission },
        });
        const counts = [1, 2, 3].map(() => {
          const { offer, calls } = node.round(1);
          for (const key of ['vcores', 'memoryMb']) {
            assert.ok(Number.isInteger(node.total[key]) && node.total[key] >= minimum[key]);
            assert.ok(offer[key] >= minimum[key] && offer[key] <= capacity[key]);
          }
          if (calls.length > 0 && memoryMb > node.total.memoryMb) assert.equal(calls[0].timeoutMs, FAR);
          return calls.length;
        });
        assert.deepEqual([counts.at(-1), node.preempted], [0, []]);
      }
      // A full size that would read as a mark is told a megabyte larger.
      assert.deepEqual({ ...node.total }, { ...capacity, memoryMb: unmarked(capacity.memoryMb, 1) });
    }),
    500,
  );
});
