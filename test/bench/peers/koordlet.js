// A re-implementation of koordlet's CPU suppression and its memory rule, from their description. It is not koordlet.
import { nowMs } from '../statistics.js';
import { CORES, every } from './node.js';

const PERIOD_US = 100_000;
const LEAST_QUOTA_US = 2000;

/** The default policy, `cpuset`, never leaves fewer than two CPUs, so on two it only gives YARN the least weight. YARN is never its victim. */
export const DEFAULTS = {
  policy: 'cpuset',
  shares: 2,
  everyMs: 1000,
  cpuPercent: 65,
  mostRise: 0.1,
  memoryPercent: null,
  coolMs: 4000,
};

const tunedFor = ({ yarnFitsMib, nodeMib }) => ({
  policy: 'cfsQuota',
  isIdle: true,
  everyMs: 100,
  cpuPercent: 100,
  mostRise: 1,
  coolMs: 300,
  memoryPercent: yarnFitsMib ? Math.floor((100 * yarnFitsMib) / nodeMib) : 90,
});

export const VARIANTS = { quota: () => ({ policy: 'cfsQuota' }), tuned: tunedFor };

export function run(node, { policy, everyMs, cpuPercent, mostRise, memoryPercent, coolMs, usual }) {
  let onlineCores = usual.cores;
  let releasedAtMs = -Infinity;
  const suppress = () => {
    if (policy === 'cpuset') return;
    const wantedUs = Math.max(LEAST_QUOTA_US, Math.round(((CORES * cpuPercent) / 100 - onlineCores) * PERIOD_US));
    const [presentUs] = node.yarn.bandwidth;
    if (Math.abs(wantedUs - presentUs) < CORES * 1000 && wantedUs !== LEAST_QUOTA_US) return;
    node.setQuota(Math.min(wantedUs, presentUs + CORES * mostRise * PERIOD_US), PERIOD_US);
  };
  const evict = () => {
    const usedPercent = Math.floor((100 * node.heapBytes) / node.bytes);
    if (usedPercent < memoryPercent || nowMs() - releasedAtMs < coolMs) return;
    releasedAtMs = nowMs();
    node.evict((node.bytes * (usedPercent - (memoryPercent - 2))) / 100);
  };
  suppress();
  every(everyMs, () => {
    onlineCores = node.takeUse().online;
  });
  every(everyMs, suppress);
  if (memoryPercent !== null) every(everyMs, evict);
}
