/** A wait between calls that gives way to anything urgent. */
export class Pause {
  private isSkipped = false;
  private end = (): void => {};

  async take(forMs: number): Promise<void> {
    if (this.isSkipped || forMs === 0) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, forMs);
      this.end = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Ends the present wait, and skips all until `resume`. */
  skip(): void {
    this.isSkipped = true;
    this.end();
  }

  resume(): void {
    this.isSkipped = false;
  }
}
