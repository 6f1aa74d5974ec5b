import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ProcessTimes } from '../../../dist/kernel/process-times.js';

/** Each look is `{ pid: [own ticks, reaped ticks, parent, start time] }`. Returns the ticks that each was found to add. */
function ticksOver(looks, { unlisted = [], newFrom = 2 } = {}) {
  let now;
  const times = new ProcessTimes((pid) => {
    if (!now[pid]) return undefined;
    const [cpuTicks, reapedTicks = 0, parent = 1, startTime = 1] = now[pid];
    return { pid, cpuTicks, reapedTicks, parent, startTime };
  });
  return looks.map((look, index) => {
    now = look;
    const pids = Object.keys(look).map(Number);
    return (
      times.takeUs(
        pids.filter((pid) => index === 0 || !unlisted.includes(pid)),
        newFrom,
      ) / 1e4
    );
  });
}

for (const [what, looks, expected, options] of [
  ['the time before the first look is left out', [{ 2: [50] }, { 2: [60] }], [0, 10]],
  ['unless the processes are new', [{ 2: [50] }, { 2: [60] }], [50, 10], { newFrom: 1 }],
  ['so is that of an old process which is found late', [{ 2: [0] }, { 2: [1], 3: [900] }], [0, 1]],
  ['a child that came and went counts', [{ 2: [0] }, { 2: [0, 7] }], [0, 7]],
  ['a child that was seen counts once', [{ 2: [0], 3: [40, 0, 2] }, { 2: [0, 45] }], [0, 5]],
  ['so does a grandchild', [{ 2: [0], 3: [1, 0, 2], 4: [40, 0, 3] }, { 2: [0, 46] }], [0, 5]],
  [
    'and a zombie',
    [{ 2: [0], 3: [40, 0, 2] }, { 2: [0], 3: [45, 0, 2] }, { 2: [0, 45] }],
    [0, 5, 0],
    { unlisted: [3] },
  ],
  ['a child that nobody waits for takes nothing away', [{ 2: [0], 3: [40, 0, 2] }, { 2: [9] }], [0, 9]],
  [
    'a reused pid is a new process',
    [
      { 2: [0], 3: [40] },
      { 2: [0], 3: [3, 0, 2, 9] },
    ],
    [0, 3],
  ],
]) {
  test(what, () => assert.deepEqual(ticksOver(looks, options), expected));
}
