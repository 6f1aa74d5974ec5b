import { constants, lstatSync, opendirSync } from 'node:fs';
import { system } from '../../../kernel/addon.js';
import { smooth } from '../../../model/timing/smoothing.js';
import { MIB, monotonicMs } from '../../../model/units.js';
import type { Processes } from '../sensors/writers.js';

// An executor holds some hundreds of jars open, and each costs a call. A round ends with the container that passes its time.
const MOST = { processes: 16, files: 4096, roundMs: 10 };
// Short files come and go between two looks, so one that is seen stands for more.
const UNSEEN = { newFileBytes: MIB, mostFactor: 20 };
const MEAN_MS = 3000;

type File = NonNullable<ReturnType<ReturnType<typeof system>['cachedFile']>>;

/** Undefined unless it is open for writing, which the link's own mode tells. */
function fileAt(link: string): File | undefined {
  try {
    return lstatSync(link).mode & constants.S_IWUSR ? system().cachedFile(link) : undefined;
  } catch {
    // It has been closed.
    return undefined;
  }
}

function filesOf(pids: number[]): Map<string, File> {
  const files = new Map<string, File>();
  let left = MOST.files;
  for (const pid of pids.slice(-MOST.processes)) {
    let fds: ReturnType<typeof opendirSync> | undefined;
    try {
      fds = opendirSync(`/proc/${pid}/fd`);
      for (let fd = fds.readSync(); fd && left-- > 0; fd = fds.readSync()) {
        const file = fileAt(`/proc/${pid}/fd/${fd.name}`);
        if (file) files.set(`${file.device} ${file.inode}`, file);
      }
    } catch {
      // It has ended, or may not be looked at.
    } finally {
      fds?.closeSync();
    }
  }
  return files;
}

interface Look {
  atMs: number;
  files: Map<string, File>;
  /** Bytes a second, by device. */
  growth: Map<number, number>;
}

function growthSince(before: Look, files: Look['files'], atMs: number): Look['growth'] {
  const added = new Map([...before.growth.keys()].map((device) => [device, 0]));
  for (const [key, { device, bytes }] of files) {
    const earlier = before.files.get(key);
    const grown = earlier ? Math.max(0, bytes - earlier.bytes) : Math.max(bytes, UNSEEN.newFileBytes);
    added.set(device, (added.get(device) ?? 0) + grown);
  }
  const spanMs = atMs - before.atMs;
  const meanOf = (device: number, bytes: number): number =>
    smooth(before.growth.get(device) ?? 0, (bytes * 1e3) / spanMs, spanMs, MEAN_MS);
  return new Map([...added].map(([device, bytes]) => [device, meanOf(device, bytes)]));
}

/** A process's count of bytes names no file system, but the growth of the files that it has open does. */
export class OpenFiles {
  private readonly looks = new Map<string, Look>();

  /** Looks at some of `writers`, in turn. `running` are all the containers. */
  look(writers: readonly Processes[], running: readonly string[]): void {
    for (const id of this.looks.keys()) if (!running.includes(id)) this.looks.delete(id);
    const lookedAtMs = ({ id }: Processes): number => this.looks.get(id)?.atMs ?? 0;
    const untilMs = monotonicMs() + MOST.roundMs;
    for (const { id, pids } of writers.toSorted((a, b) => lookedAtMs(a) - lookedAtMs(b))) {
      const before = this.looks.get(id);
      const files = filesOf(pids);
      const atMs = monotonicMs();
      this.looks.set(id, { atMs, files, growth: before ? growthSince(before, files, atMs) : new Map() });
      if (atMs >= untilMs) return;
    }
  }

  /** The part of all that it writes which goes to that device. */
  rateOn(id: string, device: number, bytesPerSecond: number): number {
    const growth = this.looks.get(id)?.growth;
    const there = growth?.get(device);
    if (!growth || !there) return 0;
    const total = [...growth.values()].reduce((sum, one) => sum + one);
    return Math.min((bytesPerSecond * there) / total, UNSEEN.mostFactor * there);
  }
}
