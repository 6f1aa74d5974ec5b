import { test } from 'node:test';
import { assertInstalls, cloneProject, run } from './prefix.js';

for (const flags of [[], ['--install-links']]) {
  test(`npm installs it globally from a git URL, and it protects a pod ${flags}`, async (t) => {
    const { dir, clone } = cloneProject(t);
    const git = (...args) => run(clone, ['git', '-c', 'user.name=test', '-c', 'user.email=test@rig.invalid', ...args]);
    git('init');
    git('add', '.');
    git('commit', '--message', 'All files');
    await assertInstalls({ dir, clone }, [...flags, `git+file://${clone}`]);
  });
}
