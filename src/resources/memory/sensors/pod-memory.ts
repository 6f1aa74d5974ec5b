import {
  type MemoryReading,
  parseRefaultedBytes,
  readLimitBytes,
  readMemory,
  readUsedBytes,
  refreshStats,
} from '../../../cgroup/controllers/memory-stat.js';
import { parseKeyed, parsePressure } from '../../../cgroup/formats.js';
import { HandleMap } from '../../../cgroup/handle-map.js';
import { childrenOf, readFile } from '../../../cgroup/tree.js';
import { system } from '../../../kernel/addon.js';
import { OpenFile } from '../../../kernel/open-file.js';
import { type Hierarchies, type Hierarchy, isWithin, lineage, type Topology } from '../../../model/topology.js';
import type { PodMemory } from '../model.js';
import { MemoryGauge } from './gauge.js';

// Enough to get round 250 pods within a second.
const PODS_PER_SAMPLE = 64;
const STALE_MS = 2500;
const LEAST_REFAULT_BYTES_PER_SECOND = 128 * 1024;

interface Reading extends Pick<MemoryReading, 'cacheBytes' | 'refaultedBytes' | 'pagedInBytes' | 'faultedBytes'> {
  atMs: number;
  machineRefaultedBytes: number | undefined;
  /** The machine's faults for NUMA balancing. */
  hintedBytes: number;
  stallsUs?: (number | undefined)[];
  /** By container: its refaults, or else what it paged in. */
  rereadBytes?: Map<string, number | undefined>;
}

function rise(from: number | undefined, to: number | undefined): number | undefined {
  return from === undefined || to === undefined ? undefined : Math.max(0, to - from);
}

function refaultBytesPerSecond(from: Reading, to: Reading): number {
  // NUMA faults bring in no page, so they are not to be taken off what it paged in.
  const hintedBytes = Math.min(to.hintedBytes - from.hintedBytes, to.faultedBytes - from.faultedBytes);
  const pagedInBytes = to.pagedInBytes === undefined ? undefined : to.pagedInBytes + Math.max(0, hintedBytes);
  // Where cgroups do not count refaults, its own cannot exceed the machine's, nor what it paged in.
  const mostBytes = [rise(from.machineRefaultedBytes, to.machineRefaultedBytes), rise(from.pagedInBytes, pagedInBytes)];
  const bytes = rise(from.refaultedBytes, to.refaultedBytes) ?? Math.min(...mostBytes.map((most) => most ?? 0));
  return (bytes * 1e3) / (to.atMs - from.atMs);
}

/** Reads the pods' parents every time, and single pods only while those refault on a full node. */
export class PodMemoryReader {
  /** A parent that cannot be read counts with its last reading. */
  unreclaimableBytes = 0;
  /** Whether the last `read` could read every parent. */
  isKnown = false;
  private readonly vmstat = new OpenFile('/proc/vmstat');
  private readonly groups = new HandleMap<string, MemoryGauge>();
  private readonly groupReadings = new Map<string, Reading & MemoryReading>();
  private podReadings = new Map<string, Reading | undefined>();
  private nodePath = '/';
  private refaultedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly memory: Hierarchy,
  ) {}

  setTopology({ pods, podGroups, memoryLimit }: Topology): void {
    this.groups.track(podGroups, String, (path) => new MemoryGauge(this.memory, path));
    for (const path of this.groupReadings.keys()) if (!this.groups.has(path)) this.groupReadings.delete(path);
    this.podReadings = new Map(pods.map(({ path }) => [path, this.podReadings.get(path)]));
    this.nodePath = memoryLimit?.path ?? '/';
  }

  read(atMs: number, isTight: boolean, watched: ReadonlySet<string>, slackBytes: number): PodMemory[] {
    const groups = [...this.groups].flatMap(([path, gauge]) => {
      const reading = gauge.read(atMs, slackBytes);
      return reading ? { path, reading } : [];
    });
    const isCounted = groups.every(({ reading }) => reading.refaultedBytes !== undefined);
    const vmstat = isCounted ? undefined : this.vmstat.read();
    const hintedBytes = (parseKeyed(vmstat, 'numa_hint_faults') ?? 0) * system().pageSize();
    const common = { atMs, machineRefaultedBytes: parseRefaultedBytes(vmstat), hintedBytes };
    let rate = 0;
    for (const { path, reading } of groups) {
      const before = this.groupReadings.get(path);
      const now = { ...reading, ...common };
      this.groupReadings.set(path, now);
      if (before) rate += refaultBytesPerSecond(before, now);
    }
    this.isKnown = groups.length === this.groups.size;
    this.unreclaimableBytes = [...this.groupReadings.values()].reduce((sum, one) => sum + one.unreclaimableBytes, 0);

    if (rate >= LEAST_REFAULT_BYTES_PER_SECOND) this.refaultedAtMs = atMs;
    for (const pod of watched) refreshStats(this.memory, pod);
    const others = isTight && atMs - this.refaultedAtMs < STALE_MS ? [...this.podReadings] : [];
    const oldestFirst = others.sort(([, a], [, b]) => (a?.atMs ?? 0) - (b?.atMs ?? 0)).map(([path]) => path);
    const paths = new Set([...watched, ...oldestFirst.slice(0, PODS_PER_SAMPLE)]);
    return [...paths].flatMap((path) => (this.podReadings.has(path) && this.readPod(path, common)) || []);
  }

  close(): void {
    this.vmstat.close();
    this.groups.close();
  }

  private readPod(
    pod: string,
    common: Pick<Reading, 'atMs' | 'machineRefaultedBytes' | 'hintedBytes'>,
  ): PodMemory | undefined {
    const before = this.podReadings.get(pod);
    const unknown = { cacheBytes: 0, refaultedBytes: undefined, pagedInBytes: undefined, faultedBytes: 0 };
    const now: Reading = { ...(readMemory(this.memory, pod) ?? unknown), ...common };
    this.podReadings.set(pod, now);
    const spanMs = now.atMs - (before?.atMs ?? Number.NEGATIVE_INFINITY);
    const rate = before && spanMs < STALE_MS ? refaultBytesPerSecond(before, now) : 0;
    if (!before || rate === 0) return undefined;

    now.stallsUs = ['memory.pressure', 'io.pressure'].map((file) => this.readStallUs(pod, file));
    const stallsUs = now.stallsUs.flatMap((totalUs, index) => rise(before.stallsUs?.[index], totalUs) ?? []);
    return {
      pod,
      cacheBytes: now.cacheBytes,
      refaultBytesPerSecond: rate,
      cacheGrowthBytesPerSecond: ((now.cacheBytes - before.cacheBytes) * 1e3) / spanMs,
      ...(stallsUs.length > 0 ? { stall: Math.max(...stallsUs) / 1e3 / spanMs } : {}),
      ownRoomBytes: this.readOwnRoomBytes(pod, before, now),
    };
  }

  private readStallUs(pod: string, file: string): number | undefined {
    const { unified } = this.hierarchies;
    return unified && parsePressure(readFile(unified, pod, file))?.someUs;
  }

  /** The limits of its parents count too, and so does that of the container which refaults the most. */
  private readOwnRoomBytes(pod: string, before: Reading, now: Reading): number {
    const { memory } = this;
    const totals = childrenOf(memory, pod).map((path): [string, number | undefined] => {
      const reading = readMemory(memory, path);
      return [path, reading?.refaultedBytes ?? reading?.pagedInBytes];
    });
    now.rereadBytes = new Map(totals);
    const rises = totals.map(([path, total]) => ({ path, bytes: rise(before.rereadBytes?.get(path), total) ?? 0 }));
    const mostBytes = Math.max(...rises.map(({ bytes }) => bytes));
    const worst = rises.filter(({ bytes }) => bytes === mostBytes).map(({ path }) => path);
    const above = lineage(pod).filter((path) => !isWithin(this.nodePath, path));
    return Math.min(
      ...[...above, ...worst].map((path) => readLimitBytes(memory, path) - (readUsedBytes(memory, path) ?? 0)),
    );
  }
}
