// Files of cgroups and /proc: printed as the kernel prints them and read back, then damaged, then stretched.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { promises, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import {
  parseBlkioStat,
  parseCaps,
  parseDiskstats,
  parseIoStat,
} from '../../../dist/cgroup/controllers/disk-formats.js';
import { parseReading, parseRefaultedBytes } from '../../../dist/cgroup/controllers/memory-stat.js';
import { readRunDelayUs } from '../../../dist/cgroup/controllers/threads.js';
import { podUidOf } from '../../../dist/cgroup/discovery/pod-paths.js';
import { parseBandwidth, parseCount, parseKeyed, parseLimit, parsePressure } from '../../../dist/cgroup/formats.js';
import { parseMembership } from '../../../dist/cgroup/membership.js';
import { parseHierarchies } from '../../../dist/cgroup/mounts.js';
import { system } from '../../../dist/kernel/addon.js';
import { parseMeminfo, parseZoneinfo } from '../../../dist/kernel/meminfo.js';
import { readAnonBytes, readStat } from '../../../dist/kernel/processes.js';
import { formatIds, parseIds } from '../../../dist/model/id-list.js';
import { parseNodeMemory } from '../../../dist/resources/cpuset/sensors/node-memory.js';
import { parseNumaStat } from '../../../dist/resources/cpuset/sensors/numa-stat.js';
import { LingeringExits } from '../../../dist/resources/disk/writer/exits.js';
import { parseMappedData } from '../../../dist/resources/memory/sensors/working-set.js';
import { findNodeManager } from '../../../dist/yarn/node-manager/process.js';
import { assertFinite, check, damaged, stretched, unlessHung } from '../properties.js';
import { pretendFiles, replaceFs, scratch } from '../scratch.js';

const count = fc.integer({ min: 1, max: 2 ** 40 });
const counts = (length) => fc.array(count, { minLength: length, maxLength: length });
const lines = (rows) => rows.map((row) => `${row}\n`).join('');
const disks = (figures) =>
  fc
    .array(figures, { minLength: 1, maxLength: 4 })
    .map((all) => all.map((one, index) => [`${index % 2 ? 8 : 259}:${index * 16}`, one]));
const byDisk = (all, valueFor) => new Map(all.map(([id, one]) => [id, valueFor(one, id)]));
const oddName = fc.string({ unit: fc.constantFrom(...'ab0 :-\\)(\t\r\u2028é', ' - ', '\\040'), minLength: 1 });
const oddPath = fc.array(oddName, { maxLength: 3 }).map((names) => `/${names.join('/')}`);
const octal = (path) => path.replace(/[ \t\n\\]/g, (sign) => `\\${sign.charCodeAt(0).toString(8).padStart(3, '0')}`);

const meminfo = (sizes, prefix = '') =>
  lines(Object.entries(sizes).map(([key, size]) => `${prefix}${key}: ${String(size).padStart(8)} kB`));

const PID = 2 ** 30;
const CGROUP = { version: 1, mountPoint: '/pretended' };
const procFiles = {};
const fromProc = (file, read) => (text) => {
  procFiles[`/proc/${PID}/${file}`] = text;
  return read(PID);
};
function hierarchiesOrNone(text) {
  try {
    return parseHierarchies(text);
  } catch (error) {
    assert.match(error.message, /^no cgroup hierarchy/);
    return undefined;
  }
}

/** A parser, and pairs of a text and what it means. */
const FORMATS = {
  'a count': [parseCount, count.map((n) => [`${n}\n`, n])],
  'a memory limit': [
    parseLimit,
    fc.oneof(
      count.map((n) => [`${n}\n`, n]),
      fc.constantFrom(['max\n', undefined], ['9223372036854771712\n', undefined]),
    ),
  ],
  'a keyed file': [
    (text) => parseKeyed(text, 'oom'),
    fc
      .tuple(fc.shuffledSubarray(['oom', 'oom_kill', 'under_oom', 'o', 'oom0']), counts(5))
      .map(([keys, values]) => [
        lines(keys.map((key, index) => `${key} ${values[index]}`)),
        values[keys.indexOf('oom')],
      ]),
  ],
  'a pressure file': [
    parsePressure,
    counts(2).map(([someUs, fullUs]) => [
      `some avg10=1.00 avg60=0.50 avg300=0.00 total=${someUs}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=${fullUs}\n`,
      { someUs, fullUs },
    ]),
  ],
  'cpu.max': [
    parseBandwidth,
    fc
      .tuple(fc.option(count), count)
      .map(([quotaUs, periodUs]) => [`${quotaUs ?? 'max'} ${periodUs}\n`, { quotaUs, periodUs }]),
  ],
  'a list of ids': [
    parseIds,
    // Runs with gaps between them, and a run of one has no dash.
    fc.array(fc.tuple(fc.integer({ min: 2, max: 400 }), fc.nat(3)), { minLength: 1 }).map((steps) => {
      let last = -2;
      const runs = steps.map(([gap, more]) => {
        const first = last + gap;
        last = first + more;
        return Array.from({ length: more + 1 }, (_, index) => first + index);
      });
      const text = runs.map((run) => (run.length > 1 ? `${run[0]}-${run.at(-1)}` : run[0])).join();
      assert.equal(formatIds(runs.flat()), text);
      return [`${text}\n`, runs.flat()];
    }),
  ],
  ...Object.fromEntries(
    [
      ['v1', 'hierarchical_anon', ['anon=9', 'hierarchical_total=9', 'hierarchical_anon=9']],
      ['v2', 'anon', ['anon_thp', 'active_anon', 'anon']],
    ].map(([version, key, heads]) => [
      `memory.numa_stat of ${version}`,
      [
        (text) => parseNumaStat(text, key),
        fc
          .uniqueArray(fc.tuple(fc.nat(1023), count), { minLength: 1, selector: ([node]) => node })
          .map((nodes) => [
            lines(heads.map((head, index) => head + nodes.map(([id, size]) => ` N${id}=${size + 2 - index}`).join(''))),
            new Map(nodes),
          ]),
      ],
    ]),
  ),
  'a NUMA node’s meminfo': [
    parseNodeMemory,
    counts(6).map(([total, free, active, inactive, dirty, writeback]) => [
      meminfo(
        {
          MemTotal: total,
          MemFree: free,
          Active: 1,
          'Active(file)': active,
          'Inactive(file)': inactive,
          Dirty: dirty,
          Writeback: writeback,
          WritebackTmp: 1,
        },
        'Node 12 ',
      ),
      { totalBytes: total * 1024, roomBytes: (free + Math.max(0, inactive + active / 2 - dirty - writeback)) * 1024 },
    ]),
  ],
  '/proc/meminfo': [
    (text) => {
      const memory = parseMeminfo(text);
      assertFinite(memory);
      return memory && [memory.totalBytes, memory.freeBytes, memory.availableBytes, memory.activeCacheBytes];
    },
    counts(4).map(([total, free, available, active]) => [
      meminfo({ MemTotal: total, MemFree: free, MemAvailable: available, Active: 1, 'Active(file)': active }),
      [total, free, available, active].map((kibibytes) => kibibytes * 1024),
    ]),
  ],
  '/proc/zoneinfo': [
    parseZoneinfo,
    counts(4).map(([high, protection, first, second]) => [
      lines([
        ...['Node 0, zone    DMA32', `        high     ${high}`, `        managed  ${2 ** 42}`],
        ...[`        protection: (0, 1, ${protection})`, `              count: ${first}`, '              high:  9'],
        ...['Node 0, zone   Normal', '        high     7', '        managed  5', `              count:    ${second}`],
      ]),
      { reservedPages: high + protection + 5, perCpuPages: first + second },
    ]),
  ],
  'the count of refaults': [
    parseRefaultedBytes,
    fc
      .tuple(count, fc.constantFrom('', '_file'))
      .map(([pages, suffix]) => [
        lines(['workingset_refault_anon 7', `workingset_refault${suffix} ${pages}`]),
        pages * system().pageSize(),
      ]),
  ],
  '/proc/PID/status': [
    fromProc('status', () => {
      procFiles[`${CGROUP.mountPoint}/a/cgroup.procs`] = `${PID}\n`;
      const exits = new LingeringExits(CGROUP);
      return exits.find(['/a']).concat(exits.find(['/a'])).length > 0;
    }),
    fc
      .tuple(fc.constantFrom(...'RSDZ'), fc.bigInt(0n, 2n ** 64n - 1n), fc.bigInt(0n, 2n ** 64n - 1n))
      .map(([state, own, shared]) => [
        lines([
          'Name:\tState: Z',
          `State:\t${state} (some)`,
          ...Object.entries({ SigPnd: own, ShdPnd: shared, SigBlk: 256n }).map(
            ([key, bits]) => `${key}:\t${bits.toString(16).padStart(16, '0')}`,
          ),
        ]),
        state === 'Z' || ((own | shared) & 256n) > 0n,
      ]),
  ],
  'io.stat': [
    parseIoStat,
    disks(counts(5)).map((all) => [
      lines(all.map(([id, [a, b, c, d, e]]) => `${id} rbytes=${a} wbytes=${b} rios=${c} wios=${d} dbytes=${e} dios=1`)),
      byDisk(all, ([a, b, c, d]) => ({ bytes: a + b, ios: c + d })),
    ]),
  ],
  'blkio’s counts': [
    (text) => parseBlkioStat(text, text),
    disks(counts(3)).map((all) => [
      lines(all.flatMap(([id, [a, b, c]]) => [`${id} Read ${a}`, `${id} Write ${b}`, `${id} Total ${a + b + c}`])),
      byDisk(all, ([a, b]) => ({ bytes: a + b, ios: a + b })),
    ]),
  ],
  'io.max': [
    (text) => parseCaps(() => text),
    disks(counts(2)).map((all) => [
      lines(all.map(([id, [a, b]]) => `${id} rbps=${a} wbps=max riops=max wiops=${b}`)),
      Object.fromEntries(byDisk(all, ([readBps, writeIops]) => ({ readBps, writeIops }))),
    ]),
  ],
  diskstats: [
    parseDiskstats,
    disks(counts(11)).map((all) => [
      lines(all.map(([id, figures]) => `   ${id.replace(':', '      ')} sd ${figures.join(' ')}`)),
      byDisk(all, ([reads, , read, readMs, writes, , written, writeMs]) => ({
        name: 'sd',
        ios: reads + writes,
        bytes: 512 * read + 512 * written,
        writtenBytes: 512 * written,
        waitUs: 1000 * readMs + 1000 * writeMs,
      })),
    ]),
  ],
  ...Object.fromEntries(
    [
      [1, ['rss', 'shmem', 'active_file', 'inactive_file', 'dirty'].map((key) => `total_${key}`)],
      [2, ['anon', 'shmem', 'active_file', 'inactive_file', 'file_dirty']],
    ].map(([version, keys]) => [
      `memory.stat of v${version}`,
      [
        (text) => {
          const reading = parseReading(version, 1, text);
          assertFinite(reading);
          return reading && [reading.unreclaimableBytes, reading.cacheBytes, reading.dirtyBytes];
        },
        counts(5).map((values) => [
          lines(['rss 7', 'active_anon 9', ...keys.map((key, index) => `${key} ${values[index]}`)]),
          [values[0] + values[1], values[2] + values[3], values[4]],
        ]),
      ],
    ]),
  ),
  '/proc/PID/cgroup': [
    (text) => ['cpu', ''].map((name) => parseMembership(text, { name })),
    fc.tuple(oddPath, oddPath, oddPath).map(([a, b, c]) => [`3:cpuset:${a}\n2:cpuacct,cpu:${b}\n0::${c}\n`, [b, c]]),
  ],
  mountinfo: [
    (text) => hierarchiesOrNone(text)?.cpu,
    fc
      .tuple(oddPath, oddPath, fc.subarray([' shared:1', ' master:2']), fc.oneof(oddName, fc.constantFrom('-', '')))
      .map(([root, mountPoint, tags, source]) => [
        lines([
          '1 0 8:1 / / rw - ext4 /dev/sda1 rw',
          `2 1 0:9 ${octal(root)} ${octal(mountPoint)} rw${tags.join('')} - cgroup ${octal(source)} rw,cpu`,
        ]),
        { version: 1, mountPoint, root, name: 'cpu' },
      ]),
  ],
  '/proc/PID/stat': [
    fromProc(`task/${PID}/stat`, readStat),
    fc
      .tuple(oddName, counts(6), fc.boolean())
      .map(([name, [parent, session, user, kernel, threads, startTime], isDoomed]) => [
        `${PID} (${name}\n) S ${parent} 1 ${session}${' 0'.repeat(7)} ${user} ${kernel} 7 7 20 0 ${threads} 0 ${startTime}${' 0'.repeat(8)} ${isDoomed ? 258 : 2} 0\n`,
        {
          pid: PID,
          name: `${name}\n`,
          state: 'S',
          parent,
          session,
          startTime,
          cpuTicks: user + kernel,
          reapedTicks: 14,
          threads,
          isFork: false,
          isExiting: false,
          isDoomed,
        },
      ]),
  ],
  '/proc/PID/statm': [
    fromProc('statm', readAnonBytes),
    counts(2).map(([own, shared]) => [`99 ${own + shared} ${shared} 1 0 5 0\n`, own * system().pageSize()]),
  ],
  '/proc/PID/schedstat': [
    fromProc(`task/${PID}/schedstat`, readRunDelayUs),
    counts(2).map(([runNs, delayUs]) => [`${runNs} ${delayUs}000 7\n`, delayUs]),
  ],
  'a pod’s cgroup name': [
    (path) => podUidOf(path),
    fc
      .uuid()
      .chain((uid) =>
        fc.constantFrom(
          [`/kubepods/burstable/pod${uid}`, uid],
          [`/kubepods.slice/kubepods-pod${uid.replaceAll('-', '_')}.slice`, uid],
          [`/hadoop-yarn/pod${uid}`, undefined],
        ),
      ),
  ],
};

for (const [name, [parse, pairs]] of Object.entries(FORMATS)) {
  test(`${name} is read back, and no damage gives NaN or a hang`, (t) => {
    pretendFiles(t, procFiles);
    check(fc.property(pairs, ([text, meant]) => assert.deepEqual(parse(text), meant)));
    check(
      fc.property(damaged(pairs.map(([text]) => text)), (text) => assertFinite(parse(text))),
      1000,
    );
    // A cgroup's path is no longer than PATH_MAX.
    const length = name.startsWith('a pod') ? 4096 : undefined;
    const [[sample]] = fc.sample(pairs, { seed: 2, numRuns: 1 });
    for (const text of stretched(sample.slice(0, 120), length)) assertFinite(unlessHung(() => parse(text)));
  });
}

test('a list of ids in any order is a set, and one that is malformed or huge is refused', () => {
  check(
    fc.property(fc.array(fc.tuple(fc.nat(40), fc.nat(40)), { minLength: 1, maxLength: 3 }), (ranges) => {
      const named = Array.from({ length: 41 }, (_, id) => id).filter((id) =>
        ranges.some(([a, b]) => a <= id && id <= b),
      );
      const text = ranges.map((range) => range.join('-')).join();
      assert.deepEqual(parseIds(text), ranges.every(([a, b]) => a <= b) ? named : undefined);
    }),
  );
  for (const text of ['1,', '-1', 'a', '1-', '1 2', '0-65536', '0-65535,'.repeat(100_000).concat(0)])
    assert.equal(
      unlessHung(() => parseIds(text)),
      undefined,
    );
});

test('a NodeManager is known by a listening socket in /proc/PID/net, on an address of its own', async (t) => {
  const proc = `/proc/${PID}`;
  const links = { [`${proc}/fd/3`]: 'socket:[77]', [`${proc}/ns/net`]: 'net:[1]' };
  const folders = { '/proc': [String(PID)], [`${proc}/fd`]: ['3'] };
  const { readFile } = promises;
  const mainClass = 'java\0org.apache.hadoop.yarn.server.nodemanager.NodeManager\0';
  t.mock.method(promises, 'readFile', async (path, ...rest) =>
    path === `${proc}/cmdline` ? mainClass : readFile(path, ...rest),
  );
  replaceFs(t, 'readdirSync', (real, path) => folders[path] ?? real(path));
  replaceFs(t, 'readlinkSync', (real, path) => links[path] ?? real(path));
  pretendFiles(t, procFiles);
  const isFound = async (tcp, routes) => {
    procFiles[`${proc}/task/${PID}/stat`] = `${PID} (java) S${' 1'.repeat(40)}\n`;
    Object.assign(procFiles, { [`${proc}/net/tcp`]: '', [`${proc}/net/tcp6`]: tcp, [`${proc}/net/fib_trie`]: routes });
    // Nothing is sent: it only reads files.
    return (await findNodeManager('http://192.0.2.1:8042'))?.pid === PID;
  };
  const port = fc.constantFrom('1F6A', '1F6B');
  const sockets = fc.array(fc.tuple(port, port, fc.constantFrom('0A', '01'), fc.constantFrom(77, 777)));
  const routes = fc.array(
    fc.tuple(fc.constantFrom('192.0.2.1', '192.0.2.11'), fc.constantFrom('host LOCAL', 'link BROADCAST')),
  );
  const tcpOf = (all) =>
    lines(
      all.map(
        ([own, other, state, inode], row) =>
          `  ${row}: 00000000:${own} 00000000:${other} ${state} 0:0 00:0 0  77  77 ${inode} 1`,
      ),
    );
  const trieOf = (all) => lines(all.map(([address, kind]) => `     |-- ${address}\n        /32 ${kind}`));
  await check(
    fc.asyncProperty(sockets, routes, async (rows, known) => {
      const listens = rows.some(([own, , state, inode]) => `${own} ${state} ${inode}` === '1F6A 0A 77');
      const isOwn = known.some((route) => route.join() === '192.0.2.1,host LOCAL');
      assert.equal(await isFound(tcpOf(rows), trieOf(known)), listens && isOwn);
    }),
  );
});

test('/proc/PID/maps gives the size of each file of data', () => {
  const file = fc.record({ parts: fc.array(count, { minLength: 1, maxLength: 3 }), isCode: fc.boolean() });
  const rowOf = (inode, bytes, flags) => `1000-${(4096 + bytes).toString(16)} ${flags} 00000000 08:01 ${inode}   /a b`;
  check(
    fc.property(fc.array(file), (files) => {
      const rows = files.flatMap(({ parts, isCode }, index) =>
        parts.map((bytes, part) => rowOf(index + 1, bytes, isCode && part === 0 ? 'r-xp' : 'r--s')),
      );
      const sizes = files.flatMap(({ parts, isCode }, index) =>
        isCode ? [] : [[index + 1, parts.reduce((a, b) => a + b)]],
      );
      assert.deepEqual(parseMappedData(lines(['0-1000 rw-p 00000000 00:00 0   [heap]', ...rows])), new Map(sizes));
    }),
  );
});

test('the cgroup mount that is found is one that a path still reaches', () => {
  const point = fc
    .array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 3 })
    .map((names) => `/${names.join('/')}`);
  check(
    fc.property(fc.array(fc.tuple(point, fc.boolean())), (mounts) => {
      // Each mount hides those at and beneath its point, and lands on the deepest that is left above it.
      let visible = [{ id: 1, at: '' }];
      const rows = mounts.map(([at, isCgroup], index) => {
        const [parent] = visible
          .filter((one) => `${at}/`.startsWith(`${one.at}/`))
          .sort((a, b) => b.at.length - a.at.length);
        visible = [...visible.filter((one) => !`${one.at}/`.startsWith(`${at}/`)), { id: index + 2, at, isCgroup }];
        return `${index + 2} ${parent.id} 0:1 /${index + 2} ${at} rw - ${isCgroup ? 'cgroup2' : 'tmpfs'} none rw`;
      });
      const first = visible.find(({ isCgroup }) => isCgroup);
      assert.equal(
        hierarchiesOrNone(lines(['1 0 8:1 / / rw - ext4 a rw', ...rows]))?.cpu.root,
        first && `/${first.id}`,
      );
    }),
    1000,
  );
});

test('mounts that have piled up on one point are no hang', () => {
  const rows = Array.from({ length: 30_000 }, (_, id) => `${id + 1} ${id} 0:1 /${id} /c rw - cgroup2 none rw`);
  assert.equal(unlessHung(() => parseHierarchies(lines(rows))).cpu.root, '/29999');
});

test('a real process cannot hide its parent behind its name', (t) => {
  const program = join(scratch(t), ') Z 1 1\n(1) ');
  symlinkSync(process.execPath, program);
  const child = spawn(program, ['-e', 'process.stdin.resume()']);
  t.after(() => child.stdin.end());
  assert.equal(readStat(child.pid).parent, process.pid);
});
