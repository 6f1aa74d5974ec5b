// A generated node of many CPUs, run through the real policy with its limit, and its cpuset, fed back. No kernel takes part.
import { INITIAL_CPU_STATE, stepCpu } from '../../../dist/resources/cpu/policy/step.js';
import { throttleCores } from '../../../dist/resources/cpuset/policy/cores.js';
import { randomFrom } from './simulation.js';

const SETTINGS = { prevent: true, floor: 0.03, tolerance: 0.05 };
const STEP_MS = 40;
const START_MS = 4000;
// From a plan to the write of a cpuset, which goes by way of the main thread and the journal.
const CPUSET_LAG_MS = 120;

/** What the pod loses, as a part of what it loses beside a YARN that takes every idle CPU. */
export const LOSSES = {
  /** A thread waits only if it finds no idle CPU, which grows unlikely as the limit leaves some. */
  'by the idle CPUs': ({ idleCores, yarnCores, scaleCores }) => Math.exp((yarnCores - idleCores) / scaleCores),
  /** Under a quota YARN still runs on every CPU, for a part of each period. Only a cpuset keeps it off any. */
  'by YARN’s turns': ({ idleCores, yarnCores, yarnCpus }) => (yarnCpus <= idleCores ? 0 : yarnCores / idleCores),
};

/** The other pods take up to a quarter of the node, and the pod loses from a tenth to a half until YARN is limited. */
export function generateNode(nodeCores, podCores, seed) {
  const random = randomFrom(seed * 7919);
  random();
  const othersCores = Math.min(nodeCores / 4, (nodeCores - podCores) / 2) * random();
  const scaleCores = (0.005 + 0.025 * random()) * (nodeCores - podCores - othersCores);
  return { nodeCores, podCores, othersCores, scaleCores, firstLoss: 0.1 + 0.4 * random(), random };
}

/** `backMs` is from the pod's start to its first step under its tolerance, and `meanLoss` from a second after that start. */
export function runNode(node, lossOf, { clearsCores = false, forMs = 60_000, isInForce = true } = {}) {
  const { nodeCores, podCores, othersCores, firstLoss, random } = node;
  const cores = Array.from({ length: nodeCores / 2 }, (_, at) => ({ cpus: [2 * at, 2 * at + 1], node: 0 }));
  const [spanUs, sums, cpusets] = [STEP_MS * 1e3, { idle: 0, yarn: 0, over: 0, loss: 0, steps: 0 }, []];
  let [state, width, backMs, leastLimit] = [INITIAL_CPU_STATE, undefined, Infinity, Infinity];
  for (let atMs = STEP_MS; atMs <= START_MS + forMs; atMs += STEP_MS) {
    const wantCores = atMs > START_MS ? podCores : 0;
    const idleCores = nodeCores - othersCores - wantCores;
    const yarnCpus = cpusets.at(-CPUSET_LAG_MS / STEP_MS) ?? nodeCores;
    const mayCores = Math.min((isInForce && state.limit.cores) || nodeCores, yarnCpus);
    const around = { ...node, idleCores, yarnCpus, yarnCores: Math.min(mayCores, idleCores) };
    const loss = wantCores > 0 ? firstLoss * lossOf(around) : 0;
    const lostUs = loss * (0.75 + 0.5 * random()) * wantCores * spanUs;
    const runUs = wantCores * spanUs - lostUs;
    const pod = { pod: '/pod', spanUs, runUs, waitUs: lostUs, behindYarnUs: lostUs, runnable: wantCores };
    const podsUs = runUs + othersCores * spanUs;
    const yarnUs = Math.min(mayCores * spanUs, nodeCores * spanUs - podsUs);
    const usage = { podsUs, yarnUs, nodeUs: podsUs + yarnUs };
    const step = stepCpu(state, { atMs, spanUs, nodeCores, usage, pods: wantCores ? [pod] : [] }, SETTINGS, isInForce);
    ({ state } = step);
    const { needsWholeCores, limitCores, floor } = step.plan.cpu;
    leastLimit = Math.min(leastLimit, limitCores ?? Infinity);
    const wanted = { podsCpus: podsUs / spanUs, limitCpus: limitCores, floorCpus: floor.cores, bufferCores: 1 };
    const chosen = clearsCores && needsWholeCores ? throttleCores(width, cores, wanted, atMs) : undefined;
    width = chosen?.width;
    cpusets.push(chosen?.cpus.length ?? nodeCores);
    if (wantCores === 0) continue;
    if (loss <= SETTINGS.tolerance) backMs = Math.min(backMs, atMs - START_MS);
    sums.idle += idleCores;
    sums.yarn += around.yarnCores;
    sums.over += Number(loss > SETTINGS.tolerance);
    if (atMs - START_MS > 1000) sums.loss += loss;
    sums.steps++;
  }
  return {
    backMs,
    yarnKeeps: sums.yarn / sums.idle,
    overShare: sums.over / sums.steps,
    meanLoss: sums.loss / (sums.steps - 1000 / STEP_MS),
    leastLimit,
  };
}
