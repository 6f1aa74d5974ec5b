import type { RunningContainer } from '../../model/containers.js';
import type { MeteredContainer, SlowdownKind } from '../../model/metering.js';
import { GIB } from '../../model/units.js';
import type { ApplicationFigures } from '../model.js';
import type { Cursor } from '../store/checkpoint.js';
import type { Counters, OpenCounters } from './counters.js';

const STALLS = { starved: 'cpu', throttled: 'cpu', contended: 'cpu', capped: 'io', reclaimed: 'memory' } as const;
type Stall = (typeof STALLS)[SlowdownKind];

type SlowedSeconds = MeteredContainer['slowedSeconds'];

/** A time in which YARN was held back. */
export interface Stretch {
  kind: SlowdownKind;
  fromMs: number;
  toMs: number;
}

/** Counts one container. Times are by `monotonicMs`. */
export class Account {
  endedAtMs: number | undefined;
  /** Since the last `take`. */
  coreSeconds = 0;
  /** The part of it that its own cgroup has counted. */
  countedSeconds = 0;
  private gibSeconds = 0;
  private cpuAtMs: number;
  private memoryAtMs: number;
  private lookedAtMs = 0;
  private container: RunningContainer | undefined;
  private counters: Counters | undefined;
  private isObserved = false;
  private hasCounter = false;
  private readonly stallsUs: Partial<Record<Stall, number>> = {};

  /** It counts from `fromMs`. Without a `usageUs` in the cursor, the first reading is only a baseline. */
  constructor(
    readonly cursor: Cursor,
    private fromMs: number,
    private readonly openCounters: OpenCounters,
  ) {
    this.cpuAtMs = fromMs;
    this.memoryAtMs = fromMs;
  }

  /** For each time that the container is listed. */
  see(container: RunningContainer, atMs: number): void {
    const { cursor } = this;
    this.container = container;
    this.endedAtMs = undefined;
    cursor.allocation = container.allocation ?? cursor.allocation;
    if (!this.isObserved) this.sampleMemory(container.unreclaimableBytes, container.countedAtMs);
    this.lookedAtMs = Math.max(this.lookedAtMs, container.countedAtMs);
    // A young container grows fast, and may end, and take its counter along, before any reading.
    if (atMs - this.lookedAtMs > (atMs - cursor.startedAtMs) / 3) this.look(atMs);
    if (this.counters) return;
    this.counters = this.openCounters(container.path);
    const usageUs = this.counters.usageUs();
    this.hasCounter = usageUs !== undefined;
    cursor.usageUs ??= usageUs;
  }

  /** For a container that has no cgroup, and is measured by its processes. Undefined means that it has one. */
  observe(use: { cores: number; unreclaimableBytes: number } | undefined, atMs: number): void {
    const wasObserved = this.isObserved;
    this.isObserved = use !== undefined;
    if (!use) return;
    // An observer's first figure covers no time, so the last rate stands for the gap before it.
    const cores = wasObserved ? use.cores : this.cursor.cores || use.cores;
    this.addCpu((cores * (atMs - this.cpuAtMs)) / 1e3, atMs);
    this.hasCounter = false;
    this.sampleMemory(use.unreclaimableBytes, atMs);
    // A cgroup that it gets later starts from nothing.
    this.cursor.usageUs = 0;
  }

  /** Returns whether it has a cgroup to read. */
  read(atMs: number): boolean {
    if (this.isObserved || !this.counters) return false;
    if (this.endedAtMs === undefined) this.readMemory(atMs);
    const isRead = this.readCpu(atMs);
    // Its cgroup has gone since the last list, and the next reading of YARN's counter would be too late for the rest.
    if (!isRead && this.hasCounter) this.endedAtMs ??= atMs;
    return isRead;
  }

  /** For one whose cgroup went with it: what it is likely to have used since it was last read, and the most. */
  get unread(): { likelySeconds: number; mostSeconds: number } {
    const { cores, allocation } = this.cursor;
    const seconds = this.isObserved ? 0 : Math.max(0, (this.endedAtMs ?? 0) - this.cpuAtMs) / 1e3;
    const vcores = allocation?.vcores ?? 1;
    const likelyCores = this.cpuAtMs > this.cursor.startedAtMs ? cores : vcores;
    // A JVM takes more than its vcores as it starts and ends.
    return { likelySeconds: likelyCores * seconds, mostSeconds: 2 * Math.max(cores, vcores) * seconds };
  }

  /** Its figures up to `atMs`. */
  take(
    atMs: number,
    stretches: readonly Stretch[],
  ): { figures: ApplicationFigures; seconds: number; slowed: SlowedSeconds } {
    const { cursor } = this;
    const toMs = Math.max(this.fromMs, this.endedAtMs ?? atMs);
    this.sampleMemory(cursor.unreclaimableBytes, toMs);
    const figures: ApplicationFigures = { usedCoreSeconds: this.coreSeconds, usedGibSeconds: this.gibSeconds };
    if (cursor.allocation) {
      const allocatedSeconds = Math.max(0, toMs - cursor.allocatedToMs) / 1e3;
      figures.allocatedCoreSeconds = cursor.allocation.vcores * allocatedSeconds;
      figures.allocatedGibSeconds = (cursor.allocation.memoryMb / 1024) * allocatedSeconds;
      cursor.allocatedToMs = toMs;
    }
    const seconds = (toMs - this.fromMs) / 1e3;
    const own = this.slowedBy(stretches, toMs);
    cursor.work.coreSeconds += this.coreSeconds;
    cursor.work.gibSeconds += this.gibSeconds;
    this.coreSeconds = 0;
    this.countedSeconds = 0;
    this.gibSeconds = 0;
    this.fromMs = toMs;
    return { figures, seconds, slowed: own };
  }

  close(): void {
    this.counters?.close();
  }

  /** A container that sleeps is not slowed, so no more counts than the time for which PSI says that it waited. */
  private slowedBy(stretches: readonly Stretch[], endMs: number): SlowedSeconds {
    const waited: Partial<Record<Stall, number>> = {};
    const slowed: SlowedSeconds = {};
    for (const { kind, fromMs, toMs } of stretches) {
      const seconds = (Math.min(toMs, endMs) - Math.max(fromMs, this.fromMs)) / 1e3;
      if (seconds <= 0) continue;
      const stall = STALLS[kind];
      const left = waited[stall] ?? this.takeStallSeconds(stall);
      const counted = Math.min(seconds, left);
      waited[stall] = left - counted;
      if (counted > 0) slowed[kind] = (slowed[kind] ?? 0) + counted;
    }
    return slowed;
  }

  /** It is read only after a slowdown, so the first figure after a calm can only be too high. */
  private takeStallSeconds(stall: Stall): number {
    const totalUs = this.isObserved ? undefined : this.counters?.stallUs(stall);
    if (totalUs === undefined) return this.coreSeconds > 0 ? Number.POSITIVE_INFINITY : 0;
    const beforeUs = this.stallsUs[stall] ?? 0;
    this.stallsUs[stall] = totalUs;
    return Math.max(0, totalUs - beforeUs) / 1e6;
  }

  /** It is called where nothing may throw. The next reading meets the same fault, and reports it. */
  private look(atMs: number): void {
    try {
      this.readMemory(atMs);
      this.readCpu(atMs);
    } catch {
      this.lookedAtMs = atMs;
    }
  }

  private readCpu(atMs: number): boolean {
    const usageUs = this.isObserved ? undefined : this.counters?.usageUs();
    if (usageUs === undefined) return false;
    this.hasCounter = true;
    const beforeUs = this.cursor.usageUs ?? usageUs;
    // A stop gives adopted containers back, and the next start makes their cgroups anew.
    const seconds = (usageUs - (usageUs < beforeUs ? 0 : beforeUs)) / 1e6;
    this.cursor.usageUs = usageUs;
    this.countedSeconds += seconds;
    this.addCpu(seconds, atMs);
    return true;
  }

  private readMemory(atMs: number): void {
    const chargedBytes = this.isObserved ? undefined : this.counters?.unreclaimableBytes();
    if (chargedBytes !== undefined) this.sampleMemory(chargedBytes + (this.container?.unchargedBytes ?? 0), atMs);
    this.lookedAtMs = atMs;
  }

  private addCpu(seconds: number, atMs: number): void {
    this.coreSeconds += seconds;
    if (atMs > this.cpuAtMs) this.cursor.cores = (seconds * 1e3) / (atMs - this.cpuAtMs);
    this.cpuAtMs = atMs;
  }

  private sampleMemory(bytes: number, atMs: number): void {
    if (atMs < this.memoryAtMs) return;
    this.gibSeconds += (((this.cursor.unreclaimableBytes + bytes) / 2 / GIB) * (atMs - this.memoryAtMs)) / 1e3;
    this.cursor.unreclaimableBytes = bytes;
    this.memoryAtMs = atMs;
  }
}
