// Starts the loads of load.c in cgroups.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

/** Builds a C file, named from this folder, and returns the program's path. */
export function compile(source) {
  const program = join(mkdtempSync(join(tmpdir(), 'load-')), 'load');
  execFileSync('cc', ['-O2', '-Wall', '-pthread', '-o', program, fileURLToPath(new URL(source, import.meta.url))]);
  return program;
}

export const LOAD = compile('loads/load.c');
let service;
let arrivalFiles = 0;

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

/** In a file, since a trace is too long for a command line. */
function writeArrivals(arrivalsMs) {
  if (arrivalsMs.length === 0) throw new Error('arrivalsMs is empty');
  const bad = arrivalsMs.findIndex((atMs, index) => !(Number.isFinite(atMs) && atMs >= (arrivalsMs[index - 1] ?? 0)));
  if (bad >= 0) throw new Error(`arrivalsMs must ascend from 0 or more, but number ${bad + 1} is ${arrivalsMs[bad]}`);
  const file = join(dirname(service), `arrivals-${arrivalFiles++}`);
  writeFileSync(file, arrivalsMs.join('\n'));
  return file;
}

/**
 * Requests of 1 ms each, in an open loop: at `arrivalsMs` from the start if that is given, and else at random.
 * Resolves with their response times.
 */
export async function serveRequests(cgroup, { perSecond, seconds, swing = 0, arrivalsMs }) {
  service ??= compile('loads/service-load.c');
  const file = arrivalsMs && writeArrivals(arrivalsMs);
  const { stdout } = startIn(cgroup, [service, ...(file ? [file] : [perSecond, seconds, swing])]);
  const [meanMs, p50Ms, p99Ms] = (await text(stdout)).split(' ').map(Number);
  if (file) rmSync(file);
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
