// A day in 36 s: a service whose tide averages a tenth of the node, two training jobs, and a backlog of YARN tasks.
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, isV2, makePod } from '../../rigs/cgroups.js';
import { LOAD, serveRequests, train } from '../../rigs/loads.js';
import { CORES } from '../contest/trial.js';
import { mean } from '../statistics.js';
import { percent } from '../text.js';

const DAY_S = 36;
const TIDE = { perSecond: 200, seconds: DAY_S, swing: 0.8 };
const JOBS = { burstMs: 4000, startsMs: [5000, 23_000] };
// From a pod's cgroup to its container's first work.
const POD_START_MS = 500;
// More than the node's eight, so that some always wait at the ResourceManager.
const BACKLOG = 10;
const TASK_MS = 2000;

/** A job is a pod, whose cgroup kubelet removes when it has ended. */
async function runJob(startMs) {
  await sleep(startMs - POD_START_MS);
  const pod = makePod();
  await sleep(POD_START_MS);
  const { bursts, reach, stop } = train(pod.container, { burstMs: JOBS.burstMs, everyMs: DAY_S * 1e3 });
  await reach(1);
  await stop();
  await pod.remove();
  return bursts[0];
}

export const day = {
  title: 'A compressed day',
  unit: 'cores',
  rounds: 2,
  usual: { cores: 0.65 },
  hasFiniteTasks: true,
  needsCluster: true,
  targets: { 'Step time': 0.05, 'Service mean': 0.05, 'Service p99': 0.05 },
  besidePriority: { work: 0.95 },
  columns: { 'Node CPU': ({ busy }) => percent(busy, 0) },
  judge({ busy, runs }, judge) {
    const online = percent(mean(runs.map(({ onlineShare }) => onlineShare)), 0);
    judge('node CPU', '10% to ≥ 80%', `${online} to ${percent(busy, 0)}`, busy >= 0.8);
  },
  async run(trial) {
    const { stage } = trial;
    const task = `exec ${LOAD} once ${TASK_MS}`;
    await trial.startAgent();
    const topUp = () =>
      !trial.isAlone && stage.outstanding < BACKLOG && stage.request(BACKLOG - stage.outstanding, task);
    topUp();
    const timer = setInterval(topUp, 250);
    await sleep(1500);

    // As kubelet weighs them: the service has requests, and the training jobs have none.
    const online = makePod('', 'burstable');
    new Cgroup('/kubepods/besteffort').weight = isV2 ? 1 : 2;
    const training = Promise.all(JOBS.startsMs.map(runJob));
    const { meanMs, p99Ms } = await trial.watch(() => serveRequests(online.container, TIDE));
    clearInterval(timer);
    const bursts = await training;
    trial.disturb(bursts[0].startMs);
    return {
      costs: { 'Step time': mean(bursts.map(({ stepMs }) => stepMs)), 'Service mean': meanMs, 'Service p99': p99Ms },
      onlineShare: online.usageMs / (DAY_S * 1e3) / CORES,
    };
  },
};
