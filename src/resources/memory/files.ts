import { parseKeyed, parseLimit } from '../../cgroup/formats.js';
import { OpenCgroup } from '../../cgroup/open-cgroup.js';
import { inodeOf } from '../../cgroup/tree.js';
import type { BackgroundCall } from '../../kernel/addon.js';
import { unlessGone } from '../../model/errors.js';
import type { Cgroup, Hierarchy } from '../../model/topology.js';

const FILES = {
  1: { limit: 'memory.limit_in_bytes', none: -1, reclaim: 'memory.force_empty' },
  2: { limit: 'memory.high', none: 'max', reclaim: 'memory.reclaim' },
} as const;

/** The one writer of memory settings, for v1 and v2. */
export class MemoryFiles {
  readonly names: (typeof FILES)[1 | 2];
  readonly canReclaim: boolean;

  private constructor(
    readonly cgroup: Cgroup,
    readonly hierarchy: Hierarchy,
    private readonly directory: OpenCgroup,
  ) {
    this.names = FILES[hierarchy.version];
    this.canReclaim = directory.canWrite(this.names.reclaim);
  }

  /** Undefined if there is no such cgroup, or its memory cannot be limited. */
  static open(memory: Hierarchy, path: string, inode = inodeOf(memory, path)): MemoryFiles | undefined {
    if (inode === undefined) return undefined;
    const directory = OpenCgroup.open(memory, { path, inode });
    if (directory?.canWrite(FILES[memory.version].limit)) return new MemoryFiles({ path, inode }, memory, directory);
    directory?.close();
    return undefined;
  }

  readLimit(): number | null {
    return parseLimit(this.directory.read(this.names.limit)) ?? null;
  }

  /** Elastic memory control turns the kernel's OOM killer off, and then a lower limit would hang the containers. */
  isElastic(): boolean {
    return (
      parseKeyed(
        unlessGone(() => this.directory.read('memory.oom_control')),
        'oom_kill_disable',
      ) === 1
    );
  }

  /** It reclaims down to the limit before it returns. On v1 an interrupted write leaves the old limit. */
  startLimit(bytes: number | null): BackgroundCall {
    return this.directory.startWrite(this.names.limit, bytes ?? this.names.none);
  }

  /** v1 takes no amount, and goes on until it is interrupted. */
  startReclaim(bytes: number): BackgroundCall {
    return this.directory.startWrite(this.names.reclaim, bytes);
  }

  /** A rise has nothing to reclaim, and so does not block. */
  raiseLimit(bytes: number | null): void {
    this.directory.write(this.names.limit, bytes ?? this.names.none);
  }

  close(): void {
    this.directory.close();
  }
}
