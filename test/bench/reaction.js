// The time from the start of a burst to the write of a lower quota, as inotify reports it to this process.
import { spawn } from 'node:child_process';
import { watch } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Cgroup, clearNode, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin, train } from '../rigs/loads.js';
import { nowMs } from './statistics.js';

/** For each burst, the time to the cut and from its end to the lifting. One that never came is Infinity. */
async function measure(start, rhythm, count) {
  const pod = makePod();
  spin(makeContainer(), 4);
  const yarn = new Cgroup('/hadoop-yarn');
  const stop = await start();
  const writes = [];
  const watcher = watch(yarn.quotaFile, () => writes.push({ atMs: nowMs(), cores: yarn.quotaCores }));
  const trainer = train(pod.container, rhythm);
  await trainer.reach(count + 1);
  watcher.close();
  await stop();
  await clearNode();
  const bursts = trainer.bursts.slice(0, count).map(({ startMs, lengthMs }) => {
    const endMs = startMs + lengthMs;
    const cut = writes.find(({ atMs, cores }) => cores <= 1.5 && atMs >= startMs && atMs < endMs);
    const lifting = writes.find(({ atMs, cores }) => cores > 1.5 && atMs >= endMs);
    return { cutMs: (cut?.atMs ?? Infinity) - startMs, liftMs: (lifting?.atMs ?? Infinity) - endMs };
  });
  return { cuts: bursts.map(({ cutMs }) => cutMs), liftings: bursts.map(({ liftMs }) => liftMs) };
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
