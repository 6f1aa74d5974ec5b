import { closeSync } from 'node:fs';
import { system } from './addon.js';

const EPOLL = { readable: 0x1, changed: 0x2 };
const EPOLLERR = 0x8;

/** The one place where the control thread sleeps. */
export class Waiter {
  private readonly epollFd = system().epollCreate();
  private readonly handlers = new Map<number, (failed: boolean) => void>();

  /** `changed` is how PSI triggers and cgroup event files signal. A handler must consume what woke it. */
  add(fd: number, when: keyof typeof EPOLL, handler: (failed: boolean) => void): void {
    system().epollAdd(this.epollFd, fd, EPOLL[when]);
    this.handlers.set(fd, handler);
  }

  remove(fd: number): void {
    if (this.handlers.delete(fd)) system().epollRemove(this.epollFd, fd);
  }

  /** Returns whether anything but the timeout ended the wait. */
  wait(timeoutMs: number): boolean {
    const ready = system().epollWait(this.epollFd, Math.max(0, Math.ceil(timeoutMs)));
    for (const { fd, events } of ready) this.handlers.get(fd)?.((events & EPOLLERR) !== 0);
    return ready.length > 0;
  }

  close(): void {
    closeSync(this.epollFd);
  }
}
