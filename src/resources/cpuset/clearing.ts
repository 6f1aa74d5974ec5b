// Where a quota does not relieve the pods, YARN is kept off whole cores. That is done unasked only where it can do no harm.

import { processesIn } from '../../cgroup/tree.js';
import { system } from '../../kernel/addon.js';
import { readCores } from '../../kernel/cpu-layout.js';
import { unlessGone } from '../../model/errors.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { readEffective } from './writer/files.js';

// On a smaller node one core is too large a step, and the quota's finer ones cost YARN less.
const LEAST_CORES = 8;
// Giving the cpuset back and taking it again each write the journal, so it is kept between a pod's bursts.
const KEPT_MS = 10_000;
// Containers come and go during an episode.
const CHECK_MS = 10_000;
const REFUSED_MS = 600_000;
const FIX = 'set cpuset.throttle to clear whole cores all the same';

function countBits(mask: Buffer): number {
  let count = 0;
  for (let byte of mask) for (; byte > 0; byte &= byte - 1) count++;
  return count;
}

function findDanger({ cpu, cpuset }: Hierarchies, { yarnPath }: Topology): string | null {
  if (cpuset?.version === 1) return `on cgroup v1 every process of YARN’s would have to be moved; ${FIX}`;
  const given = (cpuset && readEffective(cpuset, yarnPath, 'cpus')?.length) ?? 0;
  const isPinned = (pid: number): boolean => (unlessGone(() => countBits(system().affinity(pid))) ?? given) < given;
  return processesIn(cpu, yarnPath).some(isPinned)
    ? `a job has chosen its own CPUs, which it could lose; ${FIX}`
    : null;
}

/** Says when the cpuset is to follow the CPU's limit although `cpuset.throttle` is off. */
export class CoreClearing {
  private neededAtMs = Number.NEGATIVE_INFINITY;
  private checkAtMs = 0;
  private refused: { reason: string | null; untilMs: number } = { reason: null, untilMs: 0 };

  constructor(private readonly hierarchies: Hierarchies) {}

  /** `refusal` is why it is off although it has lately been needed. */
  update(isNeeded: boolean, topology: Topology, atMs: number): { isOn: boolean; refusal: string | null } {
    const wasOn = atMs - this.neededAtMs < KEPT_MS;
    if (isNeeded && atMs >= Math.max(this.refused.untilMs, wasOn ? this.checkAtMs : 0)) {
      this.checkAtMs = atMs + CHECK_MS;
      const cores = readCores();
      const threads = Math.max(1, ...cores.map(({ cpus }) => cpus.length));
      const isSmall = topology.node.cores < LEAST_CORES * threads;
      const reason = isSmall ? null : findDanger(this.hierarchies, topology);
      this.refused = { reason, untilMs: isSmall || reason ? atMs + REFUSED_MS : 0 };
    }
    if (atMs < this.refused.untilMs) return { isOn: false, refusal: this.refused.reason };
    if (isNeeded) this.neededAtMs = atMs;
    return { isOn: isNeeded || wasOn, refusal: null };
  }
}
