import { lstat, readdir, readFile, readlink } from 'node:fs/promises';
import { readMemory } from '../../../cgroup/controllers/memory-stat.js';
import { parseKeyed } from '../../../cgroup/formats.js';
import { processesIn } from '../../../cgroup/tree.js';
import { system } from '../../../kernel/addon.js';
import type { Hierarchies } from '../../../model/topology.js';
import { MIB } from '../../../model/units.js';
import type { Scan } from '../model.js';

const MOST = { processes: 64, descriptors: 512 };
// Small files come and go, and would make the same data look like other data.
const LEAST_FILE_BYTES = MIB;
const NOT_ON_DISK = /^\/(dev|proc|sys)\/|^\/(memfd:|SYSV)/;
const OWNER_MAY_READ = 0o400;

type Files = Map<number, number>;

const totalOf = (files: Files): number => [...files.values()].reduce((sum, bytes) => sum + bytes, 0);

/** Mapped files by inode. Those with code in them are libraries, of which little is ever read. */
export function parseMappedData(maps: string): Files {
  const files: Files = new Map();
  const code: number[] = [];
  for (const [, from = '', to = '', flags = '', inode, name = ''] of maps.matchAll(
    /^(\w+)-(\w+) (\S+) \S+ \S+ (\d+) +(\/.*)$/gm,
  )) {
    if (flags.includes('x') || NOT_ON_DISK.test(name)) code.push(Number(inode));
    files.set(Number(inode), (files.get(Number(inode)) ?? 0) + Number.parseInt(to, 16) - Number.parseInt(from, 16));
  }
  for (const inode of code) files.delete(inode);
  return files;
}

/** Adds the position in each file to `passed`. */
async function readOpenData(pid: number, passed: Files): Promise<Files> {
  const files: Files = new Map();
  for (const fd of (await readdir(`/proc/${pid}/fd`)).slice(0, MOST.descriptors)) {
    const link = `/proc/${pid}/fd/${fd}`;
    try {
      const file = system().cachedFile(link);
      if (!file || file.bytes < LEAST_FILE_BYTES) continue;
      const isRead = ((await lstat(link)).mode & OWNER_MAY_READ) !== 0;
      if (!isRead || NOT_ON_DISK.test(await readlink(link))) continue;
      files.set(file.inode, file.bytes);
      const position = Number(
        /^pos:\s+(\d{1,15})$/m.exec(await readFile(`/proc/${pid}/fdinfo/${fd}`, 'utf8'))?.[1] ?? 0,
      );
      passed.set(file.inode, Math.max(passed.get(file.inode) ?? 0, Math.min(position, file.bytes)));
    } catch {
      // Closed meanwhile.
    }
  }
  return files;
}

/** Asynchronous, because these files wait for locks that a thrashing process may hold. */
export async function scanPod({ cpu, memory }: Hierarchies, pod: string): Promise<Scan> {
  const pids = processesIn(cpu, pod).slice(0, MOST.processes);
  const read = (pid: number, file: string): Promise<string> => readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');
  const files: Files = new Map();
  const passed: Files = new Map();
  for (const pid of pids) {
    const open = await readOpenData(pid, passed).catch((): Files => new Map());
    for (const [inode, bytes] of [...parseMappedData(await read(pid, 'maps')), ...open]) {
      if (bytes >= LEAST_FILE_BYTES) files.set(inode, Math.max(bytes, files.get(inode) ?? 0));
    }
  }
  // Refaults first: what is read in between then makes the data look larger, and never smaller.
  const refaultedBytes = memory && readMemory(memory, pod)?.refaultedBytes;
  const counters: string[] = [];
  for (const pid of pids) counters.push(await read(pid, 'io'));
  const total = (key: string): number => counters.reduce((sum, text) => sum + (parseKeyed(text, `${key}:`) ?? 0), 0);
  return {
    readBytes: total('read_bytes'),
    writtenBytes: total('write_bytes'),
    refaultedBytes,
    files: { bytes: totalOf(files), key: [...files.keys()].sort().join() },
    passedBytes: totalOf(passed),
  };
}
