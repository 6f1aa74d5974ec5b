import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { packDeb } from '../../scripts/package/deb.js';
import { scratch } from '../unit/scratch.js';

test('lintian finds no error in the package', (t) => {
  const args = ['--allow-root', '--fail-on', 'error', packDeb(scratch(t), { compression: 'gzip' })];
  const { stdout, status } = spawnSync('lintian', args, { encoding: 'utf8' });
  assert.equal(status, 0, stdout);
});
