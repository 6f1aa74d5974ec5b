// A log directory of this process's own, and readings of one container.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readStat } from '../../../../dist/kernel/processes.js';
import { scratch } from '../../scratch.js';

export const APPLICATION = 'application_1700000000000_0001';
export const ID = 'container_e07_1700000000000_0001_01_000002';
export const START_MS = Date.UTC(2027, 0, 31, 14);

/** `outside` holds a file, and directories with the job's names, for a link to lead to. */
export function logScene(t) {
  const top = scratch(t, { 'outside/secret': 'secret' });
  const [root, outside] = [join(top, 'logs'), join(top, 'outside')];
  for (const base of [root, outside]) mkdirSync(join(base, APPLICATION, ID), { recursive: true });
  const dir = join(root, APPLICATION, ID);
  return {
    ...{ top, root, dir, outside },
    log: join(dir, 'cotenant.log'),
    secret: join(outside, 'secret'),
    places: { process: readStat(process.pid), dirs: [root], trustedUids: [process.getuid()] },
    read: (name = 'cotenant.log') => readFileSync(join(dir, name), 'utf8'),
    names: () => readdirSync(dir).sort(),
  };
}

/** The reading of that number, each of 10 s. `slowed` has `[kind, cause, seconds, more]`. */
export function reading(number, slowed = [], container = {}) {
  const slowedSeconds = {};
  for (const [kind, , seconds] of slowed) slowedSeconds[kind] = (slowedSeconds[kind] ?? 0) + seconds;
  return {
    fromMs: START_MS + number * 10_000,
    toMs: START_MS + (number + 1) * 10_000,
    containers: [{ id: ID, application: APPLICATION, hasEnded: false, seconds: 10, slowedSeconds, ...container }],
    slowdowns: slowed.map(([kind, cause, seconds, more]) => ({
      ...{ kind, cause, seconds, isPlanned: false, least: 0.1, pods: ['payments/checkout-7'] },
      ...more,
    })),
  };
}
