import assert from 'node:assert/strict';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ContainerLogTask } from '../../../../dist/ledger/container-log/task.js';
import { until } from '../../../rigs/wait.js';
import { ID, logScene, reading } from './scene.js';

const STARVED = [['starved', 'pods', 10]];
const OTHER = ID.replace(/2$/, '3');

function start(t, { mode = 'enforce', ...parts } = {}) {
  const scene = logScene(t);
  const warnings = [];
  const node = { state: { mode, control: { cpu: { nodeCores: 8 } } }, wake: () => task.run() };
  const task = new ContainerLogTask(node, {
    isEnabled: true,
    findPlaces: async () => scene.places,
    warn: (warning) => warnings.push(warning),
    ...parts,
  });
  return {
    ...{ ...scene, task, warnings },
    evict: (container = ID, route = 'rm') => task.end([{ container, route, reason: 'headroom', isCause: false }]),
    meter(metering) {
      node.state = { ...node.state, metering };
      task.run();
    },
  };
}

test('an eviction is written without waiting for a reading, and a reading counts once', async (t) => {
  const { task, meter, evict, read } = start(t);
  meter(reading(0, STARVED));
  await until('the slowdown', () => /For 10 s it was starved/.test(read()));
  evict();
  await task.close();
  assert.match(read(), /For 10 s it was starved/);
  assert.match(read(), /asked to preempt it, because the node was short of memory/);
});

for (const [name, options] of Object.entries({
  'in observe': { mode: 'observe' },
  'with the key off': { isEnabled: false },
})) {
  test(`${name} nothing is asked or written`, async (t) => {
    const findPlaces = t.mock.fn();
    const { task, meter, evict, names } = start(t, { ...options, findPlaces });
    meter(reading(0, STARVED));
    evict();
    await task.close();
    assert.deepEqual([names(), findPlaces.mock.callCount()], [[], 0]);
  });
}

test('a brief cut and an eviction that was withheld make no file', async (t) => {
  const { task, meter, evict, names } = start(t);
  meter(reading(0, [['throttled', 'pressure', 10]]));
  evict(ID, 'withheld');
  await task.close();
  assert.deepEqual(names(), []);
});

test('the NodeManager is looked for early, and missed only once there is something to write', async (t) => {
  const findPlaces = t.mock.fn(() => Promise.reject(new Error('it does not answer')));
  const { meter, evict, warnings, places, read } = start(t, { findPlaces });
  meter(reading(0));
  await nextTurn();
  assert.deepEqual([findPlaces.mock.callCount(), warnings], [1, []]);
  evict();
  await nextTurn();
  assert.deepEqual(warnings, [`cotenant.log cannot be written for ${ID}: it does not answer`]);
  findPlaces.mock.mockImplementation(async () => places);
  meter(reading(1, [], { hasEnded: true }));
  await until('the next try', () => /asked to preempt/.test(read()));
});

test('each cause of a failure is said once, whichever container meets it', async (t) => {
  const { task, evict, warnings, dir, root, outside } = start(t);
  fs.rmdirSync(dir);
  for (const id of [ID, OTHER]) fs.symlinkSync(outside, join(dir, '..', id));
  const missing = ID.replace(/2$/, '4');
  for (const id of [ID, OTHER, missing]) evict(id);
  await task.close();
  assert.deepEqual(warnings, [
    `cotenant.log cannot be written for ${ID} under ${root}: a link or a file stands in place of the job’s directory`,
    `cotenant.log cannot be written for ${missing} under ${root}: ENOENT: no such file or directory`,
  ]);
});

test('a disk that hangs holds one call, through a reload too, and holds up no stop', async (t) => {
  const { open } = fs.promises;
  let answer;
  const answered = new Promise((resolve) => {
    answer = resolve;
  });
  const calls = t.mock.method(fs.promises, 'open', (...args) => answered.then(() => open(...args))).mock;
  syncBuiltinESMExports();
  // The timer of a stop does not keep a process alive.
  const alive = setInterval(() => {}, 1000);
  t.after(() => {
    clearInterval(alive);
    calls.restore();
    syncBuiltinESMExports();
  });
  const [first, second] = [start(t), start(t)];
  for (const id of [ID, OTHER]) first.evict(id);
  await first.task.close();
  second.evict();
  await nextTurn();
  assert.equal(calls.callCount(), 1);
  answer();
  await until('the file', () => /asked to preempt/.test(second.read()));
});
