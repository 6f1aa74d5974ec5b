import { monotonicMs } from '../../model/units.js';

export const BEAT_MS = 2500;
// The main thread is the one that reads other processes' files, and it protects no pod by itself.
const PATIENCE_MS = { control: 10_000, main: 20_000, atStart: 120_000 };
// A longer gap between two looks is a pause of the whole process, and says nothing of the other thread.
const LONGEST_GAP_MS = 2 * BEAT_MS;
const SLOTS = { main: 0, control: 1 };

export type Heartbeats = Int32Array;

export const newHeartbeats = (): Heartbeats => new Int32Array(new SharedArrayBuffer(8));

/** One thread's end of the watch that the two keep on each other. */
export class Heartbeat {
  private readonly other: keyof typeof SLOTS;
  private last = { count: 0, atMs: monotonicMs() };
  private silentMs = 0;

  constructor(
    private readonly heartbeats: Heartbeats,
    private readonly own: keyof typeof SLOTS,
  ) {
    this.other = own === 'main' ? 'control' : 'main';
  }

  /** Returns whether the other thread has hung. */
  beat(atMs: number): boolean {
    Atomics.add(this.heartbeats, SLOTS[this.own], 1);
    const count = Atomics.load(this.heartbeats, SLOTS[this.other]);
    this.silentMs = count === this.last.count ? this.silentMs + Math.min(LONGEST_GAP_MS, atMs - this.last.atMs) : 0;
    this.last = { count, atMs };
    return this.silentMs >= PATIENCE_MS[count === 0 ? 'atStart' : this.other];
  }
}
