import { getSystemErrorName } from 'node:util';
import { monotonicMs } from '../model/units.js';
import type { BackgroundCall } from './addon.js';

const SETTLE_MS = 500;

/** Writes that can block, one at a time and off the calling thread. A newer one interrupts the one under way. */
export class BlockingWrites {
  private running: BackgroundCall | undefined;
  private next: (() => BackgroundCall) | undefined;
  private isCancelled = false;

  /** `onEnd` gets the error's code, or undefined on success. */
  constructor(private readonly onEnd: (code: string | undefined) => void) {}

  get isBusy(): boolean {
    return this.running !== undefined || this.next !== undefined;
  }

  submit(start: () => BackgroundCall): void {
    this.next = start;
    this.isCancelled = true;
    this.advance();
  }

  cancel(): void {
    this.next = undefined;
    this.isCancelled = true;
    this.advance();
  }

  /** Call often while it is busy. */
  advance(): void {
    const errno = this.running?.result();
    if (this.running && errno === undefined) {
      if (this.isCancelled) this.running.interrupt();
      return;
    }
    const { next } = this;
    this.running = undefined;
    this.next = undefined;
    this.isCancelled = false;
    if (next) this.running = next();
    else if (errno !== undefined) this.onEnd(errno === 0 ? undefined : getSystemErrorName(-errno));
  }

  /** Waits a moment, so that a write cannot land after a restore. One that outlasts this has seen the signal. */
  close(): void {
    const nap = new Int32Array(new SharedArrayBuffer(4));
    const untilMs = monotonicMs() + SETTLE_MS;
    while (this.running && this.running.result() === undefined && monotonicMs() < untilMs) {
      this.running.interrupt();
      Atomics.wait(nap, 0, 0, 1);
    }
    this.running = undefined;
    this.next = undefined;
  }
}
