// The idle class is served only when no other has a request, so anyone who keeps a disk busy can starve YARN. And where
// mq-deadline passes it over, it looks again only milliseconds later, which leaves a fast disk idle.

import { addTraffic, NO_TRAFFIC } from '../../../model/cgroup-values.js';
import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';
import { smooth } from '../../../model/timing/smoothing.js';
import { REQUEST_BYTES, workOf } from '../model.js';
import { BLAMED_SHARE, type Classed, loadOf } from './harm.js';

const MEAN_MS = { quick: 500, slow: 3000 };
// One reader with no pause keeps this many requests at a disk. With fewer, there are gaps that YARN did not want.
const FULL_QUEUE = 0.8;
// Of the disk's work. Less than this is logs.
const BUSY_SHARE = 0.05;
// Longer than a short checkpoint, and far from any of Hadoop's timeouts.
const RAISE_AFTER_MS = 2500;
// A starved thread makes no new request, so one that made any this lately may be waiting.
const WAITING_MS = 60_000;
const CROWDED_FOR_MS = 10_000;
// A cap has found its height by then. It stays if YARN gets this much more under it than under the priority.
const TRIAL = { forMs: 8000, gain: 1.1 };
const RETRY = { firstMs: 20_000, mostMs: 300_000, forgetMs: 300_000 };

/** `load` and `slowLoad` are YARN's, and the four after them are work a second. */
interface Means extends Record<'queue' | 'load' | 'slowLoad' | 'yarn' | 'online' | 'pods' | 'all', number> {
  /** A second, of neither YARN nor a pod. */
  otherBytes: number;
  /** The most work a second that splitting their requests can have added to the disk's count. */
  splits: number;
}

export interface Starvation {
  means: Means | undefined;
  yarnAtMs: number;
  /** Since when the priority may have cost YARN more than a cap would. */
  sinceMs: number | null;
  /** When something that is neither YARN nor a pod last kept the disk busy. */
  crowdedAtMs: number;
  /** Set while YARN is to have its own priority back. `load` is what it got before. */
  raised: { atMs: number; load: number; hasGained: boolean } | null;
  /** A cap gave YARN no more than this load. */
  retry: (Backoff & { load: number }) | null;
}

export const NO_STARVATION: Starvation = {
  means: undefined,
  yarnAtMs: Number.NEGATIVE_INFINITY,
  sinceMs: null,
  crowdedAtMs: Number.NEGATIVE_INFINITY,
  raised: null,
  retry: null,
};

function updateMeans(before: Means | undefined, sample: Classed): Means {
  const { spanMs, yarn, pods, all, queueLength = 0, maxRequestBytes = Number.POSITIVE_INFINITY } = sample;
  const knownBytes = pods.reduce(addTraffic, yarn).bytes;
  const mean = (key: keyof Means, value: number): number => smooth(before?.[key], value, spanMs, MEAN_MS.quick);
  const rateOf = (some: Classed['pods']): number => (workOf(some.reduce(addTraffic, NO_TRAFFIC)) * 1e3) / spanMs;
  return {
    queue: mean('queue', queueLength),
    load: mean('load', loadOf(yarn, spanMs)),
    slowLoad: smooth(before?.slowLoad, loadOf(yarn, spanMs), spanMs, MEAN_MS.slow),
    yarn: mean('yarn', (workOf(yarn) * 1e3) / spanMs),
    online: mean('online', rateOf(pods.filter(({ trainingTolerance }) => trainingTolerance === undefined))),
    pods: mean('pods', rateOf(pods)),
    all: mean('all', (workOf(all) * 1e3) / spanMs),
    otherBytes: mean('otherBytes', ((all.bytes - knownBytes) * 1e3) / spanMs),
    splits: mean('splits', ((knownBytes / maxRequestBytes) * REQUEST_BYTES * 1e3) / spanMs),
  };
}

/** Cgroups and processes count a request once, and a drive counts each of its pieces, which are no other user's work. */
function isSharedWithOthers({ all, yarn, pods, otherBytes, splits }: Means): boolean {
  const rest = all - yarn - pods;
  const pieces = Math.max(0, Math.min(splits, rest - otherBytes));
  return rest - pieces >= BLAMED_SHARE * (all - pieces);
}

/** `cap` is the one that stood during the sample. */
export function updateStarvation(before: Starvation, sample: Classed, floor: number, cap: number | null): Starvation {
  if (!sample.hasPriority) return NO_STARVATION;
  const { atMs, lowPriorityBytes = 0 } = sample;
  const yarn = addTraffic(sample.yarn, { bytes: lowPriorityBytes, ios: 0 });
  const means = updateMeans(before.means, { ...sample, yarn });
  const yarnAtMs = workOf(yarn) > 0 ? atMs : before.yarnAtMs;
  const isFull = means.queue >= FULL_QUEUE && atMs - yarnAtMs < WAITING_MS;
  // YARN yields to pods, and not to HDFS or the host.
  const isCrowded = isFull && isSharedWithOthers(means);
  const next = { ...before, means, yarnAtMs, crowdedAtMs: isCrowded ? atMs : before.crowdedAtMs };
  const staysFull = means.queue >= FULL_QUEUE / 2 && atMs - yarnAtMs < WAITING_MS;
  if (before.raised) return judgeRaise(next, before.raised, atMs, staysFull && before.raised.load < floor);

  const { retry } = before;
  const wasTried = retry && atMs < retry.untilMs && means.load < 2 * retry.load && means.load > retry.load / 2;
  // An online pod's latency is better under the priority, so for one YARN gets only its floor.
  const isBesideTraining = means.online < BUSY_SHARE * means.all && means.pods >= BUSY_SHARE * means.all;
  const isCrowdedOut = isCrowded && means.yarn < BLAMED_SHARE * means.all;
  // What a cap holds back is not starved. Half, since YARN never quite reaches one.
  const isHeldBack = isFull && (cap === null || means.load < cap / 2);
  const isShort = isHeldBack && (means.load < floor || isCrowdedOut || (isBesideTraining && !wasTried));
  const sinceMs = isShort ? (before.sinceMs ?? atMs) : null;
  if (sinceMs === null || atMs - sinceMs < RAISE_AFTER_MS) return { ...next, sinceMs };
  const raised = { atMs, load: means.load, hasGained: false };
  return { ...next, means: { ...means, slowLoad: means.load }, sinceMs: null, raised };
}

function judgeRaise(
  state: Starvation,
  raised: NonNullable<Starvation['raised']>,
  atMs: number,
  wouldStarve: boolean,
): Starvation {
  if (wouldStarve || isCrowded(state, atMs) || atMs - raised.atMs < TRIAL.forMs) return state;
  if ((state.means?.slowLoad ?? 0) >= TRIAL.gain * raised.load)
    return { ...state, raised: { ...raised, hasGained: true } };
  const retry = raised.hasGained ? null : { ...nextBackoff(state.retry, atMs, RETRY), load: raised.load };
  return { ...state, raised: null, retry };
}

export const isCrowded = ({ crowdedAtMs }: Starvation, atMs: number): boolean => atMs - crowdedAtMs < CROWDED_FOR_MS;

export const arePodsBusy = ({ means }: Starvation): boolean =>
  means !== undefined && means.pods >= BUSY_SHARE * means.all;
