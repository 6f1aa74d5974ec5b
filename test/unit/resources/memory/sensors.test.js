// The counters of hosts that the tests do not have.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseReading } from '../../../../dist/cgroup/controllers/memory-stat.js';
import { system } from '../../../../dist/kernel/addon.js';
import { MachineMemoryReader } from '../../../../dist/resources/memory/sensors/machine-memory.js';
import { scratch } from '../../scratch.js';

const GIB = 2 ** 30;
const pages = (gib) => (gib * GIB) / system().pageSize();

function read(t, gibibytes, files = {}) {
  const all = { MemTotal: 256, MemFree: 1, MemAvailable: 10, ...gibibytes };
  const meminfo = Object.entries(all).map(([key, gib]) => `${key}:  ${gib * 2 ** 20} kB\n`);
  const reader = new MachineMemoryReader(scratch(t, { meminfo: meminfo.join(''), ...files }));
  t.after(() => reader.close());
  return Object.fromEntries(Object.entries(reader.read()).map(([key, bytes]) => [key, bytes / GIB]));
}

test('what kswapd keeps is not free, and the per-CPU lists are available', (t) => {
  const zoneinfo = `Node 0, zone Normal\n  high ${pages(18)}\n  managed ${pages(256)}\n  count: ${pages(1)}\n  count: ${pages(2)}\n`;
  const { freeBytes, availableBytes } = read(t, { MemFree: 17, MemAvailable: 100 }, { zoneinfo });
  assert.deepEqual([freeBytes, availableBytes], [0, 103]);
});

test('unmapped anonymous memory is available, and lazily freed memory is told from cache', (t) => {
  const lists = { 'Active(anon)': 90, 'Inactive(anon)': 10, 'Active(file)': 5, 'Inactive(file)': 25, Unevictable: 2 };
  const { availableBytes, lazyFreeBytes } = read(t, { ...lists, AnonPages: 110, Cached: 17, Buffers: 1, Shmem: 8 });
  assert.deepEqual([availableBytes, lazyFreeBytes], [14, 20]);
});

test('ZFS’s cache is available down to its least size', (t) => {
  const arcstats = `name type data\nc_min   4 ${8 * GIB}\nsize    4 ${128 * GIB}\nl2_size 4 7\n`;
  assert.equal(read(t, {}, { 'spl/kstat/zfs/arcstats': arcstats }).availableBytes, 130);
});

test('where memory.stat has no key for shared memory, tmpfs is still unreclaimable', () => {
  const stat = 'total_cache 900\ntotal_rss 50\ntotal_active_anon 650\ntotal_active_file 100\ntotal_inactive_file 200\n';
  const { unreclaimableBytes, cacheBytes } = parseReading(1, 950, stat);
  assert.deepEqual([unreclaimableBytes, cacheBytes], [650, 300]);
});
