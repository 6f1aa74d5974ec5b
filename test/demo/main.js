// The main job on a sandbox node: a trainer alone, then beside real YARN containers, then with the daemon.
// Then a job that finishes through a pod's load.
import { readFileSync } from 'node:fs';
import { RHYTHM } from '../bench/scenarios/cpu.js';
import { nowMs } from '../bench/statistics.js';
import { table } from '../bench/text.js';
import { Cgroup, makePod } from '../rigs/cgroups.js';
import { SHUFFLE } from '../rigs/cluster/frameworks.js';
import { startDaemon } from '../rigs/daemon.js';
import { startYarn } from '../rigs/hadoop.js';
import { LOAD, train } from '../rigs/loads.js';
import { until } from '../rigs/wait.js';
import { measureBursts } from './bursts.js';
import { showJob } from './job.js';
import { startTimeline } from './timeline.js';

const CONTAINERS = 4;
const say = (text) => console.log(`\n── ${text}`);

/** The containers' CPU time. They have no cgroup until the daemon adopts them. */
function usageOf(pids) {
  const usedMs = (pid) => readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[0] / 1e6;
  return {
    get usageMs() {
      return pids.reduce((sum, pid) => sum + usedMs(pid), 0);
    },
  };
}

console.log('Starting a real ResourceManager and NodeManager on a two-core sandbox node...');
// A lone node stays large enough for the largest request, so that is a small one here.
const yarn = await startYarn({ properties: { ...SHUFFLE, 'yarn.scheduler.maximum-allocation-mb': 1024 } });
const job = await yarn.submit();
const nodeSize = async () => (await yarn.node()).totalResource;
const full = await nodeSize();
const pod = makePod();
const trainer = train(pod.container, RHYTHM);
await trainer.reach(3);
const timeline = startTimeline({ trainer, yarnCgroup: new Cgroup('/hadoop-yarn'), readNode: () => yarn.node() });

say('The trainer alone: two threads, a 400 ms burst each second');
const alone = await measureBursts(trainer, pod, undefined, 5);

say(`Beside ${CONTAINERS} YARN containers that take all they can`);
job.request({ command: `exec ${LOAD} spin 1`, count: CONTAINERS });
const containers = usageOf(
  await until('the containers', () => {
    const isSpinner = (pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(LOAD);
    const pids = new Cgroup('/system.slice').pids.filter(isSpinner);
    return pids.length === CONTAINERS && pids;
  }),
);
const rows = [
  ['alone', alone],
  ['beside YARN', await measureBursts(trainer, pod, containers, 6)],
];

const notes = [];
for (const [name, title, settings] of [
  ['cotenant, reaction only', 'With cotenant, reacting only (cpu.prevent: false)', { 'cpu.prevent': false }],
  ['cotenant, defaults', 'With cotenant at its defaults: YARN in the idle class', {}],
]) {
  say(title);
  const startMs = nowMs();
  const daemon = await startDaemon({ 'yarn.resourceManagers': [yarn.rmUrl], ...settings });
  timeline.daemon = daemon;
  await until('the node to shrink', async () => (await nodeSize()).memory < full.memory);
  const shrunkS = ((nowMs() - startMs) / 1000).toFixed(1);
  rows.push([name, await measureBursts(trainer, pod, containers, 10)]);
  const { sensor } = await daemon.status();
  await daemon.stop();
  timeline.daemon = undefined;
  const calls = daemon.events('node_resized').length;
  notes.push(
    `${name}: sensed by ${sensor.name}; the RM had a smaller node ${shrunkS} s after the start; resizes: ${calls}.`,
  );
}
timeline.stop();

const { vCores, memory } = await nodeSize();
const cells = rows.map(([name, { stepMs, yarnShare }]) => [
  name,
  `${stepMs.toFixed(1)} ms`,
  (stepMs / alone.stepMs).toFixed(2),
  name === 'alone' ? '' : `${Math.round(100 * yarnShare)}%`,
]);
console.log(`\n${table([['Trainer', 'Step time', 'Over alone', 'Idle CPU that YARN took'], ...cells])}\n`);
console.log(notes.join('\n'));
console.log(
  `After the stop the RM has ${vCores} vcores and ${memory} MB (at first: ${full.vCores} and ${full.memory}).`,
);
console.log(`Containers killed: ${job.finished.length} of ${job.started.length}.`);
await trainer.stop();
await job.stop();

say('A MapReduce job, with cotenant at its defaults');
await showJob(yarn, pod);
await yarn.stop();
