import { dirname } from 'node:path';
import { isGone, messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import { type Bandwidth, type CpuOriginals, coresOf } from '../model/settings.js';
import { type Cgroup, type Hierarchy, isWithin, type YarnCgroup } from '../model/topology.js';
import { shareLimit } from '../policy/container-shares.js';
import { CpuFiles } from './cpu-files.js';
import { KeptCpu } from './cpu-kept.js';

const AUDIT_MS = 500;
const RETRY_MS = 100;
// YARN's own are up to a second, in which a throttled container could run flat out for longer than a pod's burst.
const CONTAINER_PERIOD_US = 100_000;

export interface CpuSettings {
  limitCores: number | null;
  lowPriority: boolean;
}

export interface CpuHooks {
  emit: Emit;
  /** Asks for these to be journalled; `confirm` is the answer. */
  journal(originals: CpuOriginals[]): void;
  /** A write was refused, perhaps because of a container or a parent's quota that is not known yet. */
  rescan(): void;
}

/** Keeps YARN's cgroup at the planned settings. */
export class CpuKeeper {
  private yarn: YarnCgroup | null = null;
  /** YARN's own cgroup, then its capped descendants, parents first. */
  private kept: KeptCpu[] = [];
  private applied: CpuSettings | null = null;
  private dueAtMs = 0;

  /** `inherited` holds the originals that an earlier run journalled. */
  constructor(
    private readonly cpu: Hierarchy,
    private readonly inherited: CpuOriginals[],
    private readonly hooks: CpuHooks,
  ) {}

  /** The quota that YARN has from others. */
  get givenCores(): number | undefined {
    const own = this.kept[0] ? coresOf(this.kept[0].bandwidth.original) : Number.POSITIVE_INFINITY;
    const cores = Math.min(own, this.yarn?.parentCores ?? own);
    return Number.isFinite(cores) ? cores : undefined;
  }

  get presentCores(): number | null {
    const coresIn = (kept: KeptCpu): number => coresOf(kept.bandwidth.present);
    const { containers } = this;
    const isShared = containers.some((kept) => kept.bandwidth.held);
    const together = isShared ? containers.reduce((sum, kept) => sum + coresIn(kept), 0) : Number.POSITIVE_INFINITY;
    const cores = Math.min(together, ...this.kept.slice(0, 1).map(coresIn));
    return Number.isFinite(cores) ? cores : null;
  }

  get isSplit(): boolean {
    return this.containers.length > 1;
  }

  get hasLowPriority(): boolean {
    return this.kept[0]?.priority?.held ?? false;
  }

  isContested(nowMs: number): boolean {
    return this.kept.some((kept) => kept.bandwidth.isContested(nowMs) || kept.priority?.isContested(nowMs));
  }

  follow(yarn: YarnCgroup | null, nowMs: number): void {
    // A cgroup that is no longer YARN's, or is now refused, must not stay throttled.
    if (this.applied && yarn?.inode !== this.yarn?.inode) this.apply(null, nowMs);
    const old = new Map(this.kept.map((kept) => [kept.cgroup.inode, kept]));
    const keep = (cgroup: Cgroup): KeptCpu | undefined => old.get(cgroup.inode) ?? this.open(cgroup, cgroup === yarn);
    const top = yarn && keep(yarn);
    this.kept = top ? [top, ...yarn.cappedChildren.flatMap((child) => keep(child) ?? [])] : [];
    for (const kept of [...old.values()].filter((one) => !this.kept.includes(one))) {
      // A scan can miss a quota that is being rewritten, and the next would take ours for the original.
      if (this.applied && kept.bandwidth.held) kept.setBandwidth(kept.bandwidth.original, nowMs);
      kept.close();
    }
    this.yarn = yarn;
    this.dueAtMs = 0;
  }

  confirm(journalled: CpuOriginals[]): void {
    for (const kept of this.kept) {
      kept.journalled = journalled.find(({ inode }) => inode === kept.cgroup.inode) ?? kept.journalled;
    }
    this.dueAtMs = 0;
  }

  /** Call on every step; it does nothing unless the settings changed or an audit is due. Null only watches. */
  apply(settings: CpuSettings | null, nowMs: number): void {
    const { applied } = this;
    const isDue = nowMs >= this.dueAtMs;
    if (!isDue && settings?.limitCores === applied?.limitCores && settings?.lowPriority === applied?.lowPriority)
      return;
    if (isDue) {
      this.dueAtMs = nowMs + AUDIT_MS;
      if (this.yarn && this.kept.length === 0) this.kept = [this.open(this.yarn, true) ?? []].flat();
      for (const kept of this.kept) kept.audit(nowMs);
      for (const kept of this.containers) kept.watchUse(nowMs);
    }
    // On the way from a mode that acts to one that does not, put the originals back.
    const wanted = settings ?? (applied && { limitCores: null, lowPriority: false });
    this.applied = settings;
    if (wanted) this.write(wanted, nowMs);
    // An entry that is in the journal must follow its owner's changes in any mode, or a stop would undo them.
    const unjournalled = this.kept.filter((kept) => !kept.writable && (settings || kept.journalled));
    if (unjournalled.length > 0) this.hooks.journal(unjournalled.map((kept) => kept.originals));
  }

  close(): void {
    for (const kept of this.kept) kept.close();
  }

  /** Those that carry the limit in place of YARN's own cgroup. */
  private get containers(): KeptCpu[] {
    const { yarn } = this;
    return yarn?.isStrict ? this.kept.filter(({ cgroup }) => dirname(cgroup.path) === yarn.path) : [];
  }

  private write(settings: CpuSettings, nowMs: number): void {
    const limited = this.limit(settings.limitCores, nowMs);
    this.kept[0]?.setLowPriority(settings.lowPriority, nowMs);
    if (limited) return;
    this.applied = settings;
    this.dueAtMs = Math.min(this.dueAtMs, nowMs + RETRY_MS);
    this.hooks.rescan();
  }

  /** The bandwidths of the cgroups that carry the limit. All others have their own, as far as their parents allow. */
  private carriersOf(limitCores: number): Map<KeptCpu, Bandwidth> {
    const [top, ...below] = this.kept;
    const most = this.givenCores ?? Number.POSITIVE_INFINITY;
    if (this.yarn?.isStrict) {
      const { containers } = this;
      const own = containers.map(({ bandwidth, isResting }) => ({ ownCores: coresOf(bandwidth.original), isResting }));
      const shares = shareLimit(Math.min(most, limitCores), own);
      return new Map(containers.map((kept, at) => [kept, kept.bandwidthWithin(shares[at] ?? 0, CONTAINER_PERIOD_US)]));
    }
    const least = Math.max(0, ...below.filter((kept) => !kept.writable).map((kept) => coresOf(kept.bandwidth.present)));
    return new Map(top && [[top, top.bandwidthWithin(Math.min(most, Math.max(limitCores, least)))]]);
  }

  /** On v1 no quota may exceed its parent's: children go down first, and parents go up first. */
  private limit(limitCores: number | null, nowMs: number): boolean {
    const carriers = limitCores === null ? undefined : this.carriersOf(limitCores);
    const steps: { kept: KeptCpu; bandwidth: Bandwidth; cores: number }[] = [];
    for (const kept of this.kept) {
      const parent = steps.findLast((step) => isWithin(kept.cgroup.path, step.kept.cgroup.path));
      // One without a quota fits under any parent.
      const most = (kept.bandwidth.original.quotaUs !== null && parent?.cores) || Number.POSITIVE_INFINITY;
      const bandwidth = carriers?.get(kept) ?? kept.bandwidthWithin(most);
      steps.push({ kept, bandwidth, cores: coresOf(bandwidth) });
    }
    const falling = steps.filter((step) => step.cores < coresOf(step.kept.bandwidth.present));
    const ordered = [...falling.toReversed(), ...steps.filter((step) => !falling.includes(step))];
    return ordered.map(({ kept, bandwidth }) => kept.setBandwidth(bandwidth, nowMs)).every(Boolean);
  }

  private open(cgroup: Cgroup, isTop: boolean): KeptCpu | undefined {
    let files: CpuFiles | undefined;
    try {
      files = CpuFiles.open(this.cpu, cgroup);
      const index = this.inherited.findIndex(({ inode }) => inode === cgroup.inode);
      const journalled = index < 0 ? undefined : this.inherited.splice(index, 1)[0];
      return files && new KeptCpu(cgroup, files, isTop, journalled, this.hooks.emit);
    } catch (error) {
      files?.close();
      if (!isGone(error))
        this.hooks.emit({ type: 'write_failed', cgroup: cgroup.path, setting: 'quota', error: messageOf(error) });
      return undefined;
    }
  }
}
