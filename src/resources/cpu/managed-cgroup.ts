import { isDeepStrictEqual } from 'node:util';
import type { CpuFiles } from '../../cgroup/controllers/cpu-files.js';
import { ManagedCgroup } from '../../cgroup/managed-cgroup.js';
import { ManagedSetting } from '../../cgroup/managed-setting.js';
import { isDaemonsChild } from '../../cgroup/tree.js';
import { type Bandwidth, coresOf, type Priority } from '../../model/cgroup-values.js';
import { unlessGone } from '../../model/errors.js';
import type { Emit, SettingEvent } from '../../model/events.js';
import type { Cgroup } from '../../model/topology.js';
import type { CpuOriginals } from './model.js';

const RESTING_AFTER_MS = 2000;

/** The CPU settings of one of YARN's cgroups. */
export class ManagedCpu extends ManagedCgroup<CpuOriginals> {
  readonly bandwidth: ManagedSetting<Bandwidth>;
  readonly priority: ManagedSetting<Priority> | undefined;
  /** The kernel refuses a quota that is under the burst, so there is none while the quota is lowered. */
  private readonly burstUs: ManagedSetting<number>;
  /** It has gone a while under its part of the limit without using it up. */
  isResting = false;
  private throttled = { periods: -1, atMs: 0 };

  constructor(
    cgroup: Cgroup,
    private readonly files: CpuFiles,
    isTop: boolean,
    journalled: CpuOriginals | undefined,
    emit: Emit<SettingEvent>,
  ) {
    super(cgroup, emit, journalled);
    this.bandwidth = new ManagedSetting(
      () => files.readBandwidth(),
      (value) => files.writeBandwidth(value),
      journalled?.bandwidth,
      // The NodeManager rewrites a container's quota when it is resized.
      !isTop,
    );
    this.burstUs = new ManagedSetting(
      () => files.readBurstUs(),
      (value) => files.writeBurstUs(value),
      journalled?.burstUs,
      true,
    );
    this.priority = isTop
      ? new ManagedSetting(
          () => files.readPriority(),
          (value) => files.writePriority(value),
          journalled?.priority,
        )
      : undefined;
  }

  get originals(): CpuOriginals {
    const { path, inode } = this.cgroup;
    const priority = this.priority ? { priority: this.priority.original } : {};
    const burst = this.burstUs.original > 0 ? { burstUs: this.burstUs.original } : {};
    return { path, inode, bandwidth: this.bandwidth.original, ...priority, ...burst };
  }

  /** One that the daemon made is removed by a restore, so it has no originals to wait for. */
  override get isWritable(): boolean {
    return isDaemonsChild(this.cgroup.path) || super.isWritable;
  }

  protected get settings(): (ManagedSetting<Bandwidth> | ManagedSetting<Priority>)[] {
    return this.priority ? [this.bandwidth, this.priority] : [this.bandwidth];
  }

  /** The original, or less if that is over `cores`. */
  bandwidthWithin(cores: number, periodUs = this.bandwidth.original.periodUs): Bandwidth {
    const { original } = this.bandwidth;
    return cores >= coresOf(original) ? original : this.files.bandwidthFor(cores, periodUs);
  }

  /** Returns false if the kernel refused. */
  setBandwidth(value: Bandwidth, nowMs: number): boolean {
    return this.attempt('quota', nowMs, () => {
      // Its owner may have changed the quota since the last audit.
      if (!this.bandwidth.held && this.bandwidth.audit(nowMs)) return;
      if (!this.isWritable) return;
      const isOriginal = isDeepStrictEqual(value, this.bandwidth.original);
      if (!isOriginal) this.burstUs.set(0, nowMs);
      this.bandwidth.set(value, nowMs);
      if (isOriginal) this.burstUs.set(this.burstUs.original, nowMs);
    });
  }

  /** `cores` asks for a weight that yields that many, and is safe without a quota. */
  setPriority(wanted: 'lowest' | 'original' | 'highest' | { cores: number }, nowMs: number): boolean {
    const { priority, files } = this;
    return this.attempt('priority', nowMs, () => {
      if (!priority || !this.isWritable) return;
      if (wanted === 'original') priority.set(priority.original, nowMs);
      else if (typeof wanted === 'object') priority.set(files.priorityFor(wanted.cores, priority.original), nowMs);
      else priority.set(wanted === 'lowest' ? files.lowestPriority() : files.highestPriority(), nowMs);
    });
  }

  get isRaised(): boolean {
    const { priority } = this;
    return priority?.present === this.files.highestPriority() && priority.present !== priority.original;
  }

  audit(nowMs: number): void {
    const format = ({ quotaUs, periodUs }: Bandwidth): string => `${quotaUs ?? 'max'} ${periodUs}`;
    this.attempt('quota', nowMs, () => this.reportDrift('quota', this.bandwidth.audit(nowMs), format));
    // The NodeManager sets no burst, so reading each container's again would be wasted.
    if (this.priority) this.attempt('quota', nowMs, () => this.burstUs.audit(nowMs));
    this.attempt('priority', nowMs, () => this.reportDrift('priority', this.priority?.audit(nowMs), String));
  }

  watchUse(nowMs: number): void {
    const periods = this.bandwidth.held ? unlessGone(() => this.files.readThrottledPeriods()) : undefined;
    if (periods !== this.throttled.periods) this.throttled = { periods: periods ?? 0, atMs: nowMs };
    // Without a limit there is no telling, so it stays as it was.
    if (periods !== undefined) this.isResting = nowMs - this.throttled.atMs >= RESTING_AFTER_MS;
  }

  close(): void {
    this.files.close();
  }
}
