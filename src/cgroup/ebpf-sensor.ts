import { FIRST_POD_SLOT, type PodCounters, RunQueueProbe, YARN_SLOT } from '../kernel/runqueue-probe.js';
import type { Waiter } from '../kernel/waiter.js';
import type { PodSample, Sample } from '../model/sample.js';
import type { SensorStatus } from '../model/status.js';
import type { Cgroup, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { Followed } from './followed.js';
import type { PodSensor } from './pod-sensor.js';

const SELF_THROTTLED_MS = 200;

interface Slot {
  index: number;
  path: string;
  last: PodCounters | undefined;
  /** What has been reported of a wait that the probe has yet to count. */
  advanceUs: number;
  close(): void;
}

/** The kernel does the blaming, and wakes the daemon when a pod loses time to YARN. */
export class EbpfSensor implements PodSensor {
  readonly pace = { restMs: 200, alertMs: 40, leastMs: 2 };
  private readonly probe = new RunQueueProbe();
  private readonly pods = new Followed<number, Slot>();
  private readonly yarn = new Followed<number, Slot>();
  // Taken from the front and returned to the back, so that a slot rests before it is used again.
  private readonly free = Array.from({ length: this.probe.slotCount - FIRST_POD_SLOT }, (_, i) => i + FIRST_POD_SLOT);
  private unseenPods = 0;

  constructor(private readonly waiter: Waiter) {
    waiter.add(this.probe.wakeupFd, 'readable', () => this.probe.drainWakeups());
  }

  get status(): SensorStatus {
    const passedOver = this.unseenPods > 0 ? [`ebpf: no room for ${this.unseenPods} more pods`] : [];
    return { name: 'ebpf', passedOver };
  }

  follow({ pods, yarn }: Topology): void {
    const inodeOf = ({ inode }: Cgroup): number => inode;
    this.yarn.follow(yarn ? [yarn] : [], inodeOf, (cgroup) => this.assign(cgroup, YARN_SLOT));
    this.pods.follow(pods, inodeOf, (cgroup) => this.assign(cgroup, this.free.shift()));
    this.unseenPods = pods.length - this.pods.size;
  }

  sample({ atMs, spanUs, usage }: Omit<Sample, 'pods'>, watched: ReadonlySet<string>): PodSample[] {
    const slots = [...this.pods.values()];
    const counters = this.probe.read(
      slots.map(({ index }) => index),
      atMs,
    );
    const samples: PodSample[] = [];
    for (const slot of slots) {
      const { last } = slot;
      const now = counters.get(slot.index);
      if (!now || !last) continue;
      now.runUs = Math.max(now.runUs, last.runUs);
      slot.last = now;
      const runUs = now.runUs - last.runUs;
      const selfThrottled = now.throttled > 0 || atMs - now.throttledAtMs < SELF_THROTTLED_MS;
      // The probe counts a wait when it ends, and a pod with a tiny weight can wait for seconds.
      const isStarved = runUs === 0 && last.queued > 0 && now.queued > 0 && !selfThrottled;
      const starvedUs = isStarved ? Math.min(spanUs, usage.yarnUs ?? 0) : 0;
      const countedUs = now.behindYarnUs - last.behindYarnUs;
      const behindYarnUs = Math.max(countedUs - slot.advanceUs, starvedUs);
      slot.advanceUs = isStarved ? slot.advanceUs + starvedUs : 0;
      if (behindYarnUs === 0 && !watched.has(slot.path)) continue;
      samples.push({
        pod: slot.path,
        spanUs,
        runUs,
        waitUs: behindYarnUs,
        behindYarnUs,
        runnable: now.running + now.queued,
        allowedCores: now.allowedCpus,
        selfThrottled,
      });
    }
    return samples;
  }

  close(): void {
    this.waiter.remove(this.probe.wakeupFd);
    this.probe.close();
  }

  private assign({ path, inode }: Cgroup, index: number | undefined): Slot | undefined {
    if (index === undefined) return undefined;
    const last = this.probe.read([index], monotonicMs()).get(index);
    this.probe.assign(inode, index);
    const close = (): void => {
      this.probe.forget(inode);
      if (index !== YARN_SLOT) this.free.push(index);
    };
    return { index, path, last, advanceUs: 0, close };
  }
}
