import { closeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { system } from '../../kernel/addon.js';
import { monotonicMs } from '../../model/units.js';
import { BEAT_MS, Heartbeat, newHeartbeats } from './heartbeat.js';
import { type ControlSetup, type FromControl, isRoutine, type ToControl } from './messages.js';

const TUNED_MS = 2000;
const STOP_MS = { asked: 5000, forced: 1000 };

/** The main thread's handle on the control thread. */
export class ControlThread {
  private readonly wakeFd = system().eventFd();
  private readonly worker: Worker;
  private readonly exited: Promise<true>;
  private readonly beats: NodeJS.Timeout;
  private hasHung = false;
  private isStopped = false;

  constructor(
    setup: Omit<ControlSetup, 'wakeFd' | 'heartbeats' | 'tuned'>,
    onMessage: (message: FromControl) => void,
    private readonly onCrash: (error: unknown) => void,
  ) {
    const heartbeats = newHeartbeats();
    const tuned = new Int32Array(new SharedArrayBuffer(4));
    this.worker = new Worker(new URL('./worker.js', import.meta.url), {
      workerData: { ...setup, wakeFd: this.wakeFd, heartbeats, tuned },
      // Its garbage is short-lived, and a small nursery keeps both the pauses and the footprint small.
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
      // The addon opens descriptors too, and a trigger is closed after the thread has moved on.
      trackUnmanagedFds: false,
    });
    // Until the new thread has tuned V8 again, any work on this one could double its nursery.
    Atomics.wait(tuned, 0, 0, TUNED_MS);
    this.worker.on('message', onMessage).on('error', onCrash);
    this.exited = new Promise((resolve) => this.worker.on('exit', () => resolve(true)));
    const heartbeat = new Heartbeat(heartbeats, 'main');
    const beat = (): unknown => heartbeat.beat(monotonicMs()) && this.sayHung();
    this.beats = setInterval(beat, BEAT_MS);
    // Until this thread's first beat, the other has the long patience of a start.
    this.worker.once('message', beat);
  }

  send(message: ToControl): void {
    if (this.isStopped) return;
    this.worker.postMessage(message);
    if (!isRoutine(message)) system().eventFdWrite(this.wakeFd);
  }

  /** Resolves once it can write no more, or is stuck in the kernel and so will take the process with it. */
  async stop(): Promise<void> {
    if (this.isStopped) return;
    this.send({ type: 'stop' });
    this.isStopped = true;
    clearInterval(this.beats);
    const exitsWithin = (ms: number): Promise<boolean> => Promise.race([this.exited, sleep(ms, false)]);
    if (this.hasHung || !(await exitsWithin(STOP_MS.asked))) void this.worker.terminate();
    if (await exitsWithin(STOP_MS.forced)) return closeSync(this.wakeFd);
    // Node would wait for the thread for ever.
    process.once('exit', () => process.kill(process.pid, 'SIGKILL'));
    this.sayHung();
  }

  private sayHung(): void {
    if (!this.hasHung) this.onCrash(new Error('the control loop hangs'));
    this.hasHung = true;
  }
}
