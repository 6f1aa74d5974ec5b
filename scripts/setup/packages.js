// The npm packages.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectDir, run, say } from './command.js';

/** @type {(file: string) => Record<string, { version: string, optional?: boolean }>} */
const packagesIn = (file) => JSON.parse(readFileSync(file, 'utf8')).packages;

function isCurrent() {
  // npm writes this record last, so an interrupted install lacks it.
  const record = join(projectDir, 'node_modules/.package-lock.json');
  if (!existsSync(record)) return false;
  const installed = packagesIn(record);
  return Object.entries(packagesIn(join(projectDir, 'package-lock.json'))).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

export async function setUpPackages() {
  if (isCurrent()) return;
  say('Installing the npm packages');
  // The install script needs a compiler, and linting does not. The build runs it.
  if ((await run(['npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'])) !== 0) {
    throw new Error('npm ci failed');
  }
}
