import { isDeepStrictEqual } from 'node:util';
import { LEAD_MS, LONGEST_MS, podsIn, type Recorded, streamOf, type TraceStep } from './model.js';

const TAIL_MS = 5000;
// In figures: a step, or a pod or container in one. On a large node some pod is always harmed, and recording must
// not become a load. Each resource has its own allowance, so that CPU samples cannot crowd out an eviction.
const ALLOWANCE = { most: 12_000, toResume: 6000, perMs: 0.1 };

/** A step with all that it depends on. Policy states are never changed in place, so holding them costs no copy. */
export type RecordedStep = TraceStep & { checkpoint: object; after: object };

const figuresIn = (step: TraceStep): number =>
  1 + podsIn(step).length + (('containers' in step.sample && step.sample.containers?.length) || 0);

/** Keeps the last few seconds of steps, and hands over those around each episode. */
export class Recorder {
  private waiting: RecordedStep[] = [];
  private startedAtMs: number | undefined;
  private untilMs = Number.NEGATIVE_INFINITY;
  private readonly last = new Map<string, RecordedStep>();
  private readonly allowances = new Map<string, { figures: number; atMs: number; isSpent: boolean }>();

  note(taken: RecordedStep): void {
    const { atMs } = taken.sample;
    this.waiting.push(taken);
    if (atMs <= this.untilMs || this.startedAtMs !== undefined) return;
    while ((this.waiting[0]?.sample.atMs ?? atMs) < atMs - LEAD_MS) this.waiting.shift();
  }

  /** Call whenever there is pressure, or has just been. */
  trigger(atMs: number): void {
    this.untilMs = atMs + TAIL_MS;
  }

  /** Undefined while there is nothing to record. */
  take(atMs: number): Recorded | undefined {
    const isFirst = this.startedAtMs === undefined;
    if (isFirst && atMs > this.untilMs) return undefined;
    if (isFirst) this.last.clear();
    this.startedAtMs ??= atMs;
    const isLast = atMs > this.untilMs || atMs - this.startedAtMs >= LONGEST_MS;
    if (isLast) this.startedAtMs = undefined;
    const steps = this.waiting.splice(0).flatMap((taken) => (this.affords(taken) ? this.shorten(taken) : []));
    return { isFirst, steps, isLast };
  }

  private affords(step: TraceStep): boolean {
    const { atMs } = step.sample;
    const before = this.allowances.get(step.resource) ?? { figures: ALLOWANCE.most, atMs, isSpent: false };
    const figures = Math.min(ALLOWANCE.most, before.figures + (atMs - before.atMs) * ALLOWANCE.perMs);
    const isSpent = figures < (before.isSpent ? ALLOWANCE.toResume : 0);
    this.allowances.set(step.resource, { figures: isSpent ? figures : figures - figuresIn(step), atMs, isSpent });
    return !isSpent;
  }

  /** Leaves out what follows from the stream's last step. */
  private shorten(taken: RecordedStep): TraceStep {
    const stream = streamOf(taken);
    const last = this.last.get(stream);
    this.last.set(stream, taken);
    const { after: _, ...whole } = taken;
    const step: TraceStep = whole;
    if (last?.after === taken.checkpoint) step.checkpoint = undefined;
    if (isDeepStrictEqual(last?.context, taken.context)) step.context = undefined;
    return step;
  }
}
