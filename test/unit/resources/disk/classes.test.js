// What the pod's class, the priority and the I/O beyond a cap's reach change.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MIB } from '../../../../dist/model/units.js';
import { modelDisk, SCENE, SETTINGS } from './model-disk.js';

const FULL = SCENE.yarnWants;
const assertShares = ({ podKept, yarnLoad }, pod, yarn) =>
  assert.ok(podKept >= pod && yarnLoad >= yarn * FULL, `the pod kept ${podKept}, and YARN ${yarnLoad / FULL}`);
// It gets all that it asks for while YARN leaves it a tenth of the disk.
const LOADER = {
  isTraining: true,
  podIops: 1500,
  podWaiting: 0.1,
  podKeeps: (load) => Math.min(1, 0.6 + (4 * (FULL - load)) / FULL),
};

test('a pod whose threads only wait longer is harmed if it is online, and not if it is training', () => {
  const startsFor = (isTraining) => {
    const disk = modelDisk({ isTraining, podWaiting: 0.1, podKeeps: () => 1 });
    disk.run(2000, { yarnWants: 0 });
    disk.run(5000, { podWaiting: 0.8 });
    return disk.of('pressure_started').length > 0;
  };
  assert.deepEqual([startsFor(false), startsFor(true)], [true, false]);
});

for (const noise of [0, 0.1]) {
  for (const underPriority of [null, 0.03 * FULL]) {
    test(`a flat-out reader leaves YARN a tenth, with noise of ${noise} and ${underPriority ? 'a' : 'no'} priority`, () => {
      for (const seed of [1, 2, 3, 4, 5]) {
        // Its requests are as large as a data set's.
        const disk = modelDisk({
          isTraining: true,
          podIops: 14_000,
          podKeeps: (load) => 1 - (0.8 * load) / FULL,
          noise,
          underPriority,
          seed,
        });
        disk.run(6000);
        assertShares(disk.run(120_000), 0.85, 0.1);
      }
    });
  }
}

test('an online pod that mostly waits for the journal, which PSI does not count, gets its rate back', () => {
  const disk = modelDisk({ podIops: 15, podWaiting: 1, stallShare: 0.12, podKeeps: (load) => 1 - (0.5 * load) / FULL });
  disk.run(10_000);
  assertShares(disk.run(60_000), 0.9, 0.02);
});

test('a loader gets its need, and YARN reaches most of the rest within seconds', () => {
  const disk = modelDisk(LOADER);
  disk.run(8000);
  assertShares(disk.run(10_000), 0.95, 0.6);
  assertShares(disk.run(120_000), 0.96, 0.75);
});

test('a checkpoint costs YARN only its own moments, and the second is capped without a trial', () => {
  const disk = modelDisk({ isTraining: true });
  const cycle = () => ({ burst: disk.run(2000), rest: disk.run(18_000, { podIops: 0 }) });
  cycle();
  disk.events.length = 0;
  const { burst, rest } = cycle();
  assertShares({ podKept: burst.podKept, yarnLoad: 0.1 * burst.yarnLoad + 0.9 * rest.yarnLoad }, 0.8, 0.85);
  assert.equal(disk.of('limit_changed')[0].reason, 'resumed');
});

test('beside a short burst the priority stands alone', () => {
  const disk = modelDisk({ isTraining: true, underPriority: FULL, podIops: 0 });
  for (let cycle = 0; cycle < 3; cycle++) {
    disk.run(18_000);
    disk.run(2000, { podIops: 10_000, underPriority: 0.1 * MIB });
  }
  assert.deepEqual(disk.events, []);
});

test('an online pod that starves YARN leaves it its floor, and is not called harmed', () => {
  const disk = modelDisk({ underPriority: 0.1 * MIB });
  disk.run(4000);
  const { podKept, yarnLoad } = disk.run(60_000);
  assert.ok(yarnLoad >= SETTINGS.floorBytesPerSecond && podKept > 0.93, `${podKept}, ${yarnLoad / MIB}`);
  assert.deepEqual([disk.of('priority_changed').map(({ low }) => low), disk.of('pressure_started')], [[false], []]);
  disk.run(3000, { podIops: 0, underPriority: FULL });
  assert.deepEqual([disk.isRaised, disk.cap], [false, null]);
});

test('an online pod keeps the priority while YARN has its floor', () => {
  const disk = modelDisk({ underPriority: 10 * MIB });
  disk.run(60_000);
  assert.deepEqual(disk.events, []);
});

test('a priority that gives YARN more than a cap does is put back, and is tried ever less often', () => {
  const disk = modelDisk({ isTraining: true, underPriority: 0.4 * FULL });
  disk.run(120_000);
  assertShares(disk.run(600_000), 0.98, 0.37);
});

test('YARN does not yield to the DataNode, and is not capped for it', () => {
  const disk = modelDisk({ podIops: 0, underPriority: 20 * MIB, dataNode: 500 * MIB });
  disk.run(4000);
  assertShares(disk.run(30_000), 0, 0.99);
  disk.run(15_000, { dataNode: 0, underPriority: FULL });
  assert.deepEqual([disk.isRaised, disk.of('limit_changed')], [false, []]);
});

test('the DataNode is named as the cause while it slows a pod, and only then', () => {
  const causesAt = (podKeeps) => {
    const disk = modelDisk({ yarnWants: 0, podKeeps });
    disk.run(2000);
    disk.run(2000, { dataNode: 500 * MIB });
    const named = disk.state.causes.DataNode?.verdicts.map(({ pod }) => pod) ?? [];
    disk.run(31_000);
    return [named, disk.state.causes];
  };
  assert.deepEqual(
    [causesAt(SCENE.podKeeps), causesAt(() => 1)],
    [
      [['a'], {}],
      [[], {}],
    ],
  );
});

test('buffered writes are slowed while their writeback slows a pod, and no longer', () => {
  const disk = modelDisk({ isTraining: true, yarnWants: 0 });
  disk.run(2000);
  disk.run(2000, { dirties: FULL });
  assertShares(disk.run(60_000, { dirties: FULL }), 0.8, 0.09);
  disk.run(3000, { dirties: FULL, podIops: 0 });
  assert.equal(disk.writeLimit, null);
});

test('a limit on buffered writes that helps nobody is soon gone for good', () => {
  const disk = modelDisk({ isTraining: true, yarnWants: 0, dirties: FULL, podKeeps: () => 1 });
  disk.run(30_000);
  assertShares(disk.run(60_000), 0.99, 0.99);
});
