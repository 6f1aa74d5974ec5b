import { isDeepStrictEqual } from 'node:util';
import { BlockingWrites } from '../kernel/blocking-writes.js';
import { Cooldown } from '../model/cooldown.js';
import { isGone, messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import type { MemoryOriginals, MemoryPlan, MemorySample } from '../model/memory.js';
import { KeptSetting } from './kept-setting.js';
import type { MemoryFiles } from './memory-files.js';

const AUDIT_MS = 500;
const LONGEST_RECLAIM_MS = 3000;
const REPEAT_FAILURE_MS = 10_000;
// The kernel could not reclaim that much, or the write made way for a newer one.
const ROUTINE_CODES = ['EBUSY', 'EAGAIN', 'EINTR', 'ENODEV'];

export interface MemoryHooks {
  emit: Emit;
  /** Asks for these to be journalled; `confirm` is the answer. */
  journal(originals: MemoryOriginals[]): void;
}

/** Keeps one memory cgroup at the planned limit, and reclaims from it, without ever waiting for the kernel. */
export class MemoryKeeper {
  /** The NodeManager's configuration says so. */
  isSaidElastic = false;
  private isSeenElastic: boolean;
  private limit: KeptSetting<number | null>;
  private journalled: MemoryOriginals | undefined;
  private readonly limitWrites = new BlockingWrites((code) => this.endLimitWrite(code));
  private readonly reclaims = new BlockingWrites((code) => this.noteEnd(code));
  private reclaimUntil = { cacheBytes: 0, atMs: 0 };
  private wantedBytes: number | null = null;
  private nowMs = 0;
  private auditAtMs = 0;
  private readonly failures = new Cooldown(REPEAT_FAILURE_MS);

  constructor(
    private readonly files: MemoryFiles,
    private readonly hooks: MemoryHooks,
  ) {
    this.limit = this.keepLimit();
    this.isSeenElastic = files.isElastic();
  }

  get isElastic(): boolean {
    return this.isSaidElastic || this.isSeenElastic;
  }

  get levers(): MemorySample['levers'] {
    const limit = this.files.version === 1 ? 'hard' : 'soft';
    return { limit: this.isElastic ? 'none' : limit, canReclaim: this.files.canReclaim };
  }

  get presentBytes(): number | null {
    return this.limit.present;
  }

  get isBusy(): boolean {
    return this.limitWrites.isBusy || this.reclaims.isBusy;
  }

  private get originals(): MemoryOriginals {
    return { ...this.files.cgroup, limitBytes: this.limit.original };
  }

  private get isWritable(): boolean {
    return isDeepStrictEqual(this.journalled, this.originals);
  }

  confirm(journalled: MemoryOriginals[]): void {
    this.journalled = journalled.find(({ inode }) => inode === this.files.cgroup.inode) ?? this.journalled;
    this.auditAtMs = 0;
  }

  /** Call on every step. Null only watches, and puts the original back. */
  apply(plan: Pick<MemoryPlan, 'limitBytes' | 'reclaimBytes'> | null, cacheBytes: number, nowMs: number): void {
    this.nowMs = nowMs;
    try {
      this.limitWrites.advance();
      this.applyLimit(plan?.limitBytes ?? null, plan !== null);
      if (plan && plan.reclaimBytes > 0 && !this.reclaims.isBusy) {
        this.reclaimUntil = { cacheBytes: cacheBytes - plan.reclaimBytes, atMs: nowMs + LONGEST_RECLAIM_MS };
        this.reclaims.submit(() => this.files.startReclaim(plan.reclaimBytes));
      }
      const isDone = !plan || cacheBytes <= this.reclaimUntil.cacheBytes || nowMs >= this.reclaimUntil.atMs;
      if (isDone) this.reclaims.cancel();
      else this.reclaims.advance();
    } catch (error) {
      if (!isGone(error)) this.fail(messageOf(error));
    }
  }

  /** Puts the original back at once, for a cgroup that is no longer YARN's or a thread that is ending. */
  letGo(): void {
    this.limitWrites.close();
    try {
      if (this.limit.held) this.files.raiseLimit(this.limit.original);
    } catch (error) {
      if (!isGone(error)) this.fail(messageOf(error));
    }
  }

  close(): void {
    this.limitWrites.close();
    this.reclaims.close();
    this.files.close();
  }

  private keepLimit(): KeptSetting<number | null> {
    return new KeptSetting(
      () => this.files.readLimit(),
      (bytes) => this.limitWrites.submit(() => this.files.startLimit(bytes)),
    );
  }

  private applyLimit(plannedBytes: number | null, acts: boolean): void {
    const isDue = this.nowMs >= this.auditAtMs;
    if (!isDue && plannedBytes === this.wantedBytes) return;
    this.wantedBytes = plannedBytes;
    this.auditAtMs = this.nowMs + AUDIT_MS;
    if (!this.limitWrites.isBusy) this.audit();
    if (!this.isWritable) {
      // An entry that is in the journal must follow its owner's changes in any mode, or a stop would undo them.
      if (acts || this.journalled) this.hooks.journal([this.originals]);
      return;
    }
    const { original } = this.limit;
    const isLower = plannedBytes !== null && !this.isElastic && plannedBytes < (original ?? Number.POSITIVE_INFINITY);
    this.limit.set(isLower ? plannedBytes : original, this.nowMs);
  }

  private audit(): void {
    this.isSeenElastic = this.files.isElastic();
    const drift = this.limit.audit(this.nowMs);
    if (drift?.kind !== 'overwritten') return;
    if (this.isElastic) {
      // The NodeManager has taken the limit over.
      this.limit = this.keepLimit();
      return;
    }
    const { path: cgroup } = this.files.cgroup;
    const found = String(drift.found ?? 'max');
    this.hooks.emit({
      type: 'setting_overwritten',
      cgroup,
      setting: 'memory_limit',
      found,
      backOffMs: drift.backOffMs,
    });
  }

  private endLimitWrite(code: string | undefined): void {
    // So that the next audit tries again, rather than taking it for another program's doing.
    if (code !== undefined) this.limit.present = this.files.readLimit();
    this.noteEnd(code);
  }

  private noteEnd(code: string | undefined): void {
    if (code !== undefined && !ROUTINE_CODES.includes(code)) this.fail(code);
  }

  private fail(error: string): void {
    if (!this.failures.admits(this.nowMs)) return;
    this.hooks.emit({ type: 'write_failed', cgroup: this.files.cgroup.path, setting: 'memory_limit', error });
  }
}
