/** Keeps a failure that lasts from being reported at every step. */
export class Cooldown {
  private lastAtMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly forMs: number) {}

  /** True the first time, and again once `forMs` have passed since it last was. */
  admits(nowMs: number): boolean {
    if (nowMs - this.lastAtMs < this.forMs) return false;
    this.lastAtMs = nowMs;
    return true;
  }
}
