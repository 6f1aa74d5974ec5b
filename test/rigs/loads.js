// Starts the loads of load.c in cgroups.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

/** Builds a C file of this folder, and returns the program's path. */
export function compile(source) {
  const program = join(mkdtempSync(join(tmpdir(), 'load-')), 'load');
  execFileSync('cc', ['-O2', '-Wall', '-pthread', '-o', program, fileURLToPath(new URL(source, import.meta.url))]);
  return program;
}

export const LOAD = compile('load.c');
let service;

export function startIn(cgroup, argv) {
  const [command, ...args] = [...cgroup.enter, ...argv.map(String)];
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const stop = () => {
    child.kill('SIGKILL');
    return exited;
  };
  return { pid: child.pid, stdout: child.stdout, exited, stop };
}

/** `cpus` pins it, in taskset's form. */
export function spin(cgroup, threads, cpus) {
  return startIn(cgroup, [...(cpus === undefined ? [] : ['taskset', '-c', cpus]), LOAD, 'spin', threads]);
}

export function serve(cgroup, { onMs, everyMs, threads = 1 }) {
  return startIn(cgroup, [LOAD, 'duty', threads, onMs * 1e3, everyMs * 1e3]);
}

/** Requests of 1 ms each, in an open loop. Resolves with their response times. */
export async function serveRequests(cgroup, { perSecond, seconds, swing = 0 }) {
  service ??= compile('service-load.c');
  const { stdout } = startIn(cgroup, [service, perSecond, seconds, swing]);
  const [meanMs, p50Ms, p99Ms] = (await text(stdout)).split(' ').map(Number);
  return { meanMs, p50Ms, p99Ms };
}

/** Two threads in lock step, 10 ms a step. `bursts` fills with `{ startMs, lengthMs }` on the monotonic clock. */
export function train(cgroup, { burstMs = 400, everyMs = 1000, jitterMs = 0 } = {}) {
  const steps = burstMs / 10;
  const trainer = startIn(cgroup, [LOAD, 'train', 2, 10, steps, everyMs, jitterMs]);
  const bursts = [];
  const lines = createInterface({ input: trainer.stdout }).on('line', (line) => {
    const [startMs, lengthMs] = line.split(' ').map(Number);
    bursts.push({ startMs, lengthMs, stepMs: lengthMs / steps });
  });
  // By event, since polling would be a load of its own.
  const reach = async (count) => {
    while (bursts.length < count) await once(lines, 'line');
  };
  return { ...trainer, bursts, reach };
}
