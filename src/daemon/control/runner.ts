import type { ControlLimits } from '../../model/ceilings.js';
import { isGone, messageOf } from '../../model/errors.js';
import type { Emit } from '../../model/events.js';
import type { Context, PolicyStep } from '../../model/interfaces/policy.js';
import type { PodLoss } from '../../model/metering.js';
import type { Permissions } from '../../model/mode.js';
import { Cooldown } from '../../model/timing/backoff.js';
import type { Topology } from '../../model/topology.js';
import type { ResourceEvent } from '../../resources/index.js';
import type { Driver, LastStep, LastSteps, Resource, ResourceTypes, Sampled } from '../../resources/resource.js';
import type { RecordedStep } from '../../trace/recorder.js';

const REPEAT_FAILURE_MS = 60_000;

export interface RunnerHooks {
  emit: Emit<ResourceEvent>;
  record(step: RecordedStep): void;
}

/** Takes one resource through sample, plan and write. It records each step, and keeps a fault to that resource. */
export class Runner {
  tickedAtMs = 0;
  /** Why the last tick failed. */
  failure: string | null = null;
  /** It has been told something since its last step. */
  isStale = true;
  private streams: LastSteps<ResourceTypes> = new Map();
  private readonly lostSeconds = new Map<string, number>();
  private unread: Topology | undefined;
  private hasFailed = false;
  private readonly reports = new Cooldown(REPEAT_FAILURE_MS);

  constructor(
    readonly resource: Resource<ResourceTypes>,
    readonly driver: Driver<ResourceTypes>,
    private readonly settings: object,
    private readonly hooks: RunnerHooks,
  ) {}

  /** If this fails, each tick tries it again. */
  setTopology(topology: Topology, atMs: number): void {
    this.unread = topology;
    this.isStale = true;
    this.guard(atMs, () => this.openTopology());
  }

  /** Returns whether it took a step. If it `mayRest`, it takes none while the driver sees no change. */
  tick(atMs: number, permissions: Permissions, controlLimits: ControlLimits, mayRest = false): boolean {
    const context = { settings: { ...this.settings, controlLimits }, permissions };
    let rests = false;
    const isDone = this.guard(atMs, () => {
      rests = mayRest && !this.isStale && !this.hasFailed && Boolean(this.driver.isUnchanged?.(atMs));
      if (rests) return;
      this.isStale = false;
      this.openTopology();
      const readings = this.driver.sample(atMs, this.streams, permissions.mode);
      const before = this.streams;
      if (readings) this.plan(readings, context, atMs);
      this.driver.apply(this.streams, permissions.mode, atMs);
      this.countLosses(before);
    });
    this.hasFailed = !isDone;
    if (isDone) this.failure = null;
    else this.plan(new Map(), context, atMs);
    return !rests;
  }

  /** Since the last call. */
  takeLosses(): PodLoss[] {
    const losses = [...this.lostSeconds];
    this.lostSeconds.clear();
    return losses;
  }

  /** It comes after the write, which is the urgent part. */
  private countLosses(before: LastSteps<ResourceTypes>): void {
    for (const [id, { sample, step }] of this.streams) {
      const last = before.get(id)?.sample ?? sample;
      if (last === sample) continue;
      for (const [pod, seconds] of this.resource.lossesIn(sample, step, sample.atMs - last.atMs))
        if (seconds > 0) this.lostSeconds.set(pod, (this.lostSeconds.get(pod) ?? 0) + seconds);
    }
  }

  private openTopology(): void {
    if (this.unread) this.driver.setTopology(this.unread);
    this.unread = undefined;
  }

  private plan(readings: ReadonlyMap<string, Sampled<{ atMs: number }>>, context: Context<object>, atMs: number): void {
    const { policy } = this.resource;
    const streams = new Map(this.streams);
    for (const [id, reading] of readings) streams.set(id, this.step(streams.get(id), reading, context));
    for (const [id, { sample, step }] of streams) {
      if (readings.has(id) || !policy.abandon) continue;
      streams.delete(id);
      this.emit(policy.abandon(step.state, { ...sample, atMs }, context));
    }
    this.streams = streams;
  }

  private step(
    last: LastStep<ResourceTypes> | undefined,
    { sample: first, isInForce, isIdle }: Sampled<{ atMs: number }>,
    context: Context<object>,
  ): LastStep<ResourceTypes> {
    const { name: resource, policy } = this.resource;
    const checkpoint = last?.step.state ?? policy.initial;
    const tried = policy.step(checkpoint, first, context, isInForce);
    const fuller = this.driver.resample?.(tried);
    const sample = fuller ?? first;
    const step = fuller ? policy.step(checkpoint, fuller, context, isInForce) : tried;
    const taken = { type: 'step', resource, sample, isInForce, context, checkpoint, after: step.state };
    // The list of resources does not keep each one's own types.
    if (!isIdle) this.hooks.record({ ...taken, decision: policy.decisionOf(step) } as RecordedStep);
    this.emit(step.events);
    return { sample, step };
  }

  private emit(events: PolicyStep['events']): void {
    for (const event of events) this.hooks.emit(event as ResourceEvent);
  }

  private guard(atMs: number, action: () => void): boolean {
    try {
      action();
      return true;
    } catch (error) {
      if (this.resource.isFatal?.(error)) throw error;
      this.driver.failSafe(atMs, false);
      // A cgroup that vanishes under a read is routine, unless it happens at every tick.
      if (isGone(error) && !this.hasFailed) return false;
      this.failure = messageOf(error);
      if (this.reports.admits(atMs))
        this.hooks.emit({ type: 'sample_failed', resource: this.resource.name, error: this.failure });
      return false;
    }
  }
}
