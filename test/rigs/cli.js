import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { unlessHung } from './wait.js';

export const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

/** `{ 'cpu.prevent': false }` as `--set` arguments. */
export const setArgs = (settings) =>
  Object.entries(settings).flatMap(([key, value]) => ['--set', `${key}=${JSON.stringify(value)}`]);

/** Runs one command of the built program to its end. */
export function cotenant(args, { main = MAIN, ...options } = {}) {
  const ended = new Promise((resolve) => {
    execFile(process.execPath, [main, ...args], options, (error, stdout, stderr) =>
      resolve({ status: error ? error.code : 0, stdout, stderr }),
    );
  });
  return unlessHung(ended, () => `cotenant ${args.join(' ')}`);
}

export const conditions = async () => JSON.parse((await cotenant(['status', '--json'])).stdout).conditions;
export const problems = async () => (await conditions()).filter(({ isProblem }) => isProblem);
