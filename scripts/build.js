// Builds everything: the native parts, then the TypeScript.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import './build-native.js';

// tsc never removes the output of a source file that has gone.
rmSync('dist', { recursive: true, force: true });
try {
  execFileSync('node_modules/.bin/tsc', { stdio: 'inherit' });
} catch {
  process.exit(1);
}
chmodSync('dist/main.js', 0o755);
