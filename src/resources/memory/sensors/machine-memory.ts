import { readFileSync } from 'node:fs';
import { system } from '../../../kernel/addon.js';
import { type Meminfo, parseMeminfo, parseShrinkableArcBytes, parseZoneinfo } from '../../../kernel/meminfo.js';
import { OpenFile } from '../../../kernel/open-file.js';
import { unlessGone } from '../../../model/errors.js';
import { monotonicMs } from '../../../model/units.js';

// /proc/zoneinfo has lines for every CPU, and is printed under each zone's lock.
const ZONES_KEPT = { roomyMs: 10_000, costs: 50 };
// The per-CPU lists can hold an eighth of the machine, so they matter from a little above that.
const ROOMY_PART = 0.2;

/** /proc/meminfo, with what MemAvailable leaves out although the kernel would use it before it killed. */
export class MachineMemoryReader {
  private readonly meminfo: OpenFile;
  private last: Meminfo | undefined;
  private slow = { atMs: Number.NEGATIVE_INFINITY, costMs: 0, reservedBytes: 0, perCpuBytes: 0, arcBytes: 0 };

  constructor(private readonly proc = '/proc') {
    this.meminfo = new OpenFile(`${proc}/meminfo`);
  }

  /** Its `freeBytes` are those that can be had before reclaim begins. */
  read(): Meminfo | undefined {
    if (this.slow.atMs === Number.NEGATIVE_INFINITY) this.readSlowFiles();
    const plain = parseMeminfo(this.meminfo.read(), this.slow.reservedBytes);
    this.last = plain;
    if (!plain) return undefined;
    const isRoomy = plain.availableBytes > ROOMY_PART * plain.totalBytes;
    const keptMs = isRoomy ? ZONES_KEPT.roomyMs : ZONES_KEPT.costs * this.slow.costMs;
    if (monotonicMs() - this.slow.atMs >= keptMs) this.readSlowFiles();
    const { reservedBytes, perCpuBytes, arcBytes } = this.slow;
    const availableBytes = plain.availableBytes + plain.unmappedBytes + perCpuBytes + arcBytes;
    const freeBytes = Math.max(0, plain.freeBytes - reservedBytes);
    return { ...plain, availableBytes, freeBytes: Math.min(freeBytes, availableBytes) };
  }

  /** Of the free and the available memory, since the last `read`. */
  readMovedBytes(): number | undefined {
    const { last } = this;
    const [, free, available] = /^MemFree: +(\d+) kB\nMemAvailable: +(\d+) kB$/m.exec(this.meminfo.read() ?? '') ?? [];
    if (!last || available === undefined) return undefined;
    return Math.max(
      Math.abs(1024 * Number(free) - last.freeBytes),
      Math.abs(1024 * Number(available) - last.availableBytes),
    );
  }

  close(): void {
    this.meminfo.close();
  }

  private readSlowFiles(): void {
    const atMs = monotonicMs();
    const read = (file: string): string => unlessGone(() => readFileSync(`${this.proc}/${file}`, 'utf8')) ?? '';
    const { reservedPages, perCpuPages } = parseZoneinfo(read('zoneinfo'));
    this.slow = {
      atMs,
      reservedBytes: reservedPages * system().pageSize(),
      perCpuBytes: perCpuPages * system().pageSize(),
      arcBytes: parseShrinkableArcBytes(read('spl/kstat/zfs/arcstats')),
      costMs: monotonicMs() - atMs,
    };
  }
}
