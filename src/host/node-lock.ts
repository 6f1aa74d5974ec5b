import { closeSync, ftruncateSync, mkdirSync, openSync, readFileSync, writeSync } from 'node:fs';
import { system } from '../kernel/addon.js';

// Not under `stateDir`, so that two configurations cannot both run.
export const RUN_DIR = '/run/cotenant';

/** Held until the process ends, however it ends, or calls the result. Throws if another process holds it. */
export function lockNode(): () => void {
  const file = `${RUN_DIR}/lock`;
  mkdirSync(RUN_DIR, { recursive: true, mode: 0o700 });
  const fd = openSync(file, 'a', 0o600);
  if (!system().tryLock(fd)) {
    closeSync(fd);
    throw new Error(
      `cotenant is already running on this node (pid ${readFileSync(file, 'utf8').trim()}); stop it first`,
    );
  }
  ftruncateSync(fd);
  writeSync(fd, `${process.pid}\n`);
  return () => closeSync(fd);
}
