// A trainer that bursts for 400 ms each second, beside four YARN threads that take all they can.
import { clearNode, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin, train } from '../rigs/loads.js';
import { mean, nowMs } from './statistics.js';

const CORES = 2;
// Jittered, so that bursts meet the CFS period at every phase.
export const RHYTHM = { burstMs: 400, everyMs: 950, jitterMs: 100 };

/** YARN's share of the CPU that the pod leaves while `wait` runs. */
export async function measureShare(pod, yarn, wait) {
  const read = () => [nowMs(), pod.usageMs, yarn?.usageMs ?? 0];
  const before = read();
  await wait();
  const [spanMs, podMs, yarnMs] = read().map((value, index) => value - before[index]);
  return yarnMs / (CORES * spanMs - podMs);
}

/** Over `count` whole cycles, starting when the burst in progress ends. */
export async function measureBursts(trainer, pod, yarn, count) {
  const first = trainer.bursts.length + 1;
  await trainer.reach(first);
  const yarnShare = await measureShare(pod, yarn, () => trainer.reach(first + count));
  return { stepMs: mean(trainer.bursts.slice(first, first + count).map((burst) => burst.stepMs)), yarnShare };
}

/** `settings` starts a daemon, `alone` leaves YARN out, and `quotaCores` is a standing quota. */
export async function runTrainer({ alone, settings, quotaCores }, bursts) {
  const pod = makePod();
  const container = makeContainer();
  if (quotaCores) container.bandwidth = [quotaCores * 100_000, 100_000];
  if (!alone) spin(container, 4);
  const daemon = settings && (await startDaemon(settings));
  const result = await measureBursts(train(pod.container, RHYTHM), pod, container, bursts);
  await daemon?.stop();
  await clearNode();
  return result;
}
