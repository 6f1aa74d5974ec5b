import { basename } from 'node:path';
import { type MemoryReading, readMemory } from '../../cgroup/controllers/memory-stat.js';
import { parseCount } from '../../cgroup/formats.js';
import { childrenOf, inodeOf, isContainer, processesIn, readFile } from '../../cgroup/tree.js';
import { type ProcessStat, readAnonBytes, readStat } from '../../kernel/processes.js';
import {
  type Container,
  type ContainerTraits,
  isFirstOfAttempt,
  type Observed,
  type ObservedContainer,
} from '../../model/containers.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';

// A job may fork without end, and each process costs two reads.
const MOST_PROCESSES = 256;
const MOST_TRIES = 20;
// The NodeManager gives an opportunistic container the least weight.
const LEAST_WEIGHT = { 1: ['cpu.shares', 2], 2: ['cpu.weight', 1] } as const;

export interface Counted extends Container {
  /** Oldest first. */
  processes: (ProcessStat & { anonBytes: number | undefined })[];
  /** The unreclaimable memory that its memory cgroup misses: it has none, or was moved there later. */
  unchargedBytes: number;
}

/** A job that forks and exits over and over is gone from each pid by the time that it is read. */
function statsIn(cpu: Hierarchy, path: string): ProcessStat[] {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const pids = processesIn(cpu, path).slice(0, MOST_PROCESSES);
    const stats = pids.flatMap((pid) => readStat(pid) ?? []);
    if (pids.length === 0 || stats.length > 0) return stats;
  }
  return [];
}

/** Lists YARN's containers. Nothing else in YARN's cgroup is ever evicted. */
export class ContainerList {
  /** By id, from sources that are too slow for this. */
  traits: ReadonlyMap<string, ContainerTraits> = new Map();
  /** Killed processes that have left their container's cgroup. They count for it until they have freed their memory. */
  moved: ReadonlySet<number> = new Set();
  /** By path: memory that was given up with MADV_FREE and is in use again, which its cgroup takes for cache. */
  reused: ReadonlyMap<string, number> = new Map();
  private last: Counted[] = [];
  /** By the path that each would have. */
  private observed = new Map<string, ObservedContainer>();

  constructor(private readonly hierarchies: Hierarchies) {}

  /** Those of them that have no cgroup are listed too, with the inode 0. */
  observe(observed: Observed | undefined): void {
    this.observed = new Map(observed?.containers.flatMap((one) => (one.use ? [[one.path, one] as const] : [])));
  }

  isObserved(path: string): boolean {
    return this.observed.has(path);
  }

  take(yarnPath: string | undefined): Counted[] {
    this.last = this.pathsIn(yarnPath).flatMap((path) => this.count(path) ?? []);
    return this.last;
  }

  /** Those that have ended, but whose cgroups are still there, included. */
  pathsIn(yarnPath: string | undefined): string[] {
    const paths = yarnPath === undefined ? [] : childrenOf(this.hierarchies.cpu, yarnPath);
    return [...new Set([...paths.filter(isContainer), ...this.observed.keys()])];
  }

  /** By id, from the cgroups alone, which is far cheaper than a list. Unlike a victim's size, each has its files in tmpfs. */
  sizesIn(yarnPath: string | undefined): Record<string, number> {
    const sizes = this.pathsIn(yarnPath).flatMap((path): [string, number][] => {
      const use = this.observed.get(path)?.use ?? this.chargedTo(path);
      return use ? [[basename(path), use.unreclaimableBytes]] : [];
    });
    return Object.fromEntries(sizes);
  }

  /** The last list of containers, with these containers counted again. */
  refresh(ids: readonly string[]): Counted[] {
    this.last = this.last.flatMap((one) => (ids.includes(one.id) ? (this.count(one.path) ?? []) : one));
    return this.last;
  }

  count(path: string): Counted | undefined {
    const observed = this.observed.get(path);
    if (observed) return this.countObserved(observed);
    const { cpu } = this.hierarchies;
    const inode = inodeOf(cpu, path);
    const members = statsIn(cpu, path);
    const processes = [...members, ...this.movedFrom(path, members)]
      .map((stat) => ({ ...stat, anonBytes: readAnonBytes(stat.pid) }))
      .sort((a, b) => a.startTime - b.startTime);
    if (inode === undefined || !processes[0]) return undefined;

    const charged = this.chargedTo(path);
    const sizes = processes.map(({ anonBytes = 0 }) => anonBytes);
    // A sum counts what forked workers share once for each, so it is the last resort.
    const residentBytes = charged ? Math.max(...sizes) : sizes.reduce((sum, bytes) => sum + bytes);
    // An exiting process shows no memory, and maps none, while that is still being freed.
    const isExiting = processes.some(({ anonBytes }) => anonBytes === undefined);
    const before = isExiting ? this.last.find((one) => one.inode === inode) : undefined;
    const chargedBytes = charged
      ? Math.max(charged.processBytes, Math.min(charged.unreclaimableBytes, before?.unreclaimableBytes ?? 0))
      : 0;
    const lazyFreeBytes = charged?.lazyFreeBytes ?? 0;
    const unchargedBytes = Math.max(before?.unchargedBytes ?? 0, residentBytes - chargedBytes - lazyFreeBytes);

    const id = basename(path);
    const [weightFile, leastWeight] = LEAST_WEIGHT[cpu.version];
    const known = this.traits.get(id);
    return {
      id,
      path,
      inode,
      startTime: processes[0].startTime,
      unreclaimableBytes: chargedBytes + unchargedBytes,
      isMaster: known?.isMaster || isFirstOfAttempt(id),
      isOpportunistic: known?.isOpportunistic || parseCount(readFile(cpu, path, weightFile)) === leastWeight,
      processes,
      unchargedBytes,
    };
  }

  private chargedTo(
    path: string,
  ): Pick<MemoryReading, 'unreclaimableBytes' | 'processBytes' | 'lazyFreeBytes'> | undefined {
    const { memory } = this.hierarchies;
    const reading = memory && readMemory(memory, path);
    if (!reading) return undefined;
    const reusedBytes = Math.min(reading.lazyFreeBytes, this.reused.get(path) ?? 0);
    return {
      unreclaimableBytes: reading.unreclaimableBytes + reusedBytes,
      processBytes: reading.processBytes + reusedBytes,
      lazyFreeBytes: reading.lazyFreeBytes - reusedBytes,
    };
  }

  private countObserved({ id, path, processes: members, use }: ObservedContainer): Counted | undefined {
    const processes = members
      .slice(0, MOST_PROCESSES)
      .flatMap(({ pid }) => readStat(pid) ?? [])
      .map((stat) => ({ ...stat, anonBytes: undefined }));
    if (!processes[0] || !use) return undefined;
    const { isMaster = false, isOpportunistic = false } = this.traits.get(id) ?? {};
    const traits = { isMaster: isMaster || isFirstOfAttempt(id), isOpportunistic };
    // The observer's figure is added to YARN's whole, so none of it counts as uncharged too.
    const size = { unreclaimableBytes: use.unreclaimableBytes, unchargedBytes: 0 };
    return { id, path, inode: 0, startTime: processes[0].startTime, ...traits, ...size, processes };
  }

  private movedFrom(path: string, members: ProcessStat[]): ProcessStat[] {
    const before = this.moved.size > 0 ? (this.last.find((one) => one.path === path)?.processes ?? []) : [];
    return before.flatMap(({ pid, startTime }) => {
      const now = this.moved.has(pid) && !members.some((one) => one.pid === pid) ? readStat(pid) : undefined;
      return now?.startTime === startTime && (now.state !== 'Z' || now.threads > 1) ? now : [];
    });
  }
}
