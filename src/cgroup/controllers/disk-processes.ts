import { readProc, readStat } from '../../kernel/processes.js';
import { addTraffic, NO_TRAFFIC, type Traffic } from '../../model/cgroup-values.js';
import { codeOf } from '../../model/errors.js';
import { MIB } from '../../model/units.js';
import { parseKeyed } from '../formats.js';

const MOST_PROCESSES = 256;
const PAGE_BYTES = 4096;

function readIo(pid: number): string | undefined {
  try {
    return readProc(pid, 'io');
  } catch (error) {
    // Another user's, without CAP_SYS_PTRACE.
    if (codeOf(error) === 'EACCES') return undefined;
    throw error;
  }
}

/** What a service reads or writes itself. Its count gains all of a child's as that ends, which spoils the interval. */
export class OwnBytes {
  private last = new Map<number, { bytes: number; reapedTicks: number | undefined }>();

  constructor(private readonly keys: readonly ('read_bytes' | 'write_bytes')[]) {}

  /** Since the last call, by pid. Undefined where that is unknown. */
  take(pids: readonly number[]): Map<number, number | undefined> {
    const { last } = this;
    this.last = new Map();
    const stepOf = (pid: number): number | undefined => {
      const earlierTicks = readStat(pid)?.reapedTicks;
      const text = readIo(pid);
      const bytes = this.keys.reduce((sum, key) => sum + (parseKeyed(text, `${key}:`) ?? 0), 0);
      this.last.set(pid, { bytes, reapedTicks: earlierTicks });
      const before = last.get(pid);
      return before && before.reapedTicks === readStat(pid)?.reapedTicks
        ? Math.max(0, bytes - before.bytes)
        : undefined;
    };
    return new Map(pids.map((pid) => [pid, stepOf(pid)]));
  }

  forget(): void {
    this.last.clear();
  }
}

/**
 * The next best count, for containers without a cgroup, and for v1 kernels that count only in cgroups with a limit, which
 * a pod's never has. /proc/PID/io names no disk, and has system calls in place of requests.
 */
export class ProcessTraffic {
  private last = new Map<number, { bytes: number; calls: number }>();

  /** Since the last call, of the processes that were there both times. */
  take(pids: number[]): Traffic {
    const { last } = this;
    this.last = new Map();
    let traffic = NO_TRAFFIC;
    for (const pid of pids.slice(-MOST_PROCESSES)) {
      const text = readIo(pid);
      if (!text) continue;
      const total = (...keys: string[]): number => keys.reduce((sum, key) => sum + (parseKeyed(text, key) ?? 0), 0);
      const now = { bytes: total('read_bytes:', 'write_bytes:'), calls: total('syscr:', 'syscw:') };
      this.last.set(pid, now);
      const before = last.get(pid) ?? now;
      const bytes = Math.max(0, now.bytes - before.bytes);
      // Calls include those on pipes and sockets, and leave out the faults of a mapped file.
      const ios = Math.max(bytes / MIB, Math.min(now.calls - before.calls, bytes / PAGE_BYTES));
      traffic = addTraffic(traffic, { bytes, ios });
    }
    return traffic;
  }

  forget(): void {
    this.last.clear();
  }
}
