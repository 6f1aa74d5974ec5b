import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as v from 'valibot';
import {
  parseBlkioStat,
  parseCaps,
  parseDiskstats,
  parseIoStat,
} from '../../../dist/cgroup/controllers/disk-formats.js';
import { DISK_SECTION } from '../../../dist/resources/disk/journal.js';

test('io.stat adds reads and writes, and takes a line without counts', () => {
  const text = '8:0 rbytes=100 wbytes=20 rios=3 wios=1 dbytes=999 dios=9 cost.usage=5\n253:1 \n';
  assert.deepEqual(Object.fromEntries(parseIoStat(text)), {
    '8:0': { bytes: 120, ios: 4 },
    '253:1': { bytes: 0, ios: 0 },
  });
});

test('the counts on a line of io.stat with several disks are the last one’s', () => {
  const text = '253:0 259:2 259:0 rbytes=7 wbytes=5 rios=2 wios=1 dbytes=0 dios=0\n8:0 8:16 \n';
  const counted = [...parseIoStat(text)].filter(([, { bytes, ios }]) => bytes + ios > 0);
  assert.deepEqual(counted, [['259:0', { bytes: 12, ios: 3 }]]);
});

test('v1 counts leave out discards and totals', () => {
  const file = (read, write) =>
    `8:0 Read ${read}\n8:0 Write ${write}\n8:0 Sync 7\n8:0 Discard 9\n8:0 Total 99\nTotal 99`;
  assert.deepEqual([...parseBlkioStat(file(100, 20), file(3, 1))], [['8:0', { bytes: 120, ios: 4 }]]);
  assert.equal(parseBlkioStat('Total 0', 'Total 0').size, 0);
});

test('the caps of v1 and v2 read the same', () => {
  const expected = { '8:0': { readBps: 2097152, writeIops: 120 }, '8:16': { readBps: 5 } };
  const max = '8:0 rbps=2097152 wbps=max riops=max wiops=120\n8:16 rbps=5 wbps=max riops=max wiops=max\n';
  const v1 = { readBps: '8:16 5\n8:0 2097152\n', writeIops: '8:0 120\n' };
  for (const textOf of [() => max, (limit) => v1[limit] ?? '']) assert.deepEqual(parseCaps(textOf), expected);
});

test('diskstats of old and new kernels, without unused or damaged lines', () => {
  const text = [
    '   8       0 sda 10 1 80 30 5 1 16 12 0 40 42',
    ' 259       0 nvme0n1 1 0 8 2 0 0 0 0 0 2 2 7 0 999 9 3 3',
    '   7       0 loop0 0 0 0 0 0 0 0 0 0 0 0',
    '   8      16 sdb 3 x',
  ].join('\n');
  assert.deepEqual(Object.fromEntries(parseDiskstats(text)), {
    '8:0': { name: 'sda', ios: 15, bytes: 96 * 512, writtenBytes: 8192, waitUs: 42_000 },
    '259:0': { name: 'nvme0n1', ios: 1, bytes: 4096, writtenBytes: 0, waitUs: 2000 },
  });
});

test('a multipath NVMe drive has the sum of its paths, whether or not the kernel counts on its head', () => {
  for (const head of ['0 0 0 0 0 0 0 0', '3 0 24 5 1 0 8 1']) {
    const text = [
      '   0       0 nvme0c0n1 1 0 8 2 0 0 0 0 0 2 2',
      ` 259       1 nvme0n1 ${head} 0 0 0`,
      '   0       0 nvme0c1n1 2 0 16 3 1 0 8 1 0 2 2',
      ' 259       9 nvme0n10 0 0 0 0 0 0 0 0 0 0 0',
    ].join('\n');
    assert.deepEqual(Object.fromEntries(parseDiskstats(text)), {
      '259:1': { name: 'nvme0n1', ios: 4, bytes: 32 * 512, writtenBytes: 4096, waitUs: 6000 },
    });
  }
});

test('the journal takes only what may be written to a cap file', () => {
  const read = (caps) => v.parse(v.object(DISK_SECTION.schema), { disks: [{ path: '/yarn', inode: 1, caps }] });
  for (const caps of [{}, { '8:0': { readBps: 1 } }]) assert.deepEqual(read(caps).disks[0].caps, caps);
  for (const caps of [{ sda: {} }, { '8:0 rbps=1': {} }, { '8:0': { speed: 1 } }, { '8:0': { readBps: -1 } }]) {
    assert.throws(() => read(caps), /Invalid/, JSON.stringify(caps));
  }
});
