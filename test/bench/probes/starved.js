// Whether YARN stays alive beside pods that spin on every core, and what that costs a trainer.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, makePod } from '../../rigs/cgroups.js';
import { cotenant } from '../../rigs/cli.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { contendForLock, startBusyJvms } from '../../rigs/loads/starved.js';
import { spin, train } from '../../rigs/loads.js';
import { mean, nowMs } from '../statistics.js';
import { ms } from '../text.js';

const WATCH_MS = 60_000;
const ROUNDS = 3;
// Back to back, so that the trainer never leaves a core.
const STEADY = { burstMs: 2000, everyMs: 0 };
const BURSTS = 8;
const FILE = join(tmpdir(), 'starved.yaml');
const yarn = new Cgroup('/hadoop-yarn');

const CONTENDERS = {
  Unmanaged() {},
  'Kernel priority only': () => yarn.write('cpu.idle', 1),
  cotenant() {
    writeFileSync(FILE, '{}');
    return startDaemon({}, { args: ['--config', FILE] });
  },
};

async function clear() {
  await stopDaemons();
  await clearNode();
  clearState();
}

async function worstReloadMs() {
  const times = [];
  for (const harmedPods of [3, 4, 5]) {
    writeFileSync(FILE, `metrics: { harmedPods: ${harmedPods} }`);
    const startMs = nowMs();
    const { status, stderr } = await cotenant(['reload']);
    if (status !== 0) throw new Error(stderr);
    times.push(nowMs() - startMs);
    await sleep(2000);
  }
  return Math.max(...times);
}

async function besideSpinners(start) {
  const pod = makePod();
  const jvms = await startBusyJvms(4);
  const lock = contendForLock();
  const daemon = await start();
  spin(pod.container, 2);
  const [fromMs, usedMs] = [Date.now(), yarn.usageMs];
  await sleep(WATCH_MS);
  const [silenceMs, cores] = [jvms.longestSilenceMs(fromMs), (yarn.usageMs - usedMs) / WATCH_MS];
  const reloadMs = daemon && (await worstReloadMs());
  const waitMs = lock.longestWaitMs();
  await clear();
  return { silenceMs, waitMs, reloadMs, cores };
}

/** Past the first burst, so that the floor is in force. */
async function stepMs(start) {
  const pod = makePod();
  if (start) await startBusyJvms(4).then(start);
  const { bursts, reach } = train(pod.container, STEADY);
  await reach(1 + BURSTS);
  await clear();
  return mean(bursts.slice(1, 1 + BURSTS).map((burst) => burst.stepMs));
}

export async function starved(judge) {
  const steps = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, start] of [['alone'], ...Object.entries(CONTENDERS)]) {
      steps[name] = [...(steps[name] ?? []), await stepMs(start)];
    }
  }
  const table = [['Four busy JVMs', 'YARN’s cores', 'Longest silence', 'Longest lock wait', 'Trainer’s step']];
  for (const [name, start] of Object.entries(CONTENDERS)) {
    const { silenceMs, waitMs, reloadMs, cores } = await besideSpinners(start);
    const ratio = mean(steps[name]) / mean(steps.alone);
    table.push([name, cores.toFixed(3), ms(silenceMs), ms(waitMs), ratio.toFixed(3)]);
    if (reloadMs === undefined) continue;
    judge('A starved JVM’s longest silence', '< 15 s', ms(silenceMs), silenceMs < 15_000);
    judge('A wait for a lock that starved YARN holds, worst', '≤ 3 s', ms(waitMs), waitMs <= 3000);
    judge('A reload beside starved YARN, worst', '< 2 s', ms(reloadMs), reloadMs < 2000);
    judge('A lock-step trainer on every core, over alone', '≤ 1.05', ratio.toFixed(3), ratio <= 1.05);
  }
  return { table };
}
