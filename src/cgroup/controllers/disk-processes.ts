import { readProc } from '../../kernel/processes.js';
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

/** What these processes and the children that they waited for have read from disks, or written to them or to the cache. */
export function processBytes(pids: readonly number[], key: 'read_bytes' | 'write_bytes'): number {
  return pids.slice(0, MOST_PROCESSES).reduce((sum, pid) => sum + (parseKeyed(readIo(pid), `${key}:`) ?? 0), 0);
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
