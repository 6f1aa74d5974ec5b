import type { Waiter } from '../kernel/waiter.js';
import type { PodSample, Sample, SensorName } from '../model/sample.js';
import type { SensorStatus } from '../model/status.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { CpuCounters } from './cpu-counters.js';
import { Followed } from './followed.js';
import type { PodSensor } from './pod-sensor.js';
import { readRunDelayUs } from './pod-threads.js';
import { PolledPod } from './polled-pod.js';
import { PsiTrigger } from './psi-trigger.js';
import { fileOf } from './tree.js';

// Reading PSI much faster than this loses stall time, for every other reader too.
const POLL_MS = 40;
// Files read in one sample: enough to get round 250 pods in two, or to keep baselines fresh when all is calm.
const BUDGET = { troubled: 256, calm: 16, watched: 256 };
// Each trigger costs a kernel thread.
const MAX_TRIGGERS = 4;

/** Polls the pods' parents, and single pods as far as those suggest. */
export class PollingSensor implements PodSensor {
  readonly pace = { restMs: POLL_MS, alertMs: POLL_MS, leastMs: POLL_MS / 2 };
  private readonly pods = new Followed<number, PolledPod>();
  private readonly groups = new Followed<string, CpuCounters>();
  private readonly triggers = new Followed<string, PsiTrigger>();
  private readonly sources: { psi: boolean; schedstat: boolean };

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly waiter: Waiter,
    usePsi: boolean,
    private readonly passedOver: string[],
  ) {
    this.sources = { psi: usePsi, schedstat: readRunDelayUs(process.pid) !== undefined };
  }

  /** The source that serves the first pod, or that would serve one. */
  get status(): SensorStatus {
    const [first] = this.pods.values();
    const pod = first ?? new PolledPod(this.hierarchies, '/', this.sources);
    const name: SensorName = pod.source;
    if (!first) pod.close();
    const reasons = [...this.passedOver];
    if (name !== 'psi' && this.sources.psi) {
      reasons.push(
        'psi: pods have no cpu.pressure with a "full" line (it needs Linux 5.13, psi=1 and pods in the v2 tree)',
      );
    }
    if (name === 'none') reasons.push('schedstat: the kernel has no /proc/PID/schedstat (CONFIG_SCHED_INFO)');
    return { name, passedOver: reasons };
  }

  follow({ pods, podGroups, node }: Topology): void {
    const { hierarchies, sources, waiter } = this;
    this.pods.follow(
      pods,
      ({ inode }) => inode,
      ({ path }) => new PolledPod(hierarchies, path, sources, node.path),
    );
    if (!sources.psi) return;
    this.groups.follow(podGroups, String, (path) => new CpuCounters(hierarchies, path));
    const { unified } = hierarchies;
    const arm = (path: string): PsiTrigger | undefined =>
      unified && PsiTrigger.arm(waiter, fileOf(unified, path, 'cpu.pressure'));
    this.triggers.follow(podGroups.slice(0, MAX_TRIGGERS), String, arm);
  }

  sample({ atMs, usage }: Omit<Sample, 'pods'>, watched: ReadonlySet<string>): PodSample[] {
    const stalls = [...this.groups.values()].map((group) => group.takeStall());
    const isCalm = stalls.length > 0 && stalls.every((stall) => stall?.fullUs !== undefined && stall.someUs === 0);
    const mayBeHarmed = !isCalm && usage.yarnUs !== 0 && (stalls.length > 0 || usage.podsUs !== 0);
    const budgets = { watched: BUDGET.watched, others: mayBeHarmed ? BUDGET.troubled : BUDGET.calm };
    const samples: PodSample[] = [];
    for (const pod of [...this.pods.values()].sort((a, b) => (a.readAtMs ?? 0) - (b.readAtMs ?? 0))) {
      const kind = watched.has(pod.path) ? 'watched' : 'others';
      if (budgets[kind] <= 0) continue;
      const sample = pod.read(atMs);
      budgets[kind] -= pod.cost;
      if (sample && (kind === 'watched' || sample.waitUs > 0)) samples.push(sample);
    }
    return samples;
  }

  close(): void {
    for (const readers of [this.pods, this.groups, this.triggers]) readers.close();
  }
}
