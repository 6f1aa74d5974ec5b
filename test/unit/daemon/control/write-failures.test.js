import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WriteFailures } from '../../../../dist/daemon/control/write-failures.js';

const EVENT = { type: 'write_failed', cgroup: '/hadoop-yarn', setting: 'disk_cap', error: 'EROFS' };

function lastingAt(seconds, failedAtSeconds) {
  const failures = new WriteFailures();
  for (const at of failedAtSeconds) failures.note('disk', EVENT, at * 1000);
  return failures.lasting(seconds * 1000);
}

test('writes that keep failing are a failure of their resource, until they stop failing', () => {
  const failure = { part: 'disk', error: 'the disk_cap of /hadoop-yarn could not be set: EROFS' };
  assert.deepEqual([lastingAt(10, [0, 10]), lastingAt(30.5, [0, 10, 20])], [[failure], [failure]]);
  assert.deepEqual(lastingAt(40, [0, 10, 20]), []);
});

test('a write that fails once, in several cgroups at once, or now and then is none', () => {
  assert.deepEqual([lastingAt(9, [0]), lastingAt(9, [0, 0, 0.1]), lastingAt(61, [0, 30, 60])], [[], [], []]);
});
