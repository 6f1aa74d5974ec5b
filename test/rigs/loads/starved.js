// What shows whether a starved YARN is alive: JVMs' heartbeats, and a lock that a container shares with the host.
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { installedHadoop } from '../../../scripts/setup/hadoop.js';
import { Cgroup, makeContainer } from '../cgroups.js';
import { LOAD, startIn } from '../loads.js';
import { until } from '../wait.js';

function numbersFrom({ stdout }) {
  const numbers = [];
  createInterface({ input: stdout }).on('line', (line) => numbers.push(Number(line)));
  return numbers;
}

/** With the JVM's own choice of collector and compilers, as a job's has. */
export function jvmArgv(mainClass, heap, more = []) {
  const { javaHome, classpath } = installedHadoop();
  const flags = [`-Xmx${heap}`, '-XX:-UsePerfData', '-XX:-UseContainerSupport', ...more];
  return [join(javaHome, 'bin/java'), ...flags, '-cp', classpath.slice(0, 1).join(delimiter), mainClass];
}

export const busyJvmArgv = () => jvmArgv('BusyJvm', '256m');

/** Each in a container of its own. Resolves once they are past their start. */
export async function startBusyJvms(count) {
  const beats = Array.from({ length: count }, () => numbersFrom(startIn(makeContainer(), busyJvmArgv())));
  await until('the JVMs to start', () => beats.every(({ length }) => length >= 3));
  return {
    /** How many heartbeats the quietest has sent since then. */
    beatsSince: (fromMs) => Math.min(...beats.map((times) => times.filter((atMs) => atMs > fromMs).length)),
    longestSilenceMs(fromMs) {
      const gapsIn = (times) => times.slice(1).map((atMs, index) => atMs - times[index]);
      const toMs = Date.now();
      return Math.max(...beats.flatMap((times) => gapsIn([fromMs, ...times.filter((atMs) => atMs > fromMs), toMs])));
    },
  };
}

/** A container does 20 ms of work under a lock, over and over, and a host process waits for the same lock. */
export function contendForLock() {
  const file = join(tmpdir(), 'lock');
  startIn(makeContainer(), [LOAD, 'lock', file, 20]);
  const waiter = startIn(Cgroup.make('/tools.slice'), [LOAD, 'await', file]);
  const waitsMs = numbersFrom(waiter);
  let endedAtMs = Date.now();
  waiter.stdout.on('data', () => (endedAtMs = Date.now()));
  /** The wait in progress counts too. */
  return { waitsMs, longestWaitMs: () => Math.max(...waitsMs, Date.now() - endedAtMs) };
}
