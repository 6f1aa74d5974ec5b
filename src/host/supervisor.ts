import { system } from '../kernel/addon.js';
import { monotonicMs } from '../model/units.js';

const PING_MS = 1000;
const BUSY_MS = 60_000;

/** Tells systemd how the daemon is. Without NOTIFY_SOCKET it does nothing. */
export class Supervisor {
  private readonly socket = process.env.NOTIFY_SOCKET;
  private pingAtMs = 0;

  /** Only for a report of the control loop, so that the watchdog sees a hang of either thread. */
  sayAlive(): void {
    if (monotonicMs() < this.pingAtMs) return;
    this.pingAtMs = monotonicMs() + PING_MS;
    this.send('READY=1\nWATCHDOG=1');
  }

  /** Feeds the watchdog for a while, since no control loop runs during `action`, and a server may be slow. */
  async during<Result>(action: Promise<Result>): Promise<Result> {
    const untilMs = monotonicMs() + BUSY_MS;
    const timer = setInterval(() => monotonicMs() < untilMs && this.sayAlive(), PING_MS);
    return action.finally(() => clearInterval(timer));
  }

  sayStopping(): void {
    this.pingAtMs = Number.POSITIVE_INFINITY;
    this.send('STOPPING=1');
  }

  private send(text: string): void {
    try {
      // `@` stands for the NUL of an abstract address.
      if (this.socket) system().sendDatagram(this.socket.replace(/^@/, '\0'), text);
    } catch {
      // systemd's queue is full, or it is re-executing. The next ping says the same.
    }
  }
}
