import { isDeepStrictEqual } from 'node:util';
import { Cooldown } from '../model/cooldown.js';
import { isGone, messageOf, unlessGone } from '../model/errors.js';
import type { Emit, Setting } from '../model/events.js';
import { type Bandwidth, type CpuOriginals, coresOf, type Priority } from '../model/settings.js';
import type { Cgroup } from '../model/topology.js';
import type { CpuFiles } from './cpu-files.js';
import { KeptSetting } from './kept-setting.js';

const REPEAT_FAILURE_MS = 10_000;
const RESTING_AFTER_MS = 2000;

/** The CPU settings of one of YARN's cgroups. Nothing is written until their originals are in the journal. */
export class KeptCpu {
  readonly bandwidth: KeptSetting<Bandwidth>;
  readonly priority: KeptSetting<Priority> | undefined;
  /** It has gone a while under its part of the limit without using it up. */
  isResting = false;
  private throttled = { periods: -1, atMs: 0 };
  private readonly failures = new Cooldown(REPEAT_FAILURE_MS);

  constructor(
    readonly cgroup: Cgroup,
    private readonly files: CpuFiles,
    isTop: boolean,
    public journalled: CpuOriginals | undefined,
    private readonly emit: Emit,
  ) {
    this.bandwidth = new KeptSetting(
      () => files.readBandwidth(),
      (value) => files.writeBandwidth(value),
      journalled?.bandwidth,
      // The NodeManager rewrites a container's quota when it is resized.
      !isTop,
    );
    this.priority = isTop
      ? new KeptSetting(
          () => files.readPriority(),
          (value) => files.writePriority(value),
          journalled?.priority,
        )
      : undefined;
  }

  get originals(): CpuOriginals {
    const { path, inode } = this.cgroup;
    const priority = this.priority ? { priority: this.priority.original } : {};
    return { path, inode, bandwidth: this.bandwidth.original, ...priority };
  }

  get writable(): boolean {
    return isDeepStrictEqual(this.journalled, this.originals);
  }

  /** The original, or less if that is over `cores`. */
  bandwidthWithin(cores: number, longestPeriodUs = Number.POSITIVE_INFINITY): Bandwidth {
    const { original } = this.bandwidth;
    if (cores >= coresOf(original)) return original;
    return this.files.bandwidthFor(cores, Math.min(original.periodUs, longestPeriodUs));
  }

  /** Returns false if the kernel refused. */
  setBandwidth(value: Bandwidth, nowMs: number): boolean {
    return this.attempt('quota', nowMs, () => {
      // Its owner may have changed the quota since the last audit.
      if (!this.bandwidth.held && this.bandwidth.audit(nowMs)) return;
      if (this.writable) this.bandwidth.set(value, nowMs);
    });
  }

  setLowPriority(low: boolean, nowMs: number): void {
    const { priority } = this;
    this.attempt('priority', nowMs, () => {
      if (priority && this.writable) priority.set(low ? this.files.lowestPriority() : priority.original, nowMs);
    });
  }

  audit(nowMs: number): void {
    for (const [setting, kept] of [['quota', this.bandwidth] as const, ['priority', this.priority] as const]) {
      this.attempt(setting, nowMs, () => {
        const drift = kept?.audit(nowMs);
        if (drift?.kind !== 'overwritten') return;
        const { found, backOffMs } = drift;
        const text = typeof found === 'object' ? `${found.quotaUs ?? 'max'} ${found.periodUs}` : String(found);
        this.emit({ type: 'setting_overwritten', cgroup: this.cgroup.path, setting, found: text, backOffMs });
      });
    }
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

  private attempt(setting: Setting, nowMs: number, action: () => void): boolean {
    try {
      action();
      return true;
    } catch (error) {
      if (!isGone(error) && this.failures.admits(nowMs)) {
        this.emit({ type: 'write_failed', cgroup: this.cgroup.path, setting, error: messageOf(error) });
      }
      return false;
    }
  }
}
