import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;

/** Polls `probe` until it gives something truthy, and returns that. A throw means "not yet". */
export async function until(what, probe, timeoutMs = 60_000, pollMs = POLL_MS) {
  const deadline = performance.now() + timeoutMs;
  let cause;
  do {
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(pollMs);
  } while (performance.now() < deadline);
  const last = cause === undefined ? '' : `; last error: ${cause.message ?? cause}`;
  throw new Error(`timed out after ${timeoutMs} ms waiting for ${what}${last}`, { cause });
}

/** Longer than any step takes under emulation, and short of the runner's limit, which cannot say what hung. */
const HANG_MS = 300_000;

/** Waits for a promise without polling. `describe` is called only if it hangs. */
export async function unlessHung(promise, describe) {
  let timer;
  const hang = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`timed out after ${HANG_MS} ms waiting for ${describe()}`)), HANG_MS);
  });
  try {
    return await Promise.race([promise, hang]);
  } finally {
    clearTimeout(timer);
  }
}
