// Builds everything: the native parts, then the TypeScript. The tests import its modules, and the program is their bundle.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import './build-native.js';
import { bundle } from './bundle.js';

// tsc never removes the output of a source file that has gone.
rmSync('dist', { recursive: true, force: true });
try {
  execFileSync('node_modules/.bin/tsc', { stdio: 'inherit' });
} catch {
  process.exit(1);
}
await bundle();
chmodSync('dist/main.js', 0o755);
