// The one place that uses sudo.
import { hasProgram, run, say } from './command.js';
import { Unavailable } from './unavailable.js';

/**
 * The argv that runs `argv` as root, with `env` set, since sudo drops the caller's.
 * @param {string[]} argv
 * @param {Record<string, string>} env
 */
export function asRoot(argv, env) {
  const command = ['env', ...Object.entries(env).map(([name, value]) => `${name}=${value}`), ...argv];
  return process.getuid?.() === 0 ? command : ['sudo', ...command];
}

/**
 * Makes sure that `asRoot` will work, asking for a password now if one is needed.
 * @param {string} purpose such as "to install clang"
 */
export async function requireRoot(purpose) {
  if (process.getuid?.() === 0) return;
  if (!hasProgram('sudo')) throw new Unavailable(`root is needed ${purpose}, and there is no sudo`);
  if ((await run(['sudo', '-n', 'true'], { onLine() {} })) === 0) return;
  if (!process.stdin.isTTY) {
    throw new Unavailable(`root is needed ${purpose}, and sudo has no terminal on which to ask for a password`);
  }
  say(`Asking sudo for root, ${purpose}`);
  if ((await run(['sudo', '-v'])) !== 0) throw new Unavailable(`root is needed ${purpose}, and sudo refused`);
}
