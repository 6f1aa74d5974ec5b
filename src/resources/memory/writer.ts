import type { WriterHooks } from '../../cgroup/managed-cgroup.js';
import { ManagedCgroup } from '../../cgroup/managed-cgroup.js';
import { ManagedSetting } from '../../cgroup/managed-setting.js';
import { BlockingWrites } from '../../kernel/blocking-writes.js';
import type { MemoryFiles } from './files.js';
import type { MemoryOriginals, MemoryPlan, MemorySample, SwapOriginal } from './model.js';
import { barSwap, readSwapOriginals, restoreSwap } from './swap-guard.js';

const AUDIT_MS = 500;
const LONGEST_RECLAIM_MS = 3000;
// Reclaims come in runs, and each new bar on swap may cost a write of the journal.
const SWAP_BARRED_MS = 30_000;

// The kernel could not reclaim that much, or the write made way for a newer one.
const ROUTINE_CODES = ['EBUSY', 'EAGAIN', 'EINTR', 'ENODEV'];

/** Keeps one memory cgroup at the planned limit, and reclaims from it, without ever waiting for the kernel. */
export class MemoryWriter extends ManagedCgroup<MemoryOriginals> {
  /** The NodeManager's configuration says so. */
  isSaidElastic = false;
  private isSeenElastic: boolean;
  private limit: ManagedSetting<number | null>;

  private readonly limitWrites = new BlockingWrites((code) => this.endLimitWrite(code));
  private readonly reclaims = new BlockingWrites((code) => this.noteEnd(code));
  private reclaimUntil = { cacheBytes: 0, atMs: 0 };
  /** A reclaim that waits for the bar on swap. */
  private waitingBytes = 0;
  private swap: SwapOriginal[] = [];
  private swapBar: { untilMs: number; isInForce: boolean } | undefined;
  private wantedBytes: number | null = null;
  private nowMs = 0;
  private auditAtMs = 0;

  constructor(
    private readonly files: MemoryFiles,
    private readonly hooks: WriterHooks<MemoryOriginals>,
  ) {
    super(files.cgroup, hooks.emit);
    this.limit = this.keepLimit();
    this.isSeenElastic = files.isElastic();
  }

  get isElastic(): boolean {
    return this.isSaidElastic || this.isSeenElastic;
  }

  get capabilities(): MemorySample['capabilities'] {
    const limit = this.files.hierarchy.version === 1 ? 'hard' : 'soft';
    return { limit: this.isElastic ? 'none' : limit, canReclaim: this.files.canReclaim };
  }

  get presentBytes(): number | null {
    return this.limit.present;
  }

  get isBusy(): boolean {
    return this.limitWrites.isBusy || this.reclaims.isBusy;
  }

  get originals(): MemoryOriginals {
    return { ...this.cgroup, limitBytes: this.limit.original, ...(this.swap.length > 0 && { swap: this.swap }) };
  }

  protected get settings(): ManagedSetting<number | null>[] {
    return [this.limit];
  }

  override confirm(journalled: MemoryOriginals[]): void {
    super.confirm(journalled);
    this.auditAtMs = 0;
  }

  /** Call on every step. Null only watches, and puts the original back. */
  apply(plan: Pick<MemoryPlan, 'limitBytes' | 'reclaimBytes'> | null, cacheBytes: number, nowMs: number): void {
    this.nowMs = nowMs;
    this.attempt('memory_limit', nowMs, () => {
      this.limitWrites.advance();
      const bytes = plan ? plan.reclaimBytes || this.waitingBytes : 0;
      const mayReclaim = this.applySwapBar(plan !== null, bytes > 0 || typeof plan?.limitBytes === 'number');
      this.applyLimit(plan?.limitBytes ?? null, plan !== null);
      this.waitingBytes = mayReclaim ? 0 : bytes;
      if (mayReclaim && bytes > 0 && !this.reclaims.isBusy) {
        this.reclaimUntil = { cacheBytes: cacheBytes - bytes, atMs: nowMs + LONGEST_RECLAIM_MS };
        this.reclaims.submit(() => this.files.startReclaim(bytes));
      }
      const isDone = !plan || cacheBytes <= this.reclaimUntil.cacheBytes || nowMs >= this.reclaimUntil.atMs;
      if (isDone) this.reclaims.cancel();
      else this.reclaims.advance();
    });
  }

  /** Puts the original back at once, for a cgroup that is no longer YARN's or a thread that is ending. */
  letGo(): void {
    this.limitWrites.close();
    if (this.limit.held) this.attempt('memory_limit', this.nowMs, () => this.files.raiseLimit(this.limit.original));
    this.liftSwapBar();
  }

  close(): void {
    this.limitWrites.close();
    this.reclaims.close();
    this.files.close();
  }

  private keepLimit(): ManagedSetting<number | null> {
    return new ManagedSetting(
      () => this.files.readLimit(),
      (bytes) => this.limitWrites.submit(() => this.files.startLimit(bytes)),
    );
  }

  /** Returns whether cache can now be taken without pushing heaps out. */
  private applySwapBar(acts: boolean, isNeeded: boolean): boolean {
    if (!isNeeded) {
      if (!acts || this.nowMs >= (this.swapBar?.untilMs ?? 0)) this.liftSwapBar();
      return false;
    }
    const { hierarchy } = this.files;
    if (!this.swapBar) {
      this.swap = readSwapOriginals(hierarchy, this.cgroup.path);
      this.auditAtMs = 0;
    }
    const isInForce = this.swap.length === 0 || this.isWritable || (this.swapBar?.isInForce ?? false);
    // A kernel that refuses is reported once, and a pod's need for the cache then comes first.
    if (isInForce && !this.swapBar?.isInForce)
      this.attempt('memory_limit', this.nowMs, () => barSwap(hierarchy, this.swap));
    this.swapBar = { untilMs: this.nowMs + SWAP_BARRED_MS, isInForce };
    return isInForce;
  }

  private liftSwapBar(): void {
    const wasInForce = this.swapBar?.isInForce;
    this.swapBar = undefined;
    if (wasInForce) this.attempt('memory_limit', this.nowMs, () => restoreSwap(this.files.hierarchy, this.swap));
  }

  private applyLimit(plannedBytes: number | null, acts: boolean): void {
    const isDue = this.nowMs >= this.auditAtMs;
    if (!isDue && plannedBytes === this.wantedBytes) return;
    this.wantedBytes = plannedBytes;
    this.auditAtMs = this.nowMs + AUDIT_MS;
    if (!this.limitWrites.isBusy) this.audit();
    const originals = this.toJournal(acts);
    if (originals.length > 0) this.hooks.journal(originals);
    if (!this.isWritable) return;
    const { original } = this.limit;
    const isLower = plannedBytes !== null && !this.isElastic && plannedBytes < (original ?? Number.POSITIVE_INFINITY);
    this.limit.set(isLower ? plannedBytes : original, this.nowMs);
  }

  private audit(): void {
    this.isSeenElastic = this.files.isElastic();
    const drift = this.limit.audit(this.nowMs);
    // The NodeManager has taken the limit over.
    if (drift?.kind === 'overwritten' && this.isElastic) this.limit = this.keepLimit();
    else this.reportDrift('memory_limit', drift, (found) => String(found ?? 'max'));
  }

  private endLimitWrite(code: string | undefined): void {
    // So that the next audit tries again, rather than taking it for another program's doing.
    if (code !== undefined) this.limit.present = this.files.readLimit();
    this.noteEnd(code);
  }

  private noteEnd(code: string | undefined): void {
    if (code !== undefined && !ROUTINE_CODES.includes(code)) this.reportFailure('memory_limit', code, this.nowMs);
  }
}
