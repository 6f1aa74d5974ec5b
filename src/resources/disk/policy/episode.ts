// When a cap begins and ends.

import { toleranceOf } from '../../../model/ceilings.js';
import { doubledMs } from '../../../model/timing/backoff.js';
import type { DiskRelease, DiskSettings, DiskVerdict } from '../model.js';
import { type Baselines, learn, recall, suspectsIn } from './baselines.js';
import {
  allowedLoss,
  BLAMED_SHARE,
  type Classed,
  costOf,
  DISK_BOUND,
  extend,
  isMostlyPods,
  isTooShort,
  LOSS,
  loadOf,
  lossOf,
  NO_WINDOW,
  rateOf,
  SHORT_WINDOW_MS,
  type Window,
  waitingOf,
  yarnShareOf,
} from './harm.js';
import { stepSearch } from './judge.js';
import { type Search, startAt, startSearch } from './search.js';

// A cap that did not help is tried again ever less often.
const EXCUSE = { firstMs: 5000, mostMs: 120_000 };
const SHORT_BURST_MS = 5000;

/** With no `affectedPods`, nobody was harmed: the cap stands in for a priority that starved YARN. */
export interface Episode {
  sinceMs: number;
  affectedPods: DiskVerdict[];
  search: Search;
}

export interface CapState {
  /** YARN does enough on this disk to be blamed. */
  isContested: boolean;
  window: Window;
  known: Baselines;
  /** Since when each pod has been losing more than it tolerates. */
  harmedSinceMs: ReadonlyMap<string, number>;
  episode: Episode | null;
}

export interface Outcome {
  state: CapState;
  release?: DiskRelease;
  excused?: { pod: string; forMs: number }[];
}

/** A pod that is harmed again gets its last cap at once, since a trial would take much of a short burst. */
function resume(known: Baselines, sample: Classed): Episode | undefined {
  const { atMs } = sample;
  const window = extend(NO_WINDOW, sample);
  for (const [pod, now] of window.pods) {
    const { baseline, lastCap } = recall(known, pod, atMs) ?? {};
    if (!baseline || !lastCap || now.ios === 0 || lossOf(now, baseline) < (now.trainingTolerance ?? LOSS.harmful))
      continue;
    const search = startAt({ reason: 'resumed', ...lastCap }, new Map([[pod, baseline]]), window, atMs);
    return { sinceMs: atMs, affectedPods: [...search.protectedPods.values()].map(({ verdict }) => verdict), search };
  }
  return undefined;
}

/** With no cap in force: learns baselines while YARN is out of the way, and looks for harm while it is not. */
export function watch(before: CapState, sample: Classed, settings: DiskSettings): Outcome {
  const { atMs } = sample;
  const floor = settings.floorBytesPerSecond;
  const isContested = yarnShareOf(sample) >= BLAMED_SHARE && loadOf(sample.yarn, sample.spanMs) > floor;
  // The sample in which YARN came or went shows neither side, and a disk that others keep busy gives no baseline.
  if (isContested !== before.isContested || !(isContested || isMostlyPods(sample))) {
    const over = isContested ? {} : { episode: null, harmedSinceMs: new Map() };
    return { state: { ...before, isContested, window: NO_WINDOW, ...over } };
  }
  const resumed = isContested && !before.episode ? resume(before.known, sample) : undefined;
  if (resumed) return { state: { ...before, window: NO_WINDOW, episode: resumed } };
  const window = extend(before.window, sample);
  if (isTooShort(window)) return { state: { ...before, window } };

  const known = isContested ? before.known : learn(before.known, window, atMs);
  const harmed = isContested ? suspectsIn(window, known, atMs, settings) : [];
  const harmedSinceMs = new Map(harmed.map(({ pod }) => [pod, before.harmedSinceMs.get(pod) ?? atMs]));
  const affectedPods = harmed.filter(
    ({ pod }) => atMs - (harmedSinceMs.get(pod) ?? atMs) >= (toleranceOf(settings.controlLimits, pod)?.forMs ?? 0),
  );
  const sinceMs = before.episode?.sinceMs ?? atMs;
  const episode = affectedPods.length > 0 ? { sinceMs, affectedPods, search: startSearch(window, atMs) } : null;
  return { state: { isContested, window: NO_WINDOW, known, harmedSinceMs, episode } };
}

/** For the pods that starve YARN. It is nearly out of their way, so how they do now is their baseline. */
export function capInPlaceOfPriority(known: Baselines, sample: Classed): Episode | null {
  const { atMs, spanMs, all, yarn } = sample;
  const window = extend(NO_WINDOW, sample);
  const most = Math.max(0, ...[...window.pods.values()].map(rateOf));
  const busy = [...window.pods].filter(
    ([, now]) => now.ios > 0 && (waitingOf(now) >= DISK_BOUND || rateOf(now) >= most / 4),
  );
  if (busy.length === 0) return null;
  const baselines = new Map(busy.map(([pod, now]) => [pod, recall(known, pod, atMs)?.baseline ?? now]));
  const fullLoad = loadOf(all, spanMs);
  const share = Math.min(...busy.map(([, now]) => allowedLoss(now)));
  const bytesPerSecond = Math.max(share * fullLoad, loadOf(yarn, spanMs));
  const search = startAt({ reason: 'starved', bytesPerSecond, fullLoad }, baselines, window, atMs);
  return { sinceMs: atMs, affectedPods: [], search };
}

/** Under a cap. If it `isNeeded`, it stays although YARN does not reach it. */
export function search(
  before: CapState,
  episode: Episode,
  sample: Classed,
  settings: DiskSettings,
  isNeeded: boolean,
): Outcome {
  const { atMs } = sample;
  const outcome = stepSearch(episode.search, sample, settings.floorBytesPerSecond, isNeeded);
  const state = { ...before, window: NO_WINDOW };
  if (!('end' in outcome)) return { state: { ...state, episode: { ...episode, search: outcome } } };
  const ended = { ...state, isContested: false, harmedSinceMs: new Map(), episode: null };
  if (outcome.end !== 'no_help') {
    const { protectedPods, bytesPerSecond: cap, fullLoad } = episode.search;
    const isBurst = outcome.end === 'pods_idle' && episode.affectedPods.length > 0 && cap < fullLoad;
    // A short burst loses its first sample to YARN, and what YARN moves during it hardly counts.
    const bytesPerSecond = atMs - episode.sinceMs < SHORT_BURST_MS ? Math.min(cap, LOSS.tolerated * fullLoad) : cap;
    const known = new Map(before.known);
    for (const [pod, { baseline, activeAtMs }] of protectedPods) {
      // A pod that may be harmed for a while gets that while each time.
      const isPatient = Boolean(toleranceOf(settings.controlLimits, pod)?.forMs);
      // One that looked idle as soon as the cap stood has changed its pace, and only a trial can give its new baseline.
      const mayResume = isBurst && !isPatient && activeAtMs - episode.sinceMs >= SHORT_WINDOW_MS;
      known.set(pod, {
        baseline,
        learnedAtMs: atMs,
        excuse: null,
        lastCap: mayResume ? { bytesPerSecond, fullLoad } : undefined,
      });
    }
    return { state: { ...ended, known }, release: outcome.end };
  }

  const known = learn(before.known, outcome.quiet, atMs);
  const excused = episode.affectedPods.flatMap(({ pod }) => {
    const accused = outcome.accused.pods.get(pod);
    const quiet = outcome.quiet.pods.get(pod);
    const hasStopped = !quiet || (quiet.ios === 0 && quiet.waitUs === 0);
    if (!accused || hasStopped) return [];
    const forMs = doubledMs(known.get(pod)?.excuse?.forMs, EXCUSE);
    const excuse = { untilMs: atMs + forMs, forMs, cost: costOf(accused) };
    known.set(pod, { baseline: quiet, learnedAtMs: atMs, excuse });
    return [{ pod, forMs }];
  });
  return { state: { ...ended, known }, release: excused.length > 0 ? 'no_help' : 'pods_idle', excused };
}
