import { type FSWatcher, watch } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../model/errors.js';
import type { Task, TaskNode } from '../../model/interfaces/task.js';
import type { CgroupHints, Hierarchies, Topology } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { fileOf, inodeOf, isContainer } from '../tree.js';
import { discover } from './discover.js';
import { ScanMemo } from './scan-memo.js';
import { describeYarn } from './yarn-cgroup.js';

// inotify says that directories came or went. The timer catches what it cannot: quotas, CPUs, a watch refused.
// A scan reads every pod's directory, so with many it is rarer.
const RESCAN = { leastMs: 5000, eachMs: 200, mostMs: 60_000 };
const SETTLE_MS = 300;
const SPACING_MS = 100;
const MAX_WATCHES = 256;

export interface DiscoveryInputs {
  topology: Topology;
  planned: Pick<CgroupHints, 'proposedYarn'>;
  nodeManagerCgroup: Pick<CgroupHints, 'yarnPod' | 'nodeManagerPath'>;
  /** The hierarchies in which the daemon has made YARN's cgroup. inotify watches only that of the cpu controller. */
  createdCgroups: number;
  /** It counts up when containers' cgroups come or go. */
  containerChanges: number;
}

type Scope = 'containers' | 'tree';

/** Follows pods and YARN as they come and go. */
export class TopologyWatcher implements Task<DiscoveryInputs> {
  readonly part = 'cgroups';
  private readonly watches = new Map<number, FSWatcher>();
  private earliestMs = 0;
  private readonly memo = new ScanMemo();
  /** What has changed since the last scan, and what had before that one. */
  private stirred: { now?: Scope; last?: Scope } = {};
  private wholeAtMs = 0;

  constructor(
    private readonly node: TaskNode<DiscoveryInputs, { topology: Topology; containerChanges: number }>,
    private readonly hierarchies: Hierarchies,
    private configured: CgroupHints,
  ) {}

  /** For before the start, so it watches nothing. */
  discoverOnce(): void {
    this.node.publish({ topology: discover(this.hierarchies, this.hints).topology });
  }

  notice(before: DiscoveryInputs, now: DiscoveryInputs): void {
    const isProposalNew = before.planned.proposedYarn !== now.planned.proposedYarn;
    const hasCreated = before.createdCgroups !== now.createdCgroups;
    if (isProposalNew || hasCreated || before.nodeManagerCgroup !== now.nodeManagerCgroup) this.rescan();
  }

  /** Scans soon, but keeps scans to a twentieth of the time on a churning node. */
  rescan(): void {
    this.wholeAtMs = 0;
    this.node.wake(this.spaced(0));
  }

  run(): number {
    const startMs = monotonicMs();
    try {
      const isWhole = startMs >= this.wholeAtMs - SPACING_MS;
      const isUnsettled = this.scan(isWhole);
      const restMs = RESCAN.leastMs + RESCAN.eachMs * this.node.state.topology.pods.length;
      if (isWhole) this.wholeAtMs = startMs + Math.min(RESCAN.mostMs, restMs);
      this.earliestMs = startMs + Math.min(1000, Math.max(SPACING_MS, 20 * (monotonicMs() - startMs)));
      return this.spaced(isUnsettled ? SETTLE_MS : this.wholeAtMs - monotonicMs());
    } catch (error) {
      this.earliestMs = startMs + SPACING_MS;
      this.wholeAtMs = 0;
      throw new Error(`cgroups cannot be scanned: ${messageOf(error)}`);
    }
  }

  close(): void {
    for (const watcher of this.watches.values()) watcher.close();
  }

  private get hints(): CgroupHints {
    const { planned, nodeManagerCgroup, topology } = this.node.state;
    return {
      ...this.configured,
      ...nodeManagerCgroup,
      proposedYarn: planned.proposedYarn,
      lastYarn: topology.yarn?.path,
    };
  }

  private spaced(delayMs: number): number {
    return Math.max(delayMs, this.earliestMs - monotonicMs());
  }

  private stir(directory: string, name: string | null): void {
    const path = join(directory, name ?? '');
    const isContainers = directory === this.node.state.topology.yarn?.path && isContainer(path);
    this.memo.forget(path);
    this.stirred.now = isContainers ? (this.stirred.now ?? 'containers') : 'tree';
    this.node.wake(this.spaced(0));
  }

  /** Returns whether more may be about to change: a child may have been made before the watch, or lack its quota yet. */
  private scan(isWhole: boolean): boolean {
    const { hierarchies, memo, node } = this;
    const { now, last } = this.stirred;
    const before = node.state.topology;
    if (isWhole) memo.clear();
    const isNarrow = !isWhole && now !== 'tree' && last !== 'tree';
    const yarn = isNarrow && before.yarn ? describeYarn(hierarchies, before.yarn.path, this.hints, memo) : null;
    const found = yarn ? undefined : discover(hierarchies, this.hints, memo);
    const topology = found?.topology ?? { ...before, yarn };
    const hasNewWatch = found !== undefined && this.watchDirs(found.directories);
    // The NodeManager is still strict when its last container has gone.
    if (topology.yarn?.isStrict) this.configured = { ...this.configured, isStrict: true };
    const isNew = !isDeepStrictEqual(topology, before);
    // What was remembered beneath a directory that had no watch may be out of date.
    if (hasNewWatch) memo.clear();
    this.stirred = { last: hasNewWatch || (isNew && found) ? 'tree' : (now ?? (isNew ? 'containers' : undefined)) };
    if (isNew) node.publish({ topology });
    if (now) node.publish({ containerChanges: node.state.containerChanges + 1 });
    return this.stirred.last !== undefined;
  }

  /** Returns whether a watch is new. Directories near the root, and those of kubelet, matter most. */
  private watchDirs(directories: string[]): boolean {
    const { cpu } = this.hierarchies;
    const rank = (path: string): number => (path.includes('kubepods') ? 0 : path.split('/').length);
    const chosen = directories.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_WATCHES);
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
        const watcher = watch(fileOf(cpu, path), (change, name) => change === 'rename' && this.stir(path, name));
        this.watches.set(
          inode,
          watcher.on('error', () => this.rescan()),
        );
      } catch {
        // Gone, or out of watches: the timer covers it.
      }
    }
    return this.watches.size > before;
  }
}
