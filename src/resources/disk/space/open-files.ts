import { constants, lstatSync, readdirSync } from 'node:fs';
import { system } from '../../../kernel/addon.js';
import { MIB } from '../../../model/units.js';
import type { Processes } from '../sensors/writers.js';

// An executor holds some hundreds of jars open, and each costs a call.
const MOST = { containers: 12, processes: 16, files: 4096 };
// More than a log grows by between two looks.
const LEAST_GROWTH_BYTES = MIB;
const REMEMBERED_MS = 10_000;

function sizesOf(pids: number[], devices: number[]): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const pid of pids.slice(-MOST.processes)) {
    try {
      for (const fd of readdirSync(`/proc/${pid}/fd`).slice(-MOST.files)) {
        const file = fileAt(`/proc/${pid}/fd/${fd}`);
        if (file && devices.includes(file.device)) sizes.set(`${file.device} ${file.inode}`, file.bytes);
      }
    } catch {
      // It has ended, or may not be looked at.
    }
  }
  return sizes;
}

function fileAt(path: string): ReturnType<ReturnType<typeof system>['cachedFile']> {
  try {
    // Only a file that is open for writing has that right on its link.
    return lstatSync(path).mode & constants.S_IWUSR ? system().cachedFile(path) : undefined;
  } catch {
    // It has been closed.
    return undefined;
  }
}

/** A process's count of bytes names no file system, but the files that it has open do. */
export class OpenFiles {
  /** The container that was looked at longest ago comes first. */
  private readonly known = new Map<string, { sizes: Map<string, number>; seenAtMs: Map<number, number> }>();

  /** Looks at a few of `writers`, in turn. `running` are all the containers. */
  look(writers: readonly Processes[], running: readonly string[], devices: number[], atMs: number): void {
    for (const id of this.known.keys()) if (!running.includes(id)) this.known.delete(id);
    const order = [...this.known.keys()];
    const due = writers.toSorted((a, b) => order.indexOf(a.id) - order.indexOf(b.id)).slice(0, MOST.containers);
    for (const { id, pids } of due) {
      const before = this.known.get(id);
      const sizes = sizesOf(pids, devices);
      const seenAtMs = before?.seenAtMs ?? new Map<number, number>();
      for (const [file, bytes] of before ? sizes : []) {
        const earlier = before?.sizes.get(file);
        if (earlier === undefined || bytes - earlier >= LEAST_GROWTH_BYTES)
          seenAtMs.set(Number.parseInt(file, 10), atMs);
        else sizes.set(file, earlier);
      }
      this.known.delete(id);
      this.known.set(id, { sizes, seenAtMs });
    }
  }

  /** Whether it has lately made a file there, or added to one. */
  writesOn(id: string, device: number, atMs: number): boolean {
    return atMs - (this.known.get(id)?.seenAtMs.get(device) ?? Number.NEGATIVE_INFINITY) < REMEMBERED_MS;
  }
}
