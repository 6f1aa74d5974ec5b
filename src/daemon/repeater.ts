import { monotonicMs } from '../model/units.js';

/** Runs a task again and again, never twice at once. The task returns the time to wait, and must not throw. */
export class Repeater {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private dueAtMs = Number.POSITIVE_INFINITY;
  private stopped = false;

  constructor(private readonly task: () => Promise<number>) {}

  /** Runs it now, or straight after the run in progress. */
  poke(): void {
    if (this.running) this.pokeWithin(0);
    else this.run();
  }

  /** Brings the next run forward, unless it is due sooner. */
  pokeWithin(delayMs: number): void {
    const nowMs = monotonicMs();
    this.dueAtMs = Math.min(this.dueAtMs, nowMs + delayMs);
    if (this.stopped || this.running) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.run(), this.dueAtMs - nowMs);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private run(): void {
    if (this.stopped) return;
    clearTimeout(this.timer);
    this.dueAtMs = Number.POSITIVE_INFINITY;
    this.running = this.task().then((delayMs) => {
      this.running = undefined;
      this.pokeWithin(delayMs);
    });
  }
}
