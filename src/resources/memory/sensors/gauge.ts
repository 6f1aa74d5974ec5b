import {
  lowestLimit,
  MEMORY_FILES,
  type MemoryReading,
  parseReading,
  refreshStats,
} from '../../../cgroup/controllers/memory-stat.js';
import { countOnlineCpus } from '../../../cgroup/discovery/node-size.js';
import { parseCount } from '../../../cgroup/formats.js';
import { fileOf } from '../../../cgroup/tree.js';
import { system } from '../../../kernel/addon.js';
import { parseMeminfo } from '../../../kernel/meminfo.js';
import { OpenFile } from '../../../kernel/open-file.js';
import type { Hierarchy } from '../../../model/topology.js';
import { MIB, monotonicMs } from '../../../model/units.js';

const SAMPLES_KEPT = 5;
// Each CPU keeps 64 pages of the usage, and as many of memory.stat, to itself.
const DRIFT = { leastBytes: 4 * MIB, pagesPerCpu: 128 };
// Less of the kernel's memory than this is not worth telling apart.
const LEAST_SLAB_BYTES = 32 * MIB;
// The kernel brings every memory.stat up to date each 2 s.
const LONGEST_STALE_MS = 2500;
// A walk through the subtree takes at most a quarter of the time.
const WALK_COSTS = 4;

/** With the time at which it was true, and that at which the cgroup last ran into a limit. */
export type Gauged = MemoryReading & { atMs: number; metLimitAtMs: number };

/** Follows a parent cgroup's memory closely enough to kill by, which its files read plainly do not allow. */
export class MemoryGauge {
  private readonly files: Record<'usage' | 'stat' | 'hits', OpenFile>;
  private readonly limits: OpenFile[];
  private last: { stat: string; hits: string | undefined; reading: Gauged } | undefined;
  private restsBytes: number[] = [];
  private walkAtMs = 0;
  private parsedAtMs = 0;
  private readonly meminfo = new OpenFile('/proc/meminfo');
  private readonly driftBytes = Math.max(DRIFT.leastBytes, DRIFT.pagesPerCpu * countOnlineCpus() * system().pageSize());

  constructor(
    private readonly memory: Hierarchy,
    private readonly path: string,
  ) {
    const { usage, hits, limits } = MEMORY_FILES[memory.version];
    const hold = (file: string): OpenFile => new OpenFile(fileOf(memory, path, file));
    this.files = { usage: hold(usage), stat: hold('memory.stat'), hits: hold(hits) };
    this.limits = limits.map(hold);
  }

  /**
   * While memory.stat stands still although memory has moved, this may be the last reading that could be trusted.
   * An error of `slackBytes` is not worth a walk through the subtree.
   */
  read(atMs: number, slackBytes: number): Gauged | undefined {
    const { last, files } = this;
    const hits = files.hits.read();
    const stat = files.stat.read();
    const usedBytes = parseCount(files.usage.read());
    if (stat === undefined || usedBytes === undefined) return undefined;
    const metLimitAtMs = last && hits !== last.hits ? atMs : (last?.reading.metLimitAtMs ?? Number.NEGATIVE_INFINITY);
    if (stat === last?.stat && atMs - this.parsedAtMs < LONGEST_STALE_MS) {
      const hasMoved =
        hits !== last.hits || Math.abs(usedBytes - last.reading.usedBytes) > this.driftBytes + slackBytes;
      const reading = hasMoved ? this.addUp(last.reading, usedBytes) : last.reading;
      if (reading) this.last = { stat, hits, reading: { ...reading, atMs, metLimitAtMs } };
      return this.last?.reading;
    }
    const parsed = parseReading(this.memory.version, usedBytes, stat);
    if (!parsed) return undefined;
    this.parsedAtMs = atMs;
    const restBytes = usedBytes - parsed.cacheBytes - parsed.unreclaimableBytes;
    const slabBytes = this.reclaimableIn(restBytes);
    this.restsBytes = [...this.restsBytes.slice(1 - SAMPLES_KEPT), restBytes - slabBytes];
    const unreclaimableBytes = parsed.unreclaimableBytes + this.kernelBytes;
    const cacheBytes = parsed.cacheBytes + slabBytes;
    this.last = { stat, hits, reading: { ...parsed, unreclaimableBytes, cacheBytes, atMs, metLimitAtMs } };
    return this.last.reading;
  }

  /** Of the usage, since the last `read`. */
  readMovedBytes(): number | undefined {
    const usedBytes = parseCount(this.files.usage.read());
    return this.last && usedBytes !== undefined ? Math.abs(usedBytes - this.last.reading.usedBytes) : undefined;
  }

  readLimitBytes(): number {
    return lowestLimit(this.limits.map((file) => file.read()));
  }

  close(): void {
    for (const file of [...Object.values(this.files), ...this.limits, this.meminfo]) file.close();
  }

  /** v1 does not show dentries and inodes apart. But a cgroup has no more of the other kinds than the whole machine has. */
  private reclaimableIn(kernelBytes: number): number {
    if (this.memory.version !== 1 || kernelBytes < LEAST_SLAB_BYTES) return 0;
    const { slabReclaimableBytes = 0, kernelUnreclaimableBytes = 0 } = parseMeminfo(this.meminfo.read()) ?? {};
    return Math.max(0, Math.min(slabReclaimableBytes, kernelBytes - kernelUnreclaimableBytes));
  }

  /**
   * Only the usage shows the kernel's own memory, and the two files are not one snapshot: while cache comes and goes
   * they can be far apart. A median keeps that from passing for a change of the unreclaimable memory.
   */
  private get kernelBytes(): number {
    return Math.max(0, this.restsBytes.toSorted((a, b) => a - b)[(this.restsBytes.length - 1) >> 1] ?? 0);
  }

  /** From the cgroups beneath. Their sum may miss something, so it is not believed when it shows a fall. */
  private addUp(last: MemoryReading, usedBytes: number): MemoryReading | undefined {
    const startMs = monotonicMs();
    if (startMs < this.walkAtMs) return undefined;
    const unreclaimableBytes = refreshStats(this.memory, this.path) + this.kernelBytes;
    this.walkAtMs = startMs + WALK_COSTS * (monotonicMs() - startMs);
    if (unreclaimableBytes < last.unreclaimableBytes - this.driftBytes) return undefined;
    return { ...last, usedBytes, unreclaimableBytes, cacheBytes: Math.max(0, usedBytes - unreclaimableBytes) };
  }
}
