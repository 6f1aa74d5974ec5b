// The arm64 build under qemu-user, with glibc 2.28. The emulator has no bpf(2), so the main job is in guest.test.js.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { downloadsFor } from '../../scripts/package/downloads.js';
import { write } from '../../scripts/package/files.js';
import { LIB, TARGETS } from '../../scripts/package/targets.js';
import { layOutTree } from '../../scripts/package/tree.js';
import { select } from '../../scripts/runner/suites.js';
import { run } from '../rigs/packages/roots.js';
import { PROJECT } from '../unit/scratch.js';

// The rest is the same JavaScript on any machine, and takes many times as long to emulate.
const NEAR_THE_KERNEL = ['kernel', 'cgroup', 'host', 'journal', 'resources/network'].map((dir) => `test/unit/${dir}/`);
const DIR = mkdtempSync(join(tmpdir(), 'arm64-'));
const [PROGRAM, NODE] = [join(DIR, 'tree', LIB), join(DIR, 'node')];
layOutTree(join(DIR, 'tree'), TARGETS.arm64);
mkdirSync(join(DIR, 'glibc'));
for (const name of ['lib', 'lib64'])
  symlinkSync(join(downloadsFor(TARGETS.arm64).sysroot, 'lib64'), join(DIR, 'glibc', name));
// The kernel cannot run the program itself, so its children must start through the emulator too.
write(DIR, { 'exec-path.cjs': `process.execPath = '${NODE}';` });
write(
  DIR,
  { node: `#!/bin/sh\nexec qemu-aarch64 -L ${DIR}/glibc ${PROGRAM}/node -r ${DIR}/exec-path.cjs "$@"` },
  0o755,
);
const evaluate = (script) => run('env', '-C', PROGRAM, NODE, '-p', script).trim();

test('the program runs, and its addons load and work', () => {
  assert.equal(evaluate('process.arch + process.report.getReport().header.glibcVersionRuntime'), 'arm642.28');
  assert.match(run(NODE, join(PROGRAM, 'dist/main.js'), 'config', '--set', 'mode=throttle'), /^mode: throttle/m);
  const script = `const [system, netlink, bpf] = ['system', 'netlink', 'bpf'].map((name) => require('./build/Release/' + name));
    const fd = system.eventFd();
    system.eventFdWrite(fd);
    [system.eventFdRead(fd), typeof netlink.exchange, require('koffi').load('libc.so.6').func('int abs(int)')(-7)].join()`;
  assert.equal(evaluate(script), '1,function,7');
  // libelf and libbpf read the object, and get as far as the system call.
  const load = "new (require('./build/Release/bpf').BpfObject)().load('build/Release/egress.bpf.o')";
  assert.throws(() => evaluate(load), /Function not implemented/);
});

test('the unit tests of the code nearest to the kernel pass', () => {
  for (const part of ['dist', 'test', 'docs', 'deploy', 'scripts', 'src', 'README.md']) {
    cpSync(join(PROJECT, part), join(PROGRAM, part), { recursive: true });
  }
  // The tree's own packages are found first, and those that only the tests use are found here.
  symlinkSync(join(PROJECT, 'node_modules'), join(DIR, 'node_modules'));
  const files = select(NEAR_THE_KERNEL, 'quick').flatMap((job) => job.files);
  assert.notDeepEqual(files, []);
  const { NODE_TEST_CONTEXT, ...env } = process.env;
  const args = ['--test', '--test-reporter=spec', ...files];
  assert.equal(spawnSync(NODE, args, { cwd: PROGRAM, env, stdio: ['ignore', 2, 2] }).status, 0);
});
