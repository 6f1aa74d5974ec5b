// Starts the load of disk-load.c in cgroups, and reads and sets their caps without any of the daemon's code.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Cgroup, isV2 } from '../cgroups.js';
import { startIn } from '../loads.js';

const SCRATCH = mkdtempSync(join(tmpdir(), 'disk-load-'));
const LOAD = join(SCRATCH, 'disk-load');
execFileSync('cc', ['-O2', '-Wall', '-pthread', '-o', LOAD, fileURLToPath(new URL('disk-load.c', import.meta.url))]);
const V1_FILES = { rbps: 'read_bps', wbps: 'write_bps', riops: 'read_iops', wiops: 'write_iops' };
const v1FileOf = (limit) => `blkio.throttle.${V1_FILES[limit]}_device`;
let loads = 0;

export const BULK = { blockBytes: 2 ** 20, threads: 4 };

/** Written in full, since reading a hole would not reach the disk. */
export function dataFile(folder, name, mib) {
  const file = join(folder, name);
  execFileSync('dd', [
    'if=/dev/zero',
    `of=${file}`,
    'bs=1M',
    `count=${mib}`,
    'oflag=direct',
    'conv=fsync',
    'status=none',
  ]);
  return file;
}

/** By default one thread of small reads, each after the last: a load that only the disk holds back. */
export function diskCommand(file, how = {}) {
  const { writes = false, spills = false, blockBytes = 4096, threads = 1, pauseMs = 0, bytesPerSecond = 0 } = how;
  const countFile = join(SCRATCH, `count-${++loads}`);
  writeFileSync(countFile, Buffer.alloc(8));
  const mode = spills ? 'spill' : writes ? 'write' : 'read';
  const argv = [LOAD, countFile, file, mode, blockBytes, threads, pauseMs * 1e3, Math.round(bytesPerSecond)];
  return { argv, requests: () => Number(readFileSync(countFile).readBigUInt64LE()) };
}

export function useDisk(cgroup, file, how) {
  const { argv, requests } = diskCommand(file, how);
  return { ...startIn(cgroup, argv), requests };
}

/** As `ionice` names it, such as `idle` or `best-effort: prio 2`, for each thread. */
export const ioClassesOf = (threads) =>
  threads.map((tid) => execFileSync('ionice', ['--pid', String(tid)], { encoding: 'utf8' }).trim());

/** Has the kernel's own threads write the dirty pages back, as they would once there were gigabytes of them. */
export const keepFlushing = (folder) =>
  startIn(new Cgroup('/system.slice'), ['sh', '-c', `while :; do sync -f ${folder}; sleep 0.05; done`]);

/** The limits that are set for a disk, by io.max's names. */
export function capsOf(cgroup, disk) {
  const lineOf = (file) => new RegExp(`^${disk} (.*)$`, 'm').exec(cgroup.read(file))?.[1] ?? '';
  const pairs = isV2
    ? lineOf('io.max')
        .split(' ')
        .map((word) => word.split('='))
    : Object.keys(V1_FILES).map((limit) => [limit, lineOf(v1FileOf(limit))]);
  return Object.fromEntries(pairs.map(([limit, text]) => [limit, Number(text)]).filter(([, value]) => value > 0));
}

/** Null removes the limit. */
export function setCap(cgroup, disk, limit, value) {
  if (isV2) cgroup.write('io.max', `${disk} ${limit}=${value ?? 'max'}`);
  else cgroup.write(v1FileOf(limit), `${disk} ${value ?? 0}`);
}
