import type { DiskOriginals } from '../model/disk.js';
import type { Emit } from '../model/events.js';
import { type Cgroup, type Hierarchy, isWithin } from '../model/topology.js';
import { LingeringExits } from './disk-exits.js';
import { DiskFiles } from './disk-files.js';
import { type Caps, KeptCaps } from './disk-kept.js';
import { DiskShares } from './disk-shares.js';
import { Followed } from './followed.js';
import { childrenOf, inodeOf, subtreeOf } from './tree.js';

const ROUTINE_MS = 950;
const AUDITS_A_ROUTINE = 8;
// With no cap in force, only a container that comes or goes is worth a walk through them all, and now and then.
const CALM_ROUTINE_MS = 30_000;
const NO_CAPS: Caps = new Map();

export interface DiskHooks {
  emit: Emit;
  /** Asks for these to be journalled; `confirm` is the answer. */
  journal(originals: DiskOriginals[]): void;
}

/** Keeps YARN at the planned caps: its own cgroup on v2, and every one beneath too on v1, where none is inherited. */
export class DiskKeeper {
  private readonly kept = new Followed<number, KeptCaps>();
  private readonly shares: DiskShares;
  private readonly exits: LingeringExits;
  private readonly primed = new Set<string>();
  private yarnPath: string | undefined;
  private routineAtMs = 0;
  private turn = 0;
  private mayBeCapped = false;
  private calm: { listing: string; untilMs: number } | undefined;

  constructor(
    private readonly blkio: Hierarchy,
    private readonly hooks: DiskHooks,
  ) {
    this.shares = new DiskShares(blkio);
    this.exits = new LingeringExits(blkio);
  }

  isCapped(id: string): boolean {
    return this.mayBeCapped && [...this.kept.values()].some((kept) => kept.isCapped(id));
  }

  follow(yarnPath: string | undefined, nowMs: number): void {
    if (yarnPath === this.yarnPath) return;
    // A cgroup that is no longer YARN's, or is now refused, must not stay capped.
    this.lift(nowMs);
    this.kept.close();
    this.yarnPath = yarnPath;
    this.routineAtMs = 0;
    this.calm = undefined;
  }

  confirm(journalled: DiskOriginals[]): void {
    for (const originals of journalled) {
      const kept = this.kept.get(originals.inode);
      if (kept) kept.journalled = originals;
    }
  }

  /** Call on every step. Null only watches, and puts back what was capped. */
  apply(planned: Caps | null, nowMs: number): void {
    const caps = planned ?? NO_CAPS;
    const isRoutine = nowMs >= this.routineAtMs;
    if (caps.size === 0 && (!isRoutine || this.isCalm(planned !== null, nowMs))) {
      if (this.mayBeCapped) this.lift(nowMs);
      return;
    }
    this.mayBeCapped ||= caps.size > 0;
    const fresh = this.scan(nowMs);
    const all = [...this.kept.values()];
    const reprieved = isRoutine ? this.routine(all, caps, nowMs) : [];

    const isV1 = this.blkio.version === 1;
    const each = isV1 ? this.shares.divide(caps, all.length - 1) : caps;
    for (const kept of all) {
      const { path } = kept.cgroup;
      kept.apply(reprieved.some((one) => (isV1 ? one === path : isWithin(one, path))) ? NO_CAPS : each, nowMs);
    }
    // Ahead of need, because a sync on a saturated disk is slow. An entry that is in the journal must follow its
    // owner's changes in any mode, or a stop would undo them.
    const unjournalled = (isRoutine ? all : fresh).filter((kept) => (planned || kept.journalled) && !kept.writable);
    const originals = unjournalled.flatMap((kept) => kept.originals ?? []);
    if (originals.length > 0) this.hooks.journal(originals);
    if (originals.length > 0 || caps.size > 0) this.calm = undefined;
  }

  /** Once for each disk. */
  prime(ids: string[], nowMs: number): void {
    const [top] = this.kept.values();
    for (const id of ids) if (!this.primed.has(id) && top?.prime(id, nowMs)) this.primed.add(id);
  }

  lift(nowMs: number): void {
    for (const kept of this.kept.values()) kept.apply(NO_CAPS, nowMs);
    this.mayBeCapped = [...this.kept.values()].some((kept) => kept.isHeld);
  }

  close(): void {
    this.kept.close();
  }

  /** Whether a routine can be left out. It still audits one cgroup. */
  private isCalm(acts: boolean, nowMs: number): boolean {
    const { blkio, yarnPath } = this;
    const listing = [acts, ...(yarnPath ? [inodeOf(blkio, yarnPath), ...childrenOf(blkio, yarnPath)] : [])].join();
    const all = [...this.kept.values()];
    const kept = all[this.turn++ % all.length];
    kept?.audit(nowMs);
    const isSettled = !kept?.journalled || kept.writable;
    const isCalm = isSettled && this.calm?.listing === listing && nowMs < this.calm.untilMs;
    if (isCalm) this.routineAtMs = nowMs + ROUTINE_MS;
    else this.calm = { listing, untilMs: nowMs + CALM_ROUTINE_MS };
    return isCalm;
  }

  /** Returns the cgroups that are new. */
  private scan(nowMs: number): KeptCaps[] {
    const fresh: KeptCaps[] = [];
    const open = (cgroup: Cgroup): KeptCaps | undefined => {
      const files = DiskFiles.open(this.blkio, cgroup);
      const kept = files && new KeptCaps(cgroup, files, this.hooks.emit);
      if (kept) fresh.push(kept);
      return kept;
    };
    this.kept.follow(this.cgroups(this.blkio.version === 1), ({ inode }) => inode, open);
    for (const kept of fresh) kept.audit(nowMs);
    return fresh;
  }

  /** Returns the cgroups that must go uncapped for one step, so that a killed process can exit. */
  private routine(all: KeptCaps[], caps: Caps, nowMs: number): string[] {
    this.routineAtMs = nowMs + ROUTINE_MS;
    for (let count = Math.min(AUDITS_A_ROUTINE, all.length); count > 0; count--) {
      all[this.turn++ % all.length]?.audit(nowMs);
    }
    const paths = caps.size > 0 ? this.cgroups(true).map(({ path }) => path) : [];
    if (this.blkio.version === 1) this.shares.measure(paths, caps);
    return this.exits.find(paths);
  }

  /** Parents first. */
  private cgroups(withDescendants: boolean): Cgroup[] {
    const { blkio, yarnPath } = this;
    const paths = yarnPath === undefined ? [] : subtreeOf(blkio, yarnPath, withDescendants ? undefined : 0);
    return paths.flatMap((path) => {
      const inode = inodeOf(blkio, path);
      return inode === undefined ? [] : { path, inode };
    });
  }
}
