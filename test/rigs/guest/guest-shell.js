// A guest that stays up and runs the scripts that it is sent, so that a test's own code need not be emulated.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const GUEST = fileURLToPath(new URL('../guest.js', import.meta.url));
const GUEST_DIED = 125;
const SLOW_MS = 240_000;
const SERVE = `cd "$1"; n=1
while :; do
  until [ -e script-$n ]; do /run/busybox usleep 100000; done
  (cd ..; sh -eu "$1/script-$n") >output-$n 2>&1
  echo $? >status; mv status status-$n; n=$((n + 1))
done`;

class GuestShell {
  #dir;
  #scripts = 0;
  /** Once it has ended. */
  status;

  constructor(share, options) {
    this.#dir = mkdtempSync(join(share, 'shell-'));
    const args = [GUEST, ...options, '--share', share, '--', 'sh', '-c', SERVE, 'sh', this.#dir];
    this.child = spawn(process.execPath, args, { stdio: 'inherit' });
    this.exited = once(this.child, 'exit').then(([status]) => Object.assign(this, { status }));
  }

  /** In the shared folder. Resolves with what it printed, and rejects if any command of it fails. */
  async run(script) {
    const number = ++this.#scripts;
    const file = (name) => join(this.#dir, `${name}-${number}`);
    writeFileSync(file('next'), script);
    renameSync(file('next'), file('script'));
    while (!existsSync(file('status'))) {
      if (this.status !== undefined) throw new Error(`the guest ended with ${this.status} during: ${script}`);
      await sleep(50);
    }
    const output = readFileSync(file('output'), 'utf8').trim();
    if (Number(readFileSync(file('status'))) !== 0) throw new Error(`${script}\nfailed: ${output}`);
    return output;
  }

  /** Runs the script until it prints something that matches. */
  async until(script, pattern) {
    for (const deadline = Date.now() + SLOW_MS; ; await sleep(300)) {
      const output = await this.run(`set +e; ${script}; true`);
      if (pattern.test(output)) return output;
      if (Date.now() > deadline) throw new Error(`${script}\nnever printed ${pattern}, but: ${output}`);
    }
  }
}

/** As in the runner, a guest that dies is booted again: QEMU can crash a kernel that is patching its own code. */
export async function withGuest(share, options, trial) {
  for (let boots = 1; ; boots++) {
    const guest = new GuestShell(share, options);
    try {
      return await trial(guest);
    } catch (error) {
      if (guest.status !== GUEST_DIED || boots === 3) throw error;
    } finally {
      guest.child.kill();
      await guest.exited;
    }
  }
}

/** A script that starts a command in a new v2 cgroup, and leaves it running. */
export function startIn(path, command) {
  const parents = path.split('/').map((_, at, names) => `/sys/fs/cgroup${names.slice(0, at).join('/')}`);
  return `mkdir -p /sys/fs/cgroup${path}
for dir in ${parents.join(' ')}; do echo +cpu +memory +io >$dir/cgroup.subtree_control; done
setsid sh -c 'echo $$ >/sys/fs/cgroup${path}/cgroup.procs; exec ${command}' </dev/null >/dev/null 2>&1 &`;
}
