// Runs other programs from the project's root.
import { spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const projectDir = fileURLToPath(new URL('../..', import.meta.url));

/** A signal ended a command. It is thrown, so that temporary files are removed on the way out. */
export class Interrupted extends Error {}

/** @param {string} message */
export const say = (message) => console.error(`==> ${message}`);

/** @param {string} name */
export function hasProgram(name) {
  // An ordinary user's PATH lacks the sbin folders.
  const dirs = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return dirs.some((dir) => {
    try {
      accessSync(join(dir, name), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/**
 * Resolves with the exit status. Output goes to the terminal, or line by line to `onLine`.
 * @param {string[]} argv
 * @param {{ env?: NodeJS.ProcessEnv, onLine?: (line: string) => void }} [options]
 * @returns {Promise<number>}
 */
export function run([command = '', ...args], { env, onLine } = {}) {
  const output = onLine ? 'pipe' : 'inherit';
  const child = spawn(command, args, {
    cwd: projectDir,
    env: { ...process.env, ...env },
    stdio: ['inherit', output, output],
  });
  for (const input of [child.stdout, child.stderr]) {
    if (input && onLine) createInterface({ input }).on('line', onLine);
  }

  // The child gets to clean up first.
  /** @type {NodeJS.Signals | undefined} */
  let interrupted;
  /** @param {NodeJS.Signals} signal */
  const forward = (signal) => {
    interrupted = signal;
    child.kill(signal);
  };
  const signals = /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']);
  for (const signal of signals) process.on(signal, forward);

  return new Promise((resolve, reject) => {
    child.on('error', (error) => (onLine ?? console.error)(`${command}: ${error.message}`));
    child.on('close', (code) => {
      for (const signal of signals) process.off(signal, forward);
      if (interrupted) reject(new Interrupted(`interrupted by ${interrupted}`));
      else resolve(code ?? 1);
    });
  });
}

/**
 * Runs a command without showing its output.
 * @param {string[]} argv
 */
export async function capture(argv) {
  /** @type {string[]} */
  const lines = [];
  const status = await run(argv, { onLine: (line) => lines.push(line) });
  return { ok: status === 0, lines };
}
