// Replaces this thread's clocks and timers, so that an hour of a fleet takes a minute.
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

export const TICK_MS = 50;
// The daemon takes zero for long ago.
const BOOT_MS = 1e8;
const due = new Map();
let tick = 0;

export const nowMs = () => tick * TICK_MS;

export function takeOverTime() {
  process.hrtime = () => [(BOOT_MS + nowMs()) / 1e3, 0];
  globalThis.setTimeout = (action, delayMs) => {
    const [timer, at] = [{ action }, tick + Math.max(1, Math.ceil(delayMs / TICK_MS))];
    if (!due.get(at)?.push(timer)) due.set(at, [timer]);
    return timer;
  };
  globalThis.clearTimeout = (timer) => timer && Object.assign(timer, { action: undefined });
  timers.setTimeout = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));
  syncBuiltinESMExports();
}

export async function advance() {
  for (const { action } of due.get(++tick) ?? []) action?.();
  due.delete(tick);
  await timers.setImmediate();
}
