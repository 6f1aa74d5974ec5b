// What the disk's benchmarks share: the contenders, the pod that reads flat out, and the table.
import { setTimeout as sleep } from 'node:timers/promises';
import { isV2 } from '../../rigs/cgroups.js';
import { clearState, startDaemon } from '../../rigs/daemon.js';
import { mean, nowMs } from '../statistics.js';
import { percent } from '../text.js';

export const MIB = 2 ** 20;
export const READER = { blockBytes: 128 * 1024 };
// An agent has this long to find its cap.
export const ONSET_MS = 6000;

export const withDaemon = (title, settings) => ({
  title,
  isOurs: true,
  async start(more) {
    const daemon = await startDaemon({ ...more, ...settings });
    return async () => {
      await daemon.stop();
      clearState();
    };
  },
});

/** `lines` are for a container's shell. The static cap is a tenth of what YARN moves alone, which is a target below. */
export const contendersFor = (disk, aloneBytesPerSecond) => {
  const cap = Math.round(aloneBytesPerSecond / 10);
  const own = '$(sed -n "s/^[0-9]*:blkio://p" /proc/$$/cgroup)';
  const capLines = isV2
    ? [`echo '${disk} rbps=${cap} wbps=${cap}' >/sys/fs/cgroup/hadoop-yarn/io.max`]
    : ['read', 'write'].map(
        (way) => `echo '${disk} ${cap}' >/sys/fs/cgroup/blkio${own}/blkio.throttle.${way}_bps_device`,
      );
  return [
    { title: 'Unmanaged' },
    { title: 'Idle class alone', lines: ['ionice --class idle --pid $$'] },
    { title: 'Static cap', lines: capLines },
    withDaemon('cotenant'),
  ];
};

/** Each counter's rise in a second, while `action` runs. */
export async function ratesOver(action, ...counters) {
  const [startMs, before] = [nowMs(), counters.map((read) => read())];
  await (typeof action === 'number' ? sleep(action) : action());
  return counters.map((read, at) => ((read() - before[at]) * 1e3) / (nowMs() - startMs));
}

/** `runs` are `{ pod, yarn }`, each as a part of its rate alone. */
export function cellOf(runs) {
  const ranged = (values) =>
    `${percent(mean(values), 0)}${values.length > 1 ? ` (${percent(Math.min(...values), 0)} to ${percent(Math.max(...values), 0)})` : ''}`;
  return `${ranged(runs.map(({ pod }) => pod))}; ${ranged(runs.map(({ yarn }) => yarn))}`;
}

export function judgeRuns(judge, title, runs, targets) {
  for (const [side, least] of Object.entries(targets)) {
    const value = mean(runs.map((run) => run[side]));
    judge(`${title}: ${side === 'pod' ? 'the pod' : 'YARN'}`, `≥ ${percent(least, 0)}`, percent(value), value >= least);
  }
}

/** Runs each contender in turn, `rounds` times, and gives the row of the table. */
export async function rowOf({ title, targets }, contenders, rounds, judge, runOnce) {
  const runs = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [at, contender] of contenders.entries()) runs[at].push(await runOnce(contender));
  }
  for (const [at, { isOurs, title: name }] of contenders.entries())
    if (isOurs) judgeRuns(judge, `${title}, ${name}`, runs[at], targets);
  const row = [title, ...runs.map(cellOf)];
  console.log(row.join(' | '));
  return row;
}
