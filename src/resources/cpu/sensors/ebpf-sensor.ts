import { HandleMap } from '../../../cgroup/handle-map.js';
import type { Epoll } from '../../../kernel/epoll.js';
import { FIRST_POD_SLOT, RunQueueProbe, type WakeRule, YARN_SLOT } from '../../../kernel/runqueue-probe.js';
import type { Observed } from '../../../model/containers.js';
import type { Cgroup, Topology } from '../../../model/topology.js';
import type { CpuSample, PodSample, SensorStatus } from '../model.js';
import { SLIGHT } from '../policy/blame.js';
import type { PodSensor } from './pod-sensor.js';

const SELF_THROTTLED_MS = 200;
// Each is about the least that the policy takes for harm. In the idle class YARN still gets the odd time slice.
const WAKE = { prevented: { lossUs: 8000, windowUs: 60_000 }, unprevented: { lossUs: 2000, windowUs: 20_000 } };
// A loss that is too slow to wake the daemon is harm only if it is well over this between two looks.
const SLOW_LOSS_US = 20_000;

interface Slot {
  index: number;
  path: string;
  /** What has been reported of a wait that the probe has yet to count. */
  advanceUs: number;
  close(): void;
}

/** The kernel does the blaming, and wakes the daemon when a pod loses time to YARN. */
export class EbpfSensor implements PodSensor {
  readonly pace = { restMs: 500, alertMs: 40, leastMs: 2 };
  private readonly probe: RunQueueProbe;
  private readonly wakeRule: WakeRule;
  private readonly pods = new HandleMap<number, Slot>();
  private readonly yarn = new HandleMap<number, Slot>();
  // Taken from the front and returned to the back, so that a slot rests before it is used again.
  private readonly free: number[];
  private byIndex = new Map<number, Slot>();
  private indexOf = new Map<string, number>();
  private end = FIRST_POD_SLOT;
  private unseenPods = 0;
  private queued = new Set<number>();
  private siblingUs: number | undefined;
  /** Set while containers are observed. */
  private observing: { pids: ReadonlySet<number>; unseen: number; yarnUs: number | undefined } | undefined;

  constructor(
    private readonly epoll: Epoll,
    private readonly isPrevented: boolean,
  ) {
    this.wakeRule = WAKE[isPrevented ? 'prevented' : 'unprevented'];
    this.probe = new RunQueueProbe(this.wakeRule);
    this.free = Array.from({ length: this.probe.slotCount - FIRST_POD_SLOT }, (_, i) => i + FIRST_POD_SLOT);
    epoll.add(this.probe.wakeupFd, 'readable', () => this.probe.drainWakeups(), 'cpu');
  }

  get status(): SensorStatus {
    const passedOver = this.unseenPods > 0 ? [`ebpf: no room for ${this.unseenPods} more pods`] : [];
    if (this.observing?.unseen) passedOver.push('ebpf: no room for all of YARN’s processes');
    return { name: 'ebpf', passedOver, hooks: this.probe.hooks };
  }

  get hookSeconds(): number[] {
    return this.probe.hookSeconds;
  }

  setTopology({ pods, yarn }: Topology): void {
    const inodeOf = ({ inode }: Cgroup): number => inode;
    this.yarn.track(yarn ? [yarn] : [], inodeOf, (cgroup) => this.assign(cgroup, YARN_SLOT));
    this.pods.track(pods, inodeOf, (cgroup) => this.assign(cgroup, this.free.shift()));
    this.probe.forgetRecalled();
    this.probe.followCpus();
    this.unseenPods = pods.length - this.pods.size;
    this.byIndex = new Map([...this.pods.values()].map((slot) => [slot.index, slot]));
    this.indexOf = new Map([...this.pods.values()].map(({ path, index }) => [path, index]));
    this.end = Math.max(this.end, ...[...this.byIndex.keys()].map((index) => index + 1));
  }

  observe(observed: Observed | undefined): void {
    const { observing, probe } = this;
    if (!observed) {
      if (observing) probe.descent.stopCounting();
      this.observing = undefined;
      return;
    }
    probe.descent.follow(observed.nodeManagerPid, { isCounted: true });
    const processes = observed.containers.flatMap((container) => container.processes);
    const entered = processes.filter(
      ({ pid, launcherPid = pid }) => observing?.pids.has(pid) || probe.descent.enter(pid, launcherPid),
    );
    const unseen = processes.length - entered.length;
    this.observing = { pids: new Set(entered.map(({ pid }) => pid)), unseen, yarnUs: observing?.yarnUs };
  }

  takeYarnUs(atMs: number): number | undefined {
    if (!this.observing) return undefined;
    const beforeUs = this.observing.yarnUs;
    // A reading that falls within a switch can miss that turn for a moment.
    this.observing.yarnUs = Math.max(beforeUs ?? 0, this.probe.yarnUs(atMs));
    return beforeUs === undefined || this.observing.unseen > 0 ? undefined : this.observing.yarnUs - beforeUs;
  }

  takeSiblingUs(atMs: number): number | undefined {
    if (!this.probe.hasSiblings) return undefined;
    const beforeUs = this.siblingUs;
    this.siblingUs = Math.max(beforeUs ?? 0, this.probe.siblingUs(atMs));
    return this.siblingUs - (beforeUs ?? this.siblingUs);
  }

  /** Without the idle class a light loss is harm too. And a wait wakes nobody until it ends. */
  isAlert(): boolean {
    const before = this.queued;
    this.queued = this.probe.readQueued();
    if (!this.isPrevented || [...this.queued].some((slot) => before.has(slot))) return false;
    return this.probe.readMostLostUs(this.end) < SLOW_LOSS_US;
  }

  sample({ atMs, spanUs, usage }: Omit<CpuSample, 'pods'>, watched: ReadonlySet<string>): PodSample[] {
    const wanted = new Set([...watched].flatMap((path) => this.indexOf.get(path) ?? []));
    const samples: PodSample[] = [];
    for (const [index, now] of this.probe.advance(this.end, wanted)) {
      const slot = this.byIndex.get(index);
      const { runUs } = now;
      if (!slot) continue;
      this.probe.allowMoreLoss(index, (SLIGHT * this.wakeRule.windowUs * Math.max(0, runUs - spanUs)) / spanUs);
      const selfThrottled = now.throttled > 0 || atMs - now.throttledAtMs < SELF_THROTTLED_MS;
      // The probe counts a wait when it ends, and a pod with a tiny weight can wait for seconds.
      const isStarved = runUs === 0 && now.wasQueued && now.queued > 0 && !selfThrottled;
      const starvedUs = isStarved ? Math.min(spanUs, usage.yarnUs ?? 0) : 0;
      const behindYarnUs = Math.max(now.behindYarnUs - slot.advanceUs, starvedUs);
      slot.advanceUs = isStarved ? slot.advanceUs + starvedUs : 0;
      if (behindYarnUs === 0 && !watched.has(slot.path)) continue;
      samples.push({
        pod: slot.path,
        spanUs,
        runUs,
        waitUs: behindYarnUs,
        behindYarnUs,
        lostSinceMs: now.lostSinceMs,
        runnable: now.running + now.queued,
        allowedCores: now.allowedCpus || undefined,
        selfThrottled,
      });
    }
    return samples;
  }

  close(): void {
    this.epoll.remove(this.probe.wakeupFd);
    this.probe.close();
  }

  private assign({ path, inode }: Cgroup, index: number | undefined): Slot | undefined {
    if (index === undefined) return undefined;
    this.probe.assign(inode, index);
    const close = (): void => {
      this.probe.forget(inode);
      if (index !== YARN_SLOT) this.free.push(index);
    };
    return { index, path, advanceUs: 0, close };
  }
}
