// The way into test/rigs/sandbox.js.
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { installPrograms } from './apt.js';
import { capture, run } from './command.js';
import { asRoot, requireRoot } from './root.js';
import { Unavailable } from './unavailable.js';

/** @typedef {{ layout?: 'v1', memoryGib?: number, env?: Record<string, string> }} SandboxOptions */

const PURPOSE = "to make the sandbox's cgroups and namespaces";
// sudo drops these. Values are visible in `ps`, so the rest of the environment stays behind.
const KEPT_VARIABLES = /^(CI|NO_COLOR|FORCE_COLOR|COTENANT_.*)$/;

export const hasV1Controllers = () => /^\d+:([^:]*,)?cpu[,:]/m.test(readFileSync('/proc/self/cgroup', 'utf8'));

/** @type {(argv: string[], options: SandboxOptions) => string[]} */
function commandFor(argv, { layout, memoryGib, env }) {
  const kept = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name));
  const path = [dirname(process.execPath), process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);
  const sandbox = [process.execPath, 'test/rigs/sandbox.js', ...(layout ? ['--layout', layout] : [])];
  const memory = memoryGib ? ['--memory', String(memoryGib * 2 ** 30)] : [];
  return asRoot([...sandbox, ...memory, '--', ...argv], { ...Object.fromEntries(kept), PATH: path, ...env });
}

/**
 * Installs what the sandbox needs, and proves that it starts.
 * @param {SandboxOptions} [options]
 */
export async function setUpSandbox(options = {}) {
  await requireRoot(PURPOSE);
  await installPrograms({ ip: 'iproute2', unshare: 'util-linux', setpriv: 'util-linux', mount: 'mount', ps: 'procps' });
  const { ok, lines } = await capture(commandFor(['true'], options));
  if (ok) return;
  const reason = lines.find((line) => /^\w*Error\b/.test(line)) ?? lines.join(' ');
  throw new Unavailable(`the sandbox cannot start: ${reason}`);
}

/**
 * Resolves with the exit status.
 * @param {string[]} argv
 * @param {SandboxOptions} [options]
 */
export async function runInSandbox(argv, options = {}) {
  // sudo forgets a password after some minutes.
  await requireRoot(PURPOSE);
  return run(commandFor(argv, options));
}
