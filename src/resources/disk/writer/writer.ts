import { isDeepStrictEqual } from 'node:util';
import { HandleMap } from '../../../cgroup/handle-map.js';
import type { WriterHooks } from '../../../cgroup/managed-cgroup.js';
import { childrenOf, inodeOf, subtreeOf } from '../../../cgroup/tree.js';
import { type Cgroup, type Hierarchy, isWithin } from '../../../model/topology.js';
import { monotonicMs } from '../../../model/units.js';
import type { DiskOriginals } from '../model.js';
import { LingeringExits } from './exits.js';
import { DiskFiles } from './files.js';
import { type Caps, ManagedCaps } from './managed-cgroup.js';
import { DiskShares } from './shares.js';

const ROUTINE_MS = 950;
const AUDITS_A_ROUTINE = 8;
// With no cap in force, only a container that comes or goes is worth a walk through them all, and now and then.
const CALM_ROUTINE_MS = 30_000;
// Each change of the list costs that walk and a write of the journal. A cap does not wait for this.
const CALM_LIST_MS = 5000;
// A hundred containers on twelve disks are 4,800 writes on v1, and the CPU's reaction waits for each slice of them.
const SLICE_MS = 1;
// A service's streams share one queue under its cap, so no rate bounds their wait. Emptying the queue this often does.
// HDFS gives up on a pipeline after a minute.
const SERVICE_WAIT_MS = 10_000;
const NO_CAPS: Caps = new Map();

const containerAbove = (path: string): string => /^.*?\/container_[^/]*/.exec(path)?.[0] ?? '';

/**
 * Keeps YARN at the planned caps: its own cgroup on v2, every one beneath too on v1, where none is inherited, and those of
 * the services that are governed.
 */
export class DiskWriter {
  /** A cap may be needed at any moment, so a new container is journalled at the next routine. */
  isAlert = false;
  private readonly managed = new HandleMap<number, ManagedCaps>();
  private readonly shares: DiskShares;
  private readonly exits: LingeringExits;
  private readonly primed = new Set<string>();
  private yarnPath: string | undefined;
  private servicePaths: string[] = [];
  private planned: Caps | null = null;
  private round: Generator<void> | undefined;
  private isStale = false;
  private capped = new Set<string>();
  private mayBeCapped = false;
  private routineAtMs = 0;
  private servicesFreedAtMs = 0;
  private turn = 0;
  private listing = '';
  private children: string[] = [];
  private listAtMs = 0;
  private isAwaitingJournal = false;
  private calmUntilMs = 0;

  constructor(
    private readonly blkio: Hierarchy,
    private readonly hooks: WriterHooks<DiskOriginals>,
  ) {
    this.shares = new DiskShares(blkio);
    this.exits = new LingeringExits(blkio);
  }

  /** `apply` has more to do. */
  get isBehind(): boolean {
    return this.round !== undefined;
  }

  isCapped(id: string): boolean {
    return this.capped.has(id);
  }

  isContested(nowMs: number): boolean {
    return [...this.managed.values()].some((managed) => managed.isContested(nowMs));
  }

  track(yarnPath: string | undefined, servicePaths: string[], nowMs: number): void {
    if (yarnPath === this.yarnPath && String(servicePaths) === String(this.servicePaths)) return;
    // A cgroup that is no longer YARN's, or is now refused, must not stay capped.
    const isKept = ({ cgroup: { path } }: ManagedCaps): boolean =>
      servicePaths.includes(path) || (yarnPath !== undefined && yarnPath === this.yarnPath && isWithin(path, yarnPath));
    for (const managed of this.managed.values()) if (!isKept(managed)) managed.apply(NO_CAPS, nowMs);
    this.yarnPath = yarnPath;
    this.servicePaths = servicePaths;
    this.round = undefined;
    this.routineAtMs = 0;
    this.calmUntilMs = 0;
  }

  confirm(journalled: DiskOriginals[]): void {
    for (const originals of journalled) this.managed.get(originals.inode)?.confirm([originals]);
    this.isStale = true;
  }

  /** Call on every step, and again soon while it `isBehind`. Null only watches, and puts back what was capped. */
  apply(planned: Caps | null, nowMs: number): void {
    if ((planned === null) !== (this.planned === null)) this.listAtMs = 0;
    this.isStale ||= !isDeepStrictEqual(planned, this.planned);
    this.planned = planned;
    this.round ??= this.work(nowMs);
    const untilMs = monotonicMs() + SLICE_MS;
    while (!this.round.next().done) if (monotonicMs() >= untilMs) return;
    this.round = undefined;
  }

  /** Once for each device. */
  prime(ids: string[], nowMs: number): void {
    const [top] = this.managed.values();
    for (const id of ids) if (!this.primed.has(id) && top?.prime(id, nowMs)) this.primed.add(id);
  }

  /** All at once. */
  lift(nowMs: number): void {
    this.round = undefined;
    this.planned = null;
    this.capped.clear();
    for (const managed of this.managed.values()) managed.apply(NO_CAPS, nowMs);
  }

  close(): void {
    this.managed.close();
  }

  /** One pass through the cgroups, if anything calls for it. It yields after each. */
  private *work(nowMs: number): Generator<void> {
    const { planned, blkio } = this;
    const caps = planned ?? NO_CAPS;
    const isRoutine = nowMs >= this.routineAtMs;
    if (isRoutine) this.routineAtMs = nowMs + ROUTINE_MS;
    const isActive = caps.size > 0 || this.mayBeCapped;
    const isListDue =
      caps.size > 0 || (isRoutine && (isActive || this.isAlert || nowMs >= this.listAtMs || nowMs >= this.calmUntilMs));
    if (isListDue) this.listAtMs = nowMs + CALM_LIST_MS;
    const hasChanged = isListDue && this.hasListingChanged();
    if (!hasChanged && (isActive ? !isRoutine && !this.isStale : !isRoutine || this.isCalm(nowMs))) return;
    this.isStale = false;
    this.mayBeCapped ||= caps.size > 0;
    const isWhole = isActive || nowMs >= this.calmUntilMs;
    if (isWhole) this.calmUntilMs = nowMs + CALM_ROUTINE_MS;
    if (hasChanged || isRoutine) yield* this.scan(nowMs, isWhole);
    const all = [...this.managed.values()];
    const uncapped = isRoutine ? yield* this.routine(all, caps, nowMs) : [];

    const isV1 = blkio.version === 1;
    const each = this.shares.divide(caps, all.length - Number(isV1));
    for (const managed of all) {
      const { path } = managed.cgroup;
      managed.apply(uncapped.some((one) => (isV1 ? one === path : isWithin(one, path))) ? NO_CAPS : each, nowMs);
      yield;
    }
    this.isStale ||= uncapped.length > 0;
    const isInForce = (id: string): boolean =>
      uncapped.length > 0 ? this.capped.has(id) : all.some((managed) => managed.isCapped(id));
    this.capped = new Set([...caps.keys()].filter(isInForce));
    this.mayBeCapped = caps.size > 0 || all.some((managed) => managed.isHeld);
    // They are journalled ahead of need, because a sync on a saturated disk is slow.
    const originals = all.flatMap((managed) => managed.toJournal(planned !== null));
    this.isAwaitingJournal = originals.length > 0;
    if (this.isAwaitingJournal) this.hooks.journal(originals);
  }

  private hasListingChanged(): boolean {
    const { blkio, yarnPath, listing } = this;
    this.children = yarnPath && blkio.version === 1 ? childrenOf(blkio, yarnPath) : [];
    this.listing = [this.planned !== null, yarnPath && inodeOf(blkio, yarnPath), ...this.children].join();
    return this.listing !== listing;
  }

  /** Whether a routine can be left out. It still audits one cgroup. */
  private isCalm(nowMs: number): boolean {
    const all = [...this.managed.values()];
    const managed = all[this.turn++ % all.length];
    managed?.audit(nowMs);
    return (!managed?.journalled || managed.isWritable) && !this.isAwaitingJournal && nowMs < this.calmUntilMs;
  }

  /** Unless it `isWhole`, a container that is known already is not looked into. */
  private *scan(nowMs: number, isWhole: boolean): Generator<void> {
    const listed = new Set(isWhole ? [] : this.children);
    const kept = [...this.managed.values()]
      .map(({ cgroup }) => cgroup)
      .filter(({ path }) => listed.has(containerAbove(path)));
    const skipped = new Set(kept.map(({ path }) => path));
    const cgroups: Cgroup[] = [];
    for (const path of [...this.yarnPaths(this.blkio.version === 1, (one) => skipped.has(one)), ...this.servicePaths]) {
      const inode = inodeOf(this.blkio, path);
      if (inode !== undefined) cgroups.push({ path, inode });
      yield;
    }
    const fresh: ManagedCaps[] = [];
    const open = (cgroup: Cgroup): ManagedCaps | undefined => {
      const files = DiskFiles.open(this.blkio, cgroup);
      const managed = files && new ManagedCaps(cgroup, files, this.hooks.emit);
      if (managed) fresh.push(managed);
      return managed;
    };
    this.managed.track([...cgroups, ...kept], ({ inode }) => inode, open);
    for (const managed of fresh) yield managed.audit(nowMs);
  }

  /** Returns the cgroups that must go uncapped for one step, so that a killed process can exit, or a service catch up. */
  private *routine(all: ManagedCaps[], caps: Caps, nowMs: number): Generator<void, string[]> {
    for (let count = Math.min(AUDITS_A_ROUTINE, all.length); count > 0; count--) {
      yield all[this.turn++ % all.length]?.audit(nowMs);
    }
    yield* this.shares.measure(all.length > 1 ? all.map(({ cgroup }) => cgroup.path) : [], caps);
    const areServicesDue = caps.size === 0 || nowMs - this.servicesFreedAtMs >= SERVICE_WAIT_MS;
    if (areServicesDue) this.servicesFreedAtMs = nowMs;
    if (caps.size === 0) return [];
    return [...this.exits.find(this.yarnPaths(true)), ...(areServicesDue ? this.servicePaths : [])];
  }

  /** Parents first. */
  private yarnPaths(withDescendants: boolean, isSkipped?: (path: string) => boolean): string[] {
    const { blkio, yarnPath } = this;
    return yarnPath === undefined ? [] : subtreeOf(blkio, yarnPath, withDescendants ? undefined : 0, isSkipped);
  }
}
