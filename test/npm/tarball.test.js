import assert from 'node:assert/strict';
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROJECT } from '../unit/scratch.js';
import { assertInstalls, cloneProject, run } from './prefix.js';

test('the tarball installs without clang, and protects a pod by eBPF', async (t) => {
  const { dir, clone } = cloneProject(t);
  symlinkSync(join(PROJECT, 'node_modules'), join(clone, 'node_modules'));
  cpSync(join(PROJECT, 'build'), join(clone, 'build'), { recursive: true });
  run(clone, ['npm', 'pack', '--pack-destination', dir]);
  const tarball = readdirSync(dir).find((name) => name.endsWith('.tgz'));
  assert.doesNotMatch(run(dir, ['tar', '-tf', tarball]), /^package\/(src|test|build)\//m);
  await assertInstalls({ dir, clone }, [`./${tarball}`], { CLANG: 'false' });
});
