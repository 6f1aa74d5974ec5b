import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { describePriority } from '../../../../dist/resources/disk/check.js';
import { namedDrives } from '../../../../dist/resources/disk/priority/mechanism.js';
import { readDisks } from '../../../../dist/resources/disk/sensors/devices.js';
import { Stacks } from '../../../../dist/resources/disk/sensors/stacks.js';
import { scratch } from '../../scratch.js';

const device = (name, id, scheduler = 'none', knowsClasses = false) => ({
  [`${name}/dev`]: `${id}\n`,
  [`${name}/size`]: '8\n',
  [`${name}/queue/scheduler`]: `kyber [${scheduler}]\n`,
  ...(knowsClasses && { [`${name}/queue/iosched/prio_aging_expire`]: '10000\n' }),
});

function disksOf(t) {
  const root = scratch(t, {
    ...device('sda', '8:0', 'mq-deadline', true),
    'sda/sda2/partition': '2\n',
    ...device('dm-0', '253:0'),
    ...device('dm-1', '253:1'),
    ...device('sdb', '8:16', 'bfq'),
    ...device('sdc', '8:32', 'mq-deadline'),
    'sdb/queue/max_sectors_kb': '1280\n',
    'sdc/queue/max_sectors_kb': '128\n',
    'sda/queue/max_sectors_kb': '32\n',
    ...device('md0', '9:0'),
    ...device('dm-2', '253:2'),
    ...device('nvme0n1', '259:1'),
    ...device('nvme0c0n1', '0:0'),
    ...device('loop0', '7:0'),
    'loop0/size': '0\n',
  });
  for (const [holder, member] of [
    ['dm-0', 'sda/sda2'],
    ['dm-1', 'sda/sda2'],
    ['md0', 'sdb'],
    ['md0', 'sdc'],
    ['dm-2', 'md0'],
  ]) {
    mkdirSync(join(root, holder, 'slaves'), { recursive: true });
    symlinkSync(join(root, member), join(root, holder, 'slaves', member.split('/').at(-1)));
  }
  return readDisks(root);
}

test('volumes and their drives are one disk, which honours the idle class only if every drive does', (t) => {
  assert.deepEqual(
    disksOf(t).map(({ name, devices, honoursIdleClass }) => [
      name,
      devices.map((one) => one.name).join(' '),
      honoursIdleClass,
    ]),
    [
      ['sda', 'dm-0 dm-1 sda', true],
      ['dm-2', 'dm-2 md0 sdb sdc', false],
      ['nvme0n1', 'nvme0n1', false],
    ],
  );
});

test('traffic is counted once, and a cap goes where YARN’s requests enter', (t) => {
  const stacks = new Stacks();
  stacks.disks = disksOf(t);
  const traffic = (bytes) => new Map(Object.entries(bytes).map(([id, count]) => [id, { bytes: count, ios: 1 }]));
  const yarn = traffic({ '253:1': 10, '8:0': 10, '253:2': 8, '9:0': 8, '8:16': 1 });
  assert.deepEqual(
    [...stacks.regroup(yarn)].map(([name, { bytes }]) => [name, bytes]),
    [
      ['sda', 10],
      ['dm-2', 8],
    ],
  );
  assert.deepEqual(stacks.entriesOf('sda'), ['253:0', '253:1']);
  stacks.noteYarn(yarn, 0);
  assert.deepEqual([stacks.entriesOf('sda'), stacks.entriesOf('dm-2')], [['253:1'], ['253:2']]);
});

test('requests are split at the least size of any drive', (t) => {
  assert.deepEqual(
    disksOf(t).map(({ maxRequestBytes }) => maxRequestBytes),
    [32 * 1024, 128 * 1024, undefined],
  );
});

test('io.cost goes on the drives beneath a name, and check says how to get a better mechanism', (t) => {
  const disks = disksOf(t);
  assert.deepEqual(namedDrives(disks, { ioCost: ['md0', 'nvme0n1', 'sdz'] }), {
    ids: ['8:16', '8:32', '259:1'],
    unknown: ['sdz'],
  });
  const [sda, , nvme] = disks;
  const priorityOf = (disk, ioCost, files = []) => describePriority(disk, ioCost, (file) => files.includes(file));
  const under = (scheduler, ...files) => priorityOf({ ...sda, scheduler }, undefined, files).detail;
  assert.deepEqual(
    [under('cfq', 'blkio.weight'), under('bfq', 'blkio.bfq.weight'), under('bfq')],
    ['sda: blkio.weight, under cfq', 'sda: blkio.bfq.weight, under bfq', 'sda: the idle class, under bfq'],
  );
  assert.deepEqual(priorityOf(sda, undefined), {
    status: 'ok',
    detail: 'sda: the idle class, under mq-deadline',
  });
  assert.match(priorityOf(nvme, []).fix, /^set disk.ioCost: \[nvme0n1\], or write mq-deadline/);
  assert.match(priorityOf(nvme, undefined).fix, /^write mq-deadline.* \/sys\/block\/nvme0n1\/queue\/scheduler$/);
  assert.equal(priorityOf(nvme, ['259:1']).detail, 'nvme0n1: io.weight, under io.cost');
});
