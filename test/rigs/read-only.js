import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A mount with a file open for writing cannot turn read-only, so it is made so elsewhere, and then put in place. */
export function mountReadOnly(folder) {
  const aside = mkdtempSync(join(tmpdir(), 'read-only-'));
  execFileSync('mount', ['--bind', '-o', 'ro', folder, aside]);
  execFileSync('mount', ['--bind', aside, folder]);
  execFileSync('umount', [aside]);
  rmdirSync(aside);
}
