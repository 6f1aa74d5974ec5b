import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MIB } from '../../../../dist/model/units.js';
import { DISK_POLICY } from '../../../../dist/resources/disk/policy/step.js';
import { describeDiskEvent } from '../../../../dist/resources/disk/view.js';
import { modelDisk, SCENE, SETTINGS } from './model-disk.js';

for (const [name, scene] of [
  ['bulk I/O', {}],
  ['bulk I/O, without PSI', { hasPsi: false }],
  ['small random I/O', { yarnRequestBytes: 4096 }],
  [
    'a spinning disk',
    { podIops: 120, yarnWants: 150 * MIB, podKeeps: (load) => Math.max(0.03, 1 - load / (150 * MIB)) },
  ],
]) {
  for (const hasBaseline of [true, false]) {
    test(`${name}, ${hasBaseline ? 'with' : 'with no'} baseline: the pod gets its rate back, and YARN the rest`, () => {
      const disk = modelDisk(scene);
      if (hasBaseline) disk.run(2000, { yarnWants: 0 });
      disk.run(1000);
      assert.equal(disk.cap, SETTINGS.floorBytesPerSecond);
      assert.equal(disk.of('pressure_started')[0].verdicts[0].slowdown !== null, hasBaseline);
      const { podKept, yarnLoad } = disk.run(120_000);
      assert.ok(podKept > 0.92, `the pod kept ${podKept}`);
      assert.ok(yarnLoad > 0.03 * { ...SCENE, ...scene }.yarnWants, `YARN had ${yarnLoad / MIB} MiB/s`);
      assert.equal(disk.of('pressure_ended').length, 0);
    });
  }
}

test('the cap climbs to where the harm begins', () => {
  const disk = modelDisk({ podKeeps: (load) => (load > 600 * MIB ? 0.6 : 1) });
  const { podKept, yarnLoad } = disk.run(120_000);
  assert.ok(podKept > 0.9, `the pod kept ${podKept}`);
  assert.ok(yarnLoad > 300 * MIB, `YARN had ${yarnLoad / MIB} MiB/s`);
});

test('a disk that halves its own speed does not lower the cap, and one that doubles it does not hide harm', () => {
  const at = (speed) => ({ podKeeps: (load) => speed * SCENE.podKeeps(load) });
  const disk = modelDisk();
  const before = disk.run(60_000, at(1)).yarnLoad;
  assert.ok(disk.run(60_000, at(0.5)).yarnLoad > 0.7 * before);
  assert.ok(disk.run(60_000, at(1)).podKept > 0.88);
});

for (const [name, changes, reason] of [
  ['the pod stops', { podIops: 0 }, 'pods_idle'],
  ['the pod only writes its log', { podIops: 10, podWaiting: 0.01, podKeeps: () => 1 }, 'pods_idle'],
  ['YARN stops', { yarnWants: 0 }, 'cap_unused'],
]) {
  test(`the cap is lifted when ${name}`, () => {
    const disk = modelDisk();
    disk.run(10_000);
    disk.run(4400, changes);
    assert.equal(disk.cap, null);
    assert.deepEqual(
      disk.of('pressure_ended').map((event) => event.reason),
      [reason],
    );
  });
}

for (const [name, scene] of [
  ['the pod is alone', { yarnWants: 0, podKeeps: () => 0.02 }],
  ['YARN is alone', { podIops: 0 }],
  ['the pod is no slower beside YARN', { podKeeps: () => 1 }],
  ['the pod hardly waits', { podIops: 20, podWaiting: 0.01, podKeeps: () => 0.98 }],
  ['most of the traffic is not YARN’s', { yarnWants: 50 * MIB, otherBytesPerSecond: 900 * MIB, podKeeps: () => 0.02 }],
]) {
  test(`nothing happens when ${name}`, () => {
    const disk = modelDisk();
    disk.run(2000, { yarnWants: 0 });
    disk.run(60_000, scene);
    assert.deepEqual(disk.events, []);
  });
}

for (const hasPsi of [true, false]) {
  test(`a trial that does not help is not repeated, ${hasPsi ? 'with' : 'without'} PSI`, () => {
    const disk = modelDisk({ hasPsi, podKeeps: () => 0.1 });
    assert.ok(disk.run(60_000).yarnLoad > 0.98 * SCENE.yarnWants);
    assert.deepEqual(
      disk.events.map(({ type }) => type),
      ['pressure_started', 'limit_changed', 'pod_excused', 'limit_changed', 'pressure_ended'],
    );
    for (const event of disk.events) assert.match(describeDiskEvent(event), /sda/);
  });
}

test('a pod that waits a little, and perhaps for the journal too, costs YARN one trial at the most', () => {
  const disk = modelDisk({ podIops: 20, podWaiting: 0.05, podKeeps: () => 0.98 });
  assert.ok(disk.run(120_000).yarnLoad > 0.98 * SCENE.yarnWants);
  assert.equal(disk.of('pressure_started').length, 1);
});

test('each needless trial excuses a pod for twice as long, but not from far worse harm', () => {
  const disk = modelDisk({ podKeeps: (_, atMs) => 0.5 * Math.exp(-atMs / 30_000) });
  disk.run(30_000);
  assert.deepEqual(
    disk.of('pod_excused').map(({ forMs }) => forMs),
    [5000, 10_000, 20_000],
  );
  disk.run(1000, { podKeeps: (load) => 0.18 * SCENE.podKeeps(load) });
  assert.notEqual(disk.cap, null);
});

test('how a pod did beside a busy DataNode is not taken for its baseline', () => {
  const disk = modelDisk();
  disk.run(5000, { yarnWants: 0, otherBytesPerSecond: 1000 * MIB, podKeeps: () => 0.02 });
  disk.run(1000);
  assert.notEqual(disk.cap, null);
});

test('a trial waits for what YARN had queued before it judges', () => {
  const disk = modelDisk();
  disk.run(600);
  disk.run(1600, { otherBytesPerSecond: 1000 * MIB, podKeeps: () => 0.02 });
  disk.run(1000);
  assert.equal(disk.of('pod_excused').length, 0);
  assert.ok(disk.cap > SETTINGS.floorBytesPerSecond);
});

test('a cap that is only planned excuses nobody, and ends with the harm', () => {
  const disk = modelDisk({ acts: false });
  disk.run(30_000);
  assert.equal(disk.cap, SETTINGS.floorBytesPerSecond);
  disk.run(1000, { yarnWants: 0 });
  assert.deepEqual(
    disk.events.map(({ type }) => type),
    ['pressure_started', 'limit_changed', 'limit_changed', 'pressure_ended'],
  );
});

test('a disk that is lost ends its episode', () => {
  const disk = modelDisk();
  disk.run(3000);
  assert.deepEqual(
    DISK_POLICY.abandon(disk.state, disk.sample, { settings: SETTINGS }).map(({ reason }) => reason),
    ['lifted', 'unwatched'],
  );
});

test('a pod’s class decides how much it may lose, and for how long', () => {
  const startsAfter = (forMs, online) => {
    const controlLimits = { training: new Set(), tolerances: { online: { disk: 0.15, forMs: 0, ...online } } };
    const disk = modelDisk({ controlLimits, podKeeps: (load) => (load > 100 * MIB ? 0.6 : 1) });
    disk.run(2000, { yarnWants: 0 });
    disk.run(forMs);
    return disk.of('pressure_started').length;
  };
  assert.deepEqual([startsAfter(2000, {}), startsAfter(20_000, { disk: 0.6 })], [1, 0]);
  assert.deepEqual([startsAfter(4000, { forMs: 5000 }), startsAfter(7000, { forMs: 5000 })], [0, 1]);
});
