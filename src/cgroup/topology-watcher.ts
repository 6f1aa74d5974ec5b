import { type FSWatcher, watch } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { type CgroupHints, countPods, type Hierarchies, type Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { discover } from './discovery.js';
import { fileOf, inodeOf } from './tree.js';

// inotify says that folders came or went. The timer catches what it cannot: quotas, CPUs, a watch refused.
// A scan reads every pod's folder, so with many it is rarer.
const RESCAN = { leastMs: 5000, eachMs: 200, mostMs: 60_000 };
const SETTLE_MS = 300;
const SPACING_MS = 100;
const MAX_WATCHES = 256;

/** Follows pods and YARN as they come and go. */
export class TopologyWatcher {
  topology: Topology;
  podCount = 0;
  private readonly watches = new Map<number, FSWatcher>();
  private timer: NodeJS.Timeout | undefined;
  private dueAtMs = Number.POSITIVE_INFINITY;
  private earliestMs = 0;
  private isStirred = false;

  constructor(
    private readonly hierarchies: Hierarchies,
    private hints: CgroupHints,
  ) {
    this.topology = discover(hierarchies, hints).topology;
  }

  private onChange: (topology: Topology) => void = () => {};
  private onError: (error: unknown) => void = () => {};

  start(onChange: (topology: Topology) => void, onError: (error: unknown) => void): void {
    this.onChange = onChange;
    this.onError = onError;
    this.podCount = countPods(this.topology);
    this.rescan();
  }

  /** Scans soon, but keeps scans to a twentieth of the time on a churning node. */
  rescan(delayMs = 0): void {
    const atMs = Math.max(monotonicMs() + delayMs, this.earliestMs);
    if (atMs >= this.dueAtMs) return;
    this.dueAtMs = atMs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.scan(), atMs - monotonicMs());
  }

  hint(key: 'yarnPod' | 'proposedYarn', path: string | undefined): void {
    if (path === this.hints[key]) return;
    this.hints = { ...this.hints, [key]: path };
    if (this.timer) this.rescan();
    else this.topology = discover(this.hierarchies, this.hints).topology;
  }

  stop(): void {
    clearTimeout(this.timer);
    this.dueAtMs = Number.NEGATIVE_INFINITY;
    for (const watcher of this.watches.values()) watcher.close();
  }

  private stir(): void {
    this.isStirred = true;
    this.rescan();
  }

  private scan(): void {
    const startMs = monotonicMs();
    let unsettled = this.isStirred;
    this.isStirred = false;
    try {
      const { topology, folders } = discover(this.hierarchies, this.hints);
      // A child may have been made before the watch on its parent, or not have been given its quota yet.
      unsettled = this.watchFolders(folders) || unsettled;
      // The NodeManager is still strict when its last container has gone.
      if (topology.yarn?.isStrict) this.hints = { ...this.hints, isStrict: true };
      if (!isDeepStrictEqual(topology, this.topology)) {
        unsettled = true;
        [this.topology, this.podCount] = [topology, countPods(topology)];
        this.onChange(topology);
      }
    } catch (error) {
      this.onError(error);
    }
    const costMs = monotonicMs() - startMs;
    this.earliestMs = startMs + Math.min(1000, Math.max(SPACING_MS, 20 * costMs));
    this.dueAtMs = Number.POSITIVE_INFINITY;
    const restMs = RESCAN.leastMs + RESCAN.eachMs * this.topology.pods.length;
    this.rescan(unsettled ? SETTLE_MS : Math.min(RESCAN.mostMs, restMs));
  }

  /** Returns whether a watch is new. Folders near the root, and those of kubelet, matter most. */
  private watchFolders(folders: string[]): boolean {
    const { cpu } = this.hierarchies;
    const rank = (path: string): number => (path.includes('kubepods') ? 0 : path.split('/').length);
    const chosen = folders.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_WATCHES);
    const wanted = new Map(chosen.map((path) => [inodeOf(cpu, path), path]));
    for (const [inode, watcher] of this.watches) {
      if (wanted.has(inode)) continue;
      watcher.close();
      this.watches.delete(inode);
    }
    const before = this.watches.size;
    for (const [inode, path] of wanted) {
      if (inode === undefined || this.watches.has(inode)) continue;
      try {
        const watcher = watch(fileOf(cpu, path), (change) => change === 'rename' && this.stir());
        this.watches.set(inode, watcher.on('error', this.onError));
      } catch {
        // Gone, or out of watches: the timer covers it.
      }
    }
    return this.watches.size > before;
  }
}
