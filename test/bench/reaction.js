// The time from the start of a burst to the write of a lower quota, as inotify reports it to this process.
import { spawn } from 'node:child_process';
import { watch } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Cgroup, clearNode, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin, train } from '../rigs/loads.js';
import { nowMs } from './statistics.js';

/** A burst that drew no cut counts as Infinity. */
async function measure(start, rhythm, count) {
  const pod = makePod();
  spin(makeContainer(), 4);
  const yarn = new Cgroup('/hadoop-yarn');
  const stop = await start();
  const cuts = [];
  const watcher = watch(yarn.quotaFile, () => {
    const atMs = nowMs();
    if (yarn.quotaCores <= 1.5) cuts.push(atMs);
  });
  const trainer = train(pod.container, rhythm);
  await trainer.reach(count);
  watcher.close();
  await stop();
  await clearNode();
  return trainer.bursts.slice(0, count).map(({ startMs, lengthMs }) => {
    return (cuts.find((atMs) => atMs >= startMs && atMs < startMs + lengthMs) ?? Infinity) - startMs;
  });
}

export function daemonReaction(settings, count) {
  const start = async () => (await startDaemon({ 'cpu.prevent': false, ...settings })).stop;
  return measure(start, { burstMs: 200, everyMs: 500, jitterMs: 200 }, count);
}

/** Its bursts and pauses are long, or the loop would miss most of them altogether. */
export function usageLoopReaction(count) {
  const start = () => {
    const loop = spawn(process.execPath, [fileURLToPath(new URL('usage-loop.js', import.meta.url))], {
      stdio: 'inherit',
    });
    return () => loop.kill();
  };
  return measure(start, { burstMs: 1000, everyMs: 4000, jitterMs: 1000 }, count);
}
