import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { packRpm } from '../../scripts/package/rpm.js';
import { run } from '../rigs/packages/roots.js';
import { scratch } from '../unit/scratch.js';

test('rpmlint finds no fault in the package, and it uses nothing that the rpm of RHEL 7 lacks', (t) => {
  const rpm = packRpm(scratch(t));
  const args = ['--strict', '--config', 'deploy/rpm/rpmlint.toml', rpm];
  const { stdout, stderr, status } = spawnSync('rpmlint', args, { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
  const features = run('rpm', '--dbpath', scratch(t), '--query', '--requires', '--package', rpm).match(
    /(?<=rpmlib\()\w+/g,
  );
  assert.deepEqual(features, ['CompressedFileNames', 'FileDigests', 'PayloadFilesHavePrefix', 'PayloadIsXz']);
});
