// A clone to install from, and a prefix to install into, both outside the checkout.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runInSandbox } from '../../scripts/setup/sandbox.js';
import { PROJECT } from '../unit/scratch.js';

// Those of the npm that runs the tests would reach the one under test.
const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/.test(name)));

export const run = (cwd, [program, ...args], env) =>
  execFileSync(program, args, { cwd, env: { ...ENV, ...env }, encoding: 'utf8', stdio: 'pipe' });

/** With the files as they are now, committed or not. */
export function cloneProject(t) {
  // Not TMPDIR, which the sandbox may cover.
  const dir = mkdtempSync('/tmp/cotenant-install-');
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  const clone = join(dir, 'clone');
  const files = run(PROJECT, ['git', 'ls-files', '--cached', '--others', '--exclude-standard']).trim().split('\n');
  for (const file of files.filter((one) => existsSync(join(PROJECT, one))))
    cpSync(join(PROJECT, file), join(clone, file), { verbatimSymlinks: true });
  return { dir, clone };
}

/** The source is gone by the time that the program runs. */
export async function assertInstalls({ dir, clone }, args, env) {
  const prefix = join(dir, 'prefix');
  run(dir, ['npm', 'install', '--global', '--prefix', prefix, '--prefer-offline', '--no-audit', ...args], env);
  rmSync(clone, { recursive: true });
  assert.equal(await runInSandbox([process.execPath, 'test/npm/installed.js', join(prefix, 'bin/cotenant')]), 0);
}
