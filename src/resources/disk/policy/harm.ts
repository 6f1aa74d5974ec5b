import { addTraffic, NO_TRAFFIC, type Traffic } from '../../../model/cgroup-values.js';
import { type DiskSample, type DiskVerdict, type PodDiskSample, REQUEST_BYTES, workOf } from '../model.js';

// A window cuts through requests at both ends, which matters when it holds few.
const MISCOUNTED_IOS = 3;
// A pod that waits for the disk less than this sets its own rate, so a fall in that rate is no harm.
export const DISK_BOUND = 0.2;
/** The loss that makes a case against YARN, and the loss that a cap may leave. The gap is for noise. */
export const LOSS = { harmful: 0.15, tolerated: 0.04 };
// With less of the disk's work than this, YARN's going would not win a pod back a harmful loss.
export const BLAMED_SHARE = 0.2;
// Of the disk's work. On a disk that serves one request at a time, a pod has lost a tenth well before YARN has this.
const SMALL_SHARE = 0.3;
// Each window is just under a round time, so that a sample which comes a little early still ends it.
export const SHORT_WINDOW_MS = 380;
// With fewer requests of a pod's, one more or less is over the loss that a cap may leave.
const THIN = { ios: 25, windowMs: 1580 };
// An fsync is the pod's own write, and then the journal's two and a flush. PSI and its cgroup count only the first.
const REQUESTS_A_SYNC = 4;

/** A sample whose pods have their class. Only a training pod has a `trainingTolerance`. */
export interface Classed extends DiskSample {
  pods: (PodDiskSample & { trainingTolerance?: number | undefined })[];
}

/** One pod's use of one disk over some time. */
export interface Tally extends Traffic {
  spanUs: number;
  /** Its stall; without PSI, its requests at the disk's mean latency. */
  waitUs: number;
  hasPsi: boolean;
  trainingTolerance: number | undefined;
}

/** Consecutive samples under one cap. */
export interface Window {
  spanMs: number;
  yarn: Traffic;
  pods: ReadonlyMap<string, Tally>;
}

export const NO_WINDOW: Window = { spanMs: 0, yarn: NO_TRAFFIC, pods: new Map() };

export function extend(window: Window, { spanMs, all, yarn, pods }: Classed): Window {
  const tallies = new Map(window.pods);
  for (const sample of pods) {
    const before = tallies.get(sample.pod);
    const waitUs = sample.stallUs ?? Math.min(spanMs * 1e3, (sample.ios * all.waitUs) / Math.max(1, all.ios));
    tallies.set(sample.pod, {
      ...addTraffic(before ?? NO_TRAFFIC, sample),
      spanUs: (before?.spanUs ?? 0) + spanMs * 1e3,
      waitUs: (before?.waitUs ?? 0) + waitUs,
      hasPsi: sample.stallUs !== undefined,
      trainingTolerance: sample.trainingTolerance,
    });
  }
  return { spanMs: window.spanMs + spanMs, yarn: addTraffic(window.yarn, yarn), pods: tallies };
}

export function waitingOf({ waitUs, spanUs }: Tally): number {
  return Math.min(1, waitUs / spanUs);
}

/**
 * A training pod's prefetching threads may wait for free, so only what it gets done counts. Without PSI that is all
 * there is: the disk's latency is mostly that of YARN's own large requests, so any cap would improve it.
 */
const countsLatency = ({ hasPsi, trainingTolerance }: Tally): boolean => hasPsi && trainingTolerance === undefined;

/** Time for each unit of work. */
export function costOf(tally: Tally, byLatency = countsLatency(tally)): number {
  return (byLatency ? tally.waitUs : tally.spanUs) / Math.max(REQUEST_BYTES, workOf(tally));
}

function slowdownOf(now: Tally, baseline: Tally, byLatency = countsLatency(now)): number {
  const ios = Math.max(1, now.ios);
  // A microsecond of stall, so that a baseline without any gives a finite figure.
  const baseCost = costOf({ ...baseline, waitUs: Math.max(1, baseline.waitUs) }, byLatency);
  return (costOf(now, byLatency) / baseCost) * (ios / (ios + MISCOUNTED_IOS));
}

/** The share of its time that the pod loses, against a baseline. With none, all its waiting may be loss. */
export function lossOf(now: Tally, baseline: Tally | undefined): number {
  const waiting = waitingOf(now);
  const withJournal = countsLatency(now) ? Math.min(1, REQUESTS_A_SYNC * waiting) : waiting;
  if (!baseline) return withJournal;
  const excessBy = (byLatency: boolean): number => Math.max(0, 1 - 1 / slowdownOf(now, baseline, byLatency));
  // What PSI does not count is believed only as far as the pod's requests are slower and fewer too.
  if (countsLatency(now))
    return Math.max(waiting * excessBy(true), Math.min(withJournal, excessBy(true), excessBy(false)));
  // A pod that sets its own rate has lost no more time to the disk than it now waits longer.
  const usual = waitingOf(baseline) < DISK_BOUND ? waitingOf(baseline) : 0;
  return Math.min(Math.max(0, waiting - usual), excessBy(false));
}

/** Whether the window has to go on, since some pod's few requests could not show a moderate loss. */
export function isTooShort({ spanMs, pods }: Window, isJudged: (pod: string) => boolean = () => false): boolean {
  const isThin = ([pod, now]: [string, Tally]): boolean => {
    const isInDoubt = waitingOf(now) >= LOSS.harmful / REQUESTS_A_SYNC && waitingOf(now) < DISK_BOUND;
    return now.ios > 0 && now.ios < THIN.ios && (isInDoubt || isJudged(pod));
  };
  return spanMs < ([...pods].some(isThin) ? THIN.windowMs : SHORT_WINDOW_MS);
}

export function rateOf(tally: Tally): number {
  return workOf(tally) / tally.spanUs;
}

export const rateLossOf = (now: Tally, baseline: Tally): number => 1 - rateOf(now) / rateOf(baseline);

/**
 * PSI misses much of a moderate loss, which the rate of a disk-bound pod shows. But a pod also slows down of its own
 * accord, so its rate is believed only as far as YARN's present part of its full load could explain it.
 */
export function lossUnderCap(now: Tally, baseline: Tally, yarnPart: number, isDiskBound = false): number {
  const rateLoss = isDiskBound || waitingOf(baseline) >= DISK_BOUND ? rateLossOf(now, baseline) : 0;
  return Math.max(lossOf(now, baseline), Math.min(rateLoss, 2 * yarnPart));
}

/** The most that a cap may leave. A fifth of a training pod's tolerance is kept for noise. */
export function allowedLoss({ trainingTolerance }: Tally): number {
  return trainingTolerance === undefined ? LOSS.tolerated : (4 / 5) * trainingTolerance;
}

/**
 * Over 1, the loss is too much. A training pod gives up more than any other only to leave YARN a small part of the disk.
 * One that sets its own rate can be held to less, since the disk's drift does not show in that rate.
 */
export function excessOf(loss: number, baseline: Tally, yarnShare: number): number {
  const isPaced = baseline.trainingTolerance !== undefined && waitingOf(baseline) < DISK_BOUND;
  const tolerated = LOSS.tolerated / (isPaced ? 2 : 1);
  return Math.max(loss / allowedLoss(baseline), Math.min(loss / tolerated, yarnShare / SMALL_SHARE));
}

/** A trainer that has stopped reading still writes its log. */
export const isActive = (now: Tally, baseline: Tally): boolean =>
  rateOf(now) >= rateOf(baseline) / 10 || waitingOf(now) >= LOSS.harmful;

export function verdictOn(pod: string, now: Tally, baseline: Tally | undefined): DiskVerdict {
  return { pod, slowdown: baseline ? slowdownOf(now, baseline) : null, waiting: waitingOf(now) };
}

/** Against the cgroups' counts too, since the disk counts merged requests once. */
export function yarnShareOf({ all, yarn, pods }: DiskSample): number {
  return workOf(yarn) / Math.max(1, workOf(all), workOf(pods.reduce(addTraffic, yarn)));
}

/** Whether the pods did most of the disk's work, rather than a DataNode or something else that is not counted. */
export function isMostlyPods({ all, pods, beyondCap = {} }: DiskSample): boolean {
  const hadoopBytes = Object.values(beyondCap).reduce((sum, bytes) => sum + bytes, 0);
  const own = pods.reduce(addTraffic, NO_TRAFFIC);
  const withJournal = { ...own, ios: Math.min(all.ios, REQUESTS_A_SYNC * own.ios) };
  return (
    Math.max(workOf(own), workOf(withJournal)) >= workOf(all) / 2 && hadoopBytes <= (BLAMED_SHARE / 2) * workOf(all)
  );
}

/** The least cap that would let this traffic through. */
export function loadOf({ bytes, ios }: Traffic, spanMs: number): number {
  return (Math.max(bytes, ios * REQUEST_BYTES) * 1e3) / spanMs;
}
