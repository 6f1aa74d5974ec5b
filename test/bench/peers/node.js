// What both re-implementations read and do. They see the pods and YARN as the node, and log as the daemon does.
import { dirname, join } from 'node:path';
import { Cgroup, isV2 } from '../../rigs/cgroups.js';
import { nowMs } from '../statistics.js';

export const CORES = 2;
export const MIB = 2 ** 20;

export function say(fields) {
  console.log(JSON.stringify({ time: new Date().toISOString(), ...fields }));
}

export function heapOf(cgroup) {
  return Number((isV2 ? /^anon (\d+)$/m : /^total_rss (\d+)$/m).exec(cgroup.read('memory.stat'))[1]);
}

/** Each agent started at some time of its own, so its timers are at any phase. */
export function every(periodMs, action) {
  setTimeout(() => {
    action();
    setInterval(action, periodMs);
  }, Math.random() * periodMs);
}

export class PeerNode {
  #last;

  constructor({ yarnPath, nodeMib, isIdle, shares }) {
    this.yarn = new Cgroup(yarnPath);
    this.pods = new Cgroup(join(dirname(yarnPath), 'kubepods'));
    this.bytes = nodeMib * MIB;
    this.#last = this.#readTotals();
    // kubelet gives the BestEffort tier the least weight, and both agents have a setting that goes further.
    if (isIdle) this.yarn.write('cpu.idle', 1);
    else this.yarn.weight = isV2 ? Math.ceil(shares / 26) : shares;
  }

  /** Mean cores since the last call. */
  takeUse() {
    const [before, now] = [this.#last, this.#readTotals()];
    this.#last = now;
    const [all, yarn] = [1, 2].map((index) => (now[index] - before[index]) / (now[0] - before[0]));
    return { all, online: Math.max(0, all - yarn) };
  }

  /** All that MemAvailable would leave out. */
  get heapBytes() {
    return heapOf(this.pods) + heapOf(this.yarn);
  }

  setQuota(quotaUs, periodUs) {
    const fromCores = this.yarn.quotaCores;
    if (quotaUs / periodUs === fromCores) return;
    this.yarn.bandwidth = [quotaUs, periodUs];
    say({ event: 'limit_changed', fromCores, toCores: quotaUs / periodUs });
  }

  /** The largest first, and among equals the newest, until their heaps cover `bytes`. At least one goes. */
  evict(bytes) {
    const living = this.yarn.children.filter(({ pids }) => pids.length > 0).reverse();
    const sized = living.map((cgroup) => ({ cgroup, mib: Math.round(heapOf(cgroup) / MIB) }));
    let lackingBytes = Math.max(1, bytes);
    for (const { cgroup, mib } of sized.sort((a, b) => b.mib - a.mib)) {
      if (lackingBytes <= 0) return;
      lackingBytes -= Math.max(1, mib) * MIB;
      cgroup.kill();
      say({ event: 'container_evicted', container: cgroup.path });
    }
  }

  #readTotals() {
    // The RM and the benchmark itself are no online load.
    const yarnMs = this.yarn.usageMs;
    return [nowMs(), this.pods.usageMs + yarnMs, yarnMs];
  }
}
