import assert from 'node:assert/strict';
import { closeSync, fstatSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MIB } from '../../../../dist/model/units.js';
import { OpenFiles } from '../../../../dist/resources/disk/space/open-files.js';
import { scratch } from '../../scratch.js';

test('a container that logs on one file system and spills on another is held to account for each apart', (t) => {
  const other = mkdtempSync('/dev/shm/cotenant-unit-');
  t.after(() => rmSync(other, { recursive: true }));
  const [log, spill] = [scratch(t), other].map((dir) => openSync(join(dir, 'file'), 'w'));
  t.after(() => [log, spill].map((fd) => closeSync(fd)));
  const files = new OpenFiles();
  const look = () => files.look([{ id: 'c', pids: [process.pid] }], ['c']);
  look();
  writeSync(log, Buffer.alloc(MIB / 100));
  writeSync(spill, Buffer.alloc(MIB));
  look();
  const rateOn = (fd) => Math.round(files.rateOn('c', fstatSync(fd).dev, 1010));
  assert.deepEqual([rateOn(log), rateOn(spill)], [10, 1000]);
});
