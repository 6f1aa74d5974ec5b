import { closeSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { system } from '../kernel/addon.js';
import type { ControlSetup, FromControl, ToControl } from './control-messages.js';

const STOP_MS = 5000;

/** The main thread's handle on the control thread. */
export class ControlThread {
  private readonly doorbellFd = system().eventFd();
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;
  private isStopped = false;

  constructor(
    setup: Omit<ControlSetup, 'doorbellFd'>,
    onMessage: (message: FromControl) => void,
    onCrash: (error: unknown) => void,
  ) {
    this.worker = new Worker(new URL('./control-worker.js', import.meta.url), {
      workerData: { ...setup, doorbellFd: this.doorbellFd },
      // Its garbage is short-lived, and a small nursery keeps both the pauses and the footprint small.
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
      // The addon opens descriptors too, and a trigger is closed after the thread has moved on.
      trackUnmanagedFds: false,
    });
    this.worker.on('message', onMessage).on('error', onCrash);
    this.exited = new Promise((resolve) => this.worker.on('exit', resolve));
  }

  send(message: ToControl): void {
    if (this.isStopped) return;
    this.worker.postMessage(message);
    system().eventFdWrite(this.doorbellFd);
  }

  /** Resolves once it can write no more. */
  async stop(): Promise<void> {
    if (this.isStopped) return;
    this.send({ type: 'stop' });
    const timer = setTimeout(() => void this.worker.terminate(), STOP_MS);
    await this.exited;
    clearTimeout(timer);
    this.isStopped = true;
    closeSync(this.doorbellFd);
  }
}
