import { closeSync, openSync, writeFileSync } from 'node:fs';
import { system } from '../kernel/addon.js';
import type { Waiter } from '../kernel/waiter.js';

/** Subscribes to a v1 memory cgroup's notifications. They also fire when the cgroup is removed. */
export function subscribeV1(
  waiter: Waiter,
  folder: string,
  { file, argument = '' }: { file: string; argument?: string },
  onEvent: (times: number) => void,
): { close(): void } {
  const control = openSync(`${folder}/${file}`, 'r');
  const fd = system().eventFd();
  const close = (): void => {
    waiter.remove(fd);
    closeSync(fd);
  };
  try {
    writeFileSync(`${folder}/cgroup.event_control`, `${fd} ${control} ${argument}`.trim(), { flag: 'a' });
  } catch (error) {
    close();
    throw error;
  } finally {
    closeSync(control);
  }
  waiter.add(fd, 'readable', () => onEvent(system().eventFdRead(fd)));
  return { close };
}
