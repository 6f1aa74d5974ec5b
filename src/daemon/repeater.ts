/** Runs a task again and again, never twice at once. The task returns the time to wait, and must not throw. */
export class Repeater {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private again = false;
  private stopped = false;

  constructor(private readonly task: () => Promise<number>) {}

  /** Runs it now, or straight after the run in progress. */
  poke(): void {
    if (this.stopped) return;
    clearTimeout(this.timer);
    this.again = this.running !== undefined;
    this.running ??= this.task().then((delayMs) => {
      this.running = undefined;
      if (!this.stopped) this.timer = setTimeout(() => this.poke(), this.again ? 0 : delayMs);
    });
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }
}
