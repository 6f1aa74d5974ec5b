import { mean, nowMs } from '../bench/statistics.js';

const CORES = 2;

/** YARN's share of the CPU that the pod leaves while `wait` runs. */
async function measureShare(pod, yarn, wait) {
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
