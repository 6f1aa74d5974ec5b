// Builds the addons with AddressSanitizer and UBSan, and has calls.js drive them.
import assert from 'node:assert/strict';
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { PROJECT, scratch } from '../unit/scratch.js';

const [CXX, ...CXX_ARGS] = (process.env.CXX?.trim() || 'c++').split(/\s+/);
const cxx = (...args) => promisify(execFile)(CXX, [...CXX_ARGS, ...args], { cwd: PROJECT });
const GYP = JSON.parse(readFileSync(join(PROJECT, 'binding.gyp'), 'utf8'));
// Those that the ordinary build could make here.
const TARGETS = [...GYP.targets, ...GYP.conditions.flatMap(([, { targets = [] }]) => targets)].filter(
  ({ target_name }) => existsSync(join(PROJECT, `build/Release/${target_name}.node`)),
);
const FLAGS = [
  ...['-std=gnu++17', '-fPIC', '-g1', '-fsanitize=address,undefined,float-cast-overflow', '-fno-sanitize-recover=all'],
  ...GYP.target_defaults.defines.map((define) => `-D${define}`),
  `-I${join(createRequire(import.meta.url).resolve('node-addon-api'), '..')}`,
  `-I${join(realpathSync(process.execPath), '../../include/node')}`,
];
const FAULTS = {
  'heap-buffer-overflow': 'volatile int at = 4; int value = (new char[4])[at];',
  'signed integer overflow': 'volatile int most = 2147483647; int value = most + 1;',
};

async function build(dir, { target_name: name, sources, libraries = [] }) {
  const objects = sources.map((_, index) => join(dir, `${name}-${index}.o`));
  await Promise.all(sources.map((source, index) => cxx(...FLAGS, '-c', source, '-o', objects[index])));
  const linked = libraries.map((one) => one.replace(/^<@\((\w+)\)$/, (_, variable) => GYP.variables[`${variable}%`]));
  await cxx(...FLAGS, '-shared', ...objects, ...linked, '-o', join(dir, `${name}.node`));
  return join(dir, `${name}.node`);
}

test('the addons under the sanitizers', async (t) => {
  const dir = scratch(t, Object.fromEntries(Object.entries(FAULTS).map(([name, code]) => [`${name}.cc`, code])));
  const LD_PRELOAD = (await cxx('-print-file-name=libasan.so')).stdout.trim();
  // Node itself frees little at exit. Older runtimes also crash at random where addresses are widely randomised.
  const env = { PATH: process.env.PATH, ASAN_OPTIONS: 'detect_leaks=0:detect_stack_use_after_return=1' };
  const node = (...args) =>
    spawnSync('setarch', ['-R', 'env', `LD_PRELOAD=${LD_PRELOAD}`, process.execPath, ...args], {
      env,
      encoding: 'utf8',
    });

  for (const name of Object.keys(FAULTS)) {
    await t.test(`they catch a ${name}`, async () => {
      const addon = await build(dir, { target_name: name, sources: [join(dir, `${name}.cc`)] });
      assert.match(node('--require', addon, '-e', '').stderr, RegExp(name));
    });
  }
  await t.test('every export works, and refuses bad arguments without acting', async () => {
    const addons = await Promise.all(TARGETS.map((target) => build(dir, target)));
    const { status, stdout, stderr } = node('--expose-gc', join(PROJECT, 'test/native/calls.js'), dir, ...addons);
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /^\d+ calls, \d+ refusals/);
    t.diagnostic(stdout.trim());
  });
});
