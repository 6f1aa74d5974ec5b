import { DISK_LIMITS, type DiskCaps, type DiskLimits, type Traffic } from '../../model/cgroup-values.js';
import { parseCount } from '../formats.js';

// Parsers for the files that have a line for each disk. The keys of what they return are `MAJOR:MINOR`.

const SECTOR_BYTES = 512;
const DISK_ID = /^\d+:\d+$/;
export const IO_MAX_KEYS = { readBps: 'rbps', writeBps: 'wbps', readIops: 'riops', writeIops: 'wiops' } as const;

function linesOf(text: string): [id: string, words: string[]][] {
  return text.split('\n').flatMap((line) => {
    const words = line.trim().split(/\s+/);
    // In io.stat, some kernels end no line for a disk without counts. What follows is the last disk's.
    const ids = words.splice(0, words.findLastIndex((word) => DISK_ID.test(word)) + 1);
    return ids.flatMap((id, at): [string, string[]][] =>
      DISK_ID.test(id) ? [[id, at === ids.length - 1 ? words : []]] : [],
    );
  });
}

function fieldOf(words: string[], key: string): number | undefined {
  return parseCount(words.find((word) => word.startsWith(`${key}=`))?.slice(key.length + 1));
}

export function parseIoStat(text: string): Map<string, Traffic> {
  return new Map(
    linesOf(text).map(([id, words]) => {
      const both = (unit: string): number => (fieldOf(words, `r${unit}`) ?? 0) + (fieldOf(words, `w${unit}`) ?? 0);
      return [id, { bytes: both('bytes'), ios: both('ios') }];
    }),
  );
}

/** v1's io_service_bytes and io_serviced. Their `Total` includes discards, which move no data. */
export function parseBlkioStat(bytesText: string, iosText: string): Map<string, Traffic> {
  const totals = new Map<string, Traffic>();
  for (const [unit, text] of [['bytes', bytesText] as const, ['ios', iosText] as const]) {
    for (const [id, [kind, count]] of linesOf(text)) {
      if (kind !== 'Read' && kind !== 'Write') continue;
      const total = totals.get(id) ?? { bytes: 0, ios: 0 };
      total[unit] += parseCount(count) ?? 0;
      totals.set(id, total);
    }
  }
  return totals;
}

/** `textOf` gives the file that holds a limit: io.max for all four, or one of v1's. */
export function parseCaps(textOf: (limit: keyof DiskLimits) => string): DiskCaps {
  const caps: DiskCaps = {};
  for (const limit of DISK_LIMITS) {
    for (const [id, words] of linesOf(textOf(limit))) {
      const value = fieldOf(words, IO_MAX_KEYS[limit]) ?? parseCount(words[0]);
      if (value) caps[id] = { ...caps[id], [limit]: value };
    }
  }
  return caps;
}

export interface DiskTotals extends Traffic {
  name: string;
  writtenBytes: number;
  waitUs: number;
}

/** The disk that programs use, for one of the hidden paths of a multipath NVMe drive. */
export function nvmeHeadOf(name: string): string | undefined {
  const [, subsystem, namespace] = /^(nvme\d+)c\d+(n\d+)$/.exec(name) ?? [];
  return subsystem && subsystem + namespace;
}

/**
 * /proc/diskstats, partitions included, without what has never been used. Some kernels count a multipath NVMe drive
 * only on its paths, for all of which they may print 0:0, so their sum stands for the drive.
 */
export function parseDiskstats(text: string): Map<string, DiskTotals> {
  const disks = new Map<string, DiskTotals>();
  const heads = new Map<string, DiskTotals>();
  for (const line of text.split('\n')) {
    // Most loop and RAM devices have never been used.
    if (/^\s*\d+\s+\d+ \S+ 0 0 0 0 0 /.test(line)) continue;
    const [major, minor, name, ...counts] = line.trim().split(/\s+/);
    // Four figures for reads, and then the same four for writes.
    const at = (index: number): number => parseCount(counts[index]) ?? Number.NaN;
    const both = (index: number): number => at(index) + at(index + 4);
    if (!name || !(both(0) > 0 && both(2) + both(3) >= 0)) continue;
    const head = nvmeHeadOf(name);
    const { ios = 0, bytes = 0, writtenBytes = 0, waitUs = 0 } = heads.get(head ?? '') ?? {};
    (head ? heads : disks).set(head ?? `${major}:${minor}`, {
      name: head ?? name,
      ios: ios + both(0),
      bytes: bytes + both(2) * SECTOR_BYTES,
      writtenBytes: writtenBytes + at(6) * SECTOR_BYTES,
      waitUs: waitUs + both(3) * 1e3,
    });
  }
  for (const [name, totals] of heads) {
    const [, major, minor] = new RegExp(`^\\s*(\\d+)\\s+(\\d+) ${name} `, 'm').exec(text) ?? [];
    if (major) disks.set(`${major}:${minor}`, totals);
  }
  return disks;
}
