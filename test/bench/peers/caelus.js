// A re-implementation of Caelus's budget and its CPU and memory rules, from their description. It is not Caelus.
import { nowMs, percentile } from '../statistics.js';
import { CORES, every, heapOf, MIB } from './node.js';

const MARGIN = 1.08;

/** With a half-life of a day, a run changes nothing in its forecast, so it is told the pod's usual load. */
export const DEFAULTS = {
  shares: 102,
  sampleMs: 15_000,
  checkMs: 10_000,
  keptSamples: 5760,
  reserveCores: Math.min(1, 0.2 * CORES),
  reserveShare: 0.2,
  hasWholeCores: true,
  hasCpuRule: true,
  leastMib: 2048,
  slackMib: 1024,
};

const tunedFor = ({ yarnFitsMib, nodeMib }) => ({
  isIdle: true,
  sampleMs: 100,
  checkMs: 100,
  keptSamples: 3,
  reserveCores: 0,
  reserveShare: yarnFitsMib ? 1 - yarnFitsMib / nodeMib : 0.1,
  hasWholeCores: false,
  hasCpuRule: false,
  leastMib: 0,
  slackMib: 0,
});

export const VARIANTS = { tuned: tunedFor };

export function run(node, settings) {
  const { sampleMs, checkMs, keptSamples, reserveCores, reserveShare, usual } = settings;
  const history = Array(keptSamples).fill({ cores: usual.cores, bytes: usual.mib * MIB });
  const forecast = (key, fraction) =>
    MARGIN *
    percentile(
      history.map((sample) => sample[key]),
      fraction,
    );
  const reserveBytes = Math.min(5120 * MIB, reserveShare * node.bytes);
  const usable = (CORES - reserveCores) / CORES;
  const runs = { cpu: 0, memory: 0 };
  const penalty = { cores: 0, changedAtMs: -Infinity };
  let evictedAtMs = -Infinity;

  const sample = () => {
    const { all, online } = node.takeUse();
    history.shift();
    history.push({ cores: online, bytes: heapOf(node.pods) });
    runs.cpu = all / CORES > (usable < 0.85 ? usable + 0.05 : usable) ? runs.cpu + 1 : 0;
    runs.memory = node.bytes - node.heapBytes < reserveBytes - settings.slackMib * MIB ? runs.memory + 1 : 0;
  };
  const checkCpu = () => {
    const fires = settings.hasCpuRule && runs.cpu >= 2;
    if (fires || (penalty.cores > 0 && nowMs() - penalty.changedAtMs > 15_000)) {
      Object.assign(penalty, { cores: penalty.cores + (fires ? 1 : -1), changedAtMs: nowMs() });
    }
    if (fires) node.evict(0);
    const cores = CORES - forecast('cores', 0.8) - reserveCores - penalty.cores;
    if (settings.hasWholeCores) node.setQuota(Math.max(1, Math.floor(cores)) * 1e6, 1e6);
    else node.setQuota(Math.round(Math.max(0.02, cores) * 10) * 1e4 || 2000, 1e5);
  };
  const checkMemory = () => {
    const penaltyBytes = runs.memory >= 2 ? reserveBytes - (node.bytes - node.heapBytes) : 0;
    const budgetBytes = Math.max(settings.leastMib * MIB, node.bytes - forecast('bytes', 0.9) - reserveBytes);
    const excessBytes = Math.max(penaltyBytes, heapOf(node.yarn) - budgetBytes);
    if (excessBytes <= 0 || nowMs() - evictedAtMs < 2 * checkMs) return;
    evictedAtMs = nowMs();
    node.evict(excessBytes);
  };
  checkCpu();
  every(sampleMs, sample);
  every(checkMs, () => {
    checkCpu();
    checkMemory();
  });
}
