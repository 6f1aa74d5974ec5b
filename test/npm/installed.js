// Runs in the sandbox, which has no network to install from. Its argument is the installed program.
import assert from 'node:assert/strict';
import { assertProtects } from '../rigs/packages/main-job.js';

const { daemon, yarn } = await assertProtects([process.argv[2]]);
assert.deepEqual([await daemon.stop(), yarn.quotaCores], [0, Infinity]);
process.exit(0);
