// Containers here do a tenth of a core's work each, so YARN's work is that of those which stay alive.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makePod } from '../../rigs/cgroups.js';
import { diskFolder } from '../../rigs/disks.js';
import { LOAD, spin } from '../../rigs/loads.js';
import * as memory from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';
import { together } from '../contest/trial.js';
import { nowMs, percentile } from '../statistics.js';
import { ms, percent } from '../text.js';

const { BEST_EFFORT, MIB, MEMORY_LOAD, heapOf, cacheOf } = memory;
const WORK = `${LOAD} duty 1 10000 100000`;
const DATA_MIB = 400;
const CONTAINER_MIB = 194;
const THRASH_MS = 7000;
const WINDOW_MS = 1000;

const holding = (mib) => `${MEMORY_LOAD} hold ${mib} 0 1 1`;
function fill(trial, wanted, mib, work) {
  const count = trial.admitted(wanted, mib);
  return trial.launch(count, together(holding(mib), work), () => heapOf(trial.yarn) >= count * mib * MIB);
}
const dataFile = () => memory.writeData(join(diskFolder(), 'data'), DATA_MIB);

function rateOver({ progress }, fromMs, toMs) {
  const within = progress.filter(({ atMs }) => atMs >= fromMs && atMs <= toMs);
  return within.length < 2 ? 0 : (within.at(-1).bytes - within[0].bytes) / (within.at(-1).atMs - within[0].atMs);
}

/** From the start to the first second, after the slowest one, at 75% of the earlier rate. A virtual CPU alone swings past 90%. */
function recoveryMs(reader, startMs, earlierRate) {
  const starts = reader.progress
    .map(({ atMs }) => atMs)
    .filter((atMs) => atMs >= startMs && atMs + WINDOW_MS < nowMs());
  const rates = starts.map((atMs) => rateOver(reader, atMs, atMs + WINDOW_MS));
  const slowest = rates.indexOf(Math.min(...rates));
  if (rates[slowest] >= 0.75 * earlierRate) return 0;
  return (starts.find((_, index) => index > slowest && rates[index] >= 0.75 * earlierRate) ?? Infinity) - startMs;
}

export const thrash = {
  title: 'Cache thrash',
  unit: 'cores',
  rounds: 3,
  nodeMib: 1280,
  usual: { cores: 1, mib: 0 },
  // Four containers of five, and nothing more, fit beside the data.
  yarnFitsMib: 850,
  needsCluster: true,
  targets: { 'Once recovered': 0.05 },
  columns: {
    'Back at 75%': ({ runs }) =>
      ms(
        percentile(
          runs.map(({ backMs }) => backMs),
          0.5,
        ),
      ),
  },
  setUp: dataFile,
  async run(trial, file) {
    const gate = join(tmpdir(), `gate-${Date.now()}`);
    memory.dropCache(file);
    const reader = memory.scan(trial.pod.container, [file]);
    // Whichever makes the folder is the one that grows late.
    const wait = `mkdir ${gate}.late 2>/dev/null && until [ -e ${gate} ]; do sleep 0.1; done`;
    const count = trial.admitted(5, CONTAINER_MIB);
    const isUp = () => heapOf(trial.yarn) >= (count - 1) * CONTAINER_MIB * MIB;
    await trial.launch(count, together(`(${wait}; exec ${holding(CONTAINER_MIB)})`, WORK), isUp);
    await until('a warm cache', () => cacheOf(trial.pod) >= DATA_MIB * MIB);
    await trial.startAgent();
    await sleep(WINDOW_MS);
    const earlier = rateOver(reader, nowMs() - WINDOW_MS, nowMs());
    await memory.warmUp(256);
    const startMs = nowMs();
    writeFileSync(gate, '');
    trial.disturb();
    await trial.watch(() => sleep(THRASH_MS));
    const costs = { 'Once recovered': 1 / rateOver(reader, nowMs() - 2000, nowMs()) };
    return { costs, backMs: recoveryMs(reader, startMs, earlier) };
  },
};

const surgeOf = (qos, prefix) => ({
  title: `A ${qos} pod’s memory surge`,
  unit: 'cores',
  rounds: 3,
  nodeMib: 2048,
  usual: { cores: 0, mib: 0 },
  // Just over what the eight containers hold, or they would be killed before the surge.
  yarnFitsMib: 1750,
  needsCluster: true,
  targets: { 'Time to claim': 0.05 },
  async run(trial) {
    await fill(trial, 8, 205, WORK);
    await trial.startAgent();
    await memory.warmUp(512);
    trial.disturb();
    const tookMs = await trial.watch(async () => {
      const how = { perSecond: 1024, threads: 2, prefix };
      const load = memory.hold(trial.pod.container, 0.6 * trial.nodeMib, how);
      const [heldMs] = await Promise.all([load.held, sleep(3000)]);
      return load.isAlive ? heldMs : null;
    });
    return { costs: { 'Time to claim': tookMs ?? Infinity } };
  },
});

export const surge = surgeOf('BestEffort', BEST_EFFORT);
// kubelet's score for a pod that has requested the 60% of the node that it takes.
export const surgeBurstable = surgeOf('Burstable', ['choom', '-n', '400', '--']);

export const ownTrouble = {
  title: 'Pods in their own trouble',
  unit: 'cores',
  rounds: 3,
  nodeMib: 1280,
  usual: { cores: 0.8, mib: 0 },
  setUp: dataFile,
  judge({ evictions, work }, judge, { priority }) {
    judge('evictions', 'none', String(evictions), evictions === 0);
    const kept = work.mean / priority?.work.mean;
    if (priority) judge('YARN’s work, of that under priority alone', '≥ 95%', percent(kept), kept >= 0.95);
  },
  async run(trial, file) {
    const [capped, cramped] = [trial.pod, makePod('/node')];
    capped.container.bandwidth = [50_000, 100_000];
    cramped.container.write(memory.HARD_LIMIT_FILE, 128 * MIB);
    memory.dropCache(file);
    await fill(trial, 4, 170, `${LOAD} spin 1`);
    await trial.startAgent();
    spin(capped.container, 2);
    const reader = memory.scan(cramped.container, [file]);
    trial.disturb();
    const startMs = nowMs();
    await trial.watch(() => sleep(5000));
    const spanMs = nowMs() - startMs;
    return { costs: { 'At its quota': spanMs / capped.usageMs, 'At its memory limit': spanMs / reader.bytesRead() } };
  },
};
