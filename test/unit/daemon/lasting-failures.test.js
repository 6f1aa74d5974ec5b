import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LastingFailures } from '../../../dist/daemon/lasting-failures.js';

test('a write that failed once is forgotten before an alert would fire, and another fault lasts until it ends', () => {
  const failures = new LastingFailures();
  failures.setForWrite('traces', 'ENOSPC', 0);
  failures.set('memory', 'kubelet', 'EACCES');
  const partsAt = (minutes) => failures.list(minutes * 60_000).map(({ part }) => part);
  assert.deepEqual([partsAt(1), partsAt(10)], [['daemon', 'memory'], ['memory']]);
  failures.set('memory', 'kubelet', null);
  assert.deepEqual(partsAt(10), []);
});
