import { spawn } from 'node:child_process';
import { BoundedBuffer } from '../../http/bounded-buffer.js';
import { codeOf, messageOf } from '../../model/errors.js';
import { MIB } from '../../model/units.js';

// A cloud's plugin is often Python, and slow to start on a busy node.
const DEADLINE_MS = 60_000;
const MOST_QUOTED = 300;

export interface Plugin {
  command: string;
  args: string[];
  /** Added to the process's own. */
  env: Record<string, string>;
  installHint: string;
}

function quoted(text: string): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  return line && `: ${line.slice(-MOST_QUOTED)}`;
}

/** Resolves with what it prints. An error's message goes after the plugin's name. */
export function runPlugin({ command, args, env, installHint }: Plugin): Promise<string> {
  return new Promise((resolve, reject) => {
    // In a group of its own, so that a script's children can be ended with it.
    const child = spawn(command, args, {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    const kill = (): void => {
      try {
        if (child.pid) process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has ended, or has become another user.
      }
    };
    const settle = (): void => {
      clearTimeout(deadline);
      process.off('exit', kill);
    };
    const abandon = (reason: string): void => {
      settle();
      reject(new Error(reason));
      kill();
      for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    };
    const deadline = setTimeout(() => abandon(`was killed after ${DEADLINE_MS / 1e3} s`), DEADLINE_MS);
    process.on('exit', kill);
    child.on('error', (error) =>
      abandon(codeOf(error) === 'ENOENT' ? `is not found${quoted(installHint)}` : `cannot be run: ${codeOf(error)}`),
    );
    // There are no pipes if the process is out of descriptors.
    if (!child.pid) return;

    const output = new BoundedBuffer('its output', MIB);
    let complaint = '';
    child.stdout.on('data', (chunk: Buffer) => {
      try {
        output.add(chunk);
      } catch (error) {
        abandon(`was killed: ${messageOf(error)}`);
      }
    });
    child.stderr.setEncoding('utf8').on('data', (more: string) => {
      complaint = (complaint + more).slice(-2 * MOST_QUOTED);
    });
    child.on('close', (status, signal) => {
      settle();
      if (status === 0) resolve(output.takeText());
      else reject(new Error(`ended with ${signal ?? `status ${status}`}${quoted(complaint)}`));
    });
  });
}
