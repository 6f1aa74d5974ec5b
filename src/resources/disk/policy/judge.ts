// One step of the search: what a window under the cap, or at the floor, does to it.

import { addTraffic } from '../../../model/cgroup-values.js';
import { type DiskSample, workOf } from '../model.js';
import {
  allowedLoss,
  type Classed,
  costOf,
  DISK_BOUND,
  excessOf,
  extend,
  isActive,
  isTooShort,
  LOSS,
  loadOf,
  lossOf,
  lossUnderCap,
  NO_WINDOW,
  rateLossOf,
  rateOf,
  verdictOn,
  type Window,
  waitingOf,
} from './harm.js';
import { CLEAN_WINDOWS_TO_CLIMB, capOf, type ProtectedPod, type Search, type SearchEnd } from './search.js';

const WINDOW_MS = { climbing: 780, settled: 1980 };
// The pods' baseline drifts, so it is measured again this often under a settled cap. Less so if the disk is not what sets it.
const CHECK_EVERY_MS = { diskBound: 10_000, selfPaced: 30_000 };
// A window that is this much faster than the baseline shows a faster disk, and not noise.
const DRIFT = 1.15;
// Requests that were queued before a cap still pass. The search waits for them, but no longer than this.
const MOST_DRAIN_MS = 3000;
// A cap ends soon after the pod or YARN has stopped using the disk. One that has lasted outlasts a pause between two files.
const POD_IDLE_MS = { least: 380, most: 2000, ofAge: 1 / 4 };
const CAP_UNUSED_MS = 4000;
// Of the allowed loss. Between the first two the cap stays, since a window's own noise is as large.
const BAND = { low: 0.8, high: 1.3, gross: 3 };
// After this many, whatever did harm has changed.
const CLEAN_WINDOWS_TO_FORGET = 12;
// On v1 the cap is split, and not every container uses its part, so it may have to be well over the load.
const MOST_OVER_LOAD = 4.5;
const SETTLED_GROWTH = 1.25;
// Loads that are closer than this cannot be told apart.
const NEAR = 0.97;

function yarnShareIn({ yarn, pods }: Window): number {
  return workOf(yarn) / Math.max(1, workOf([...pods.values()].reduce(addTraffic, yarn)));
}

function yarnPartOf({ fullLoad }: Search, { yarn, spanMs }: Window): number {
  return loadOf(yarn, spanMs) / fullLoad;
}

function change(search: Search, atMs: number, changes: Partial<Search>): Search {
  return {
    ...search,
    accused: null,
    window: NO_WINDOW,
    changedAtMs: atMs,
    isSettling: true,
    isSuspect: false,
    ...changes,
  };
}

/** What YARN queued before the cap, or a container that is not capped yet, would spoil a baseline. */
function isDraining({ accused, changedAtMs, fullLoad }: Search, { atMs, spanMs, all, pods }: DiskSample): boolean {
  const rest = pods.reduce((left, pod) => ({ bytes: left.bytes - pod.bytes, ios: left.ios - pod.ios }), {
    bytes: all.bytes,
    ios: all.ios,
  });
  return accused !== null && atMs - changedAtMs < MOST_DRAIN_MS && loadOf(rest, spanMs) > fullLoad / 2;
}

function activePods({ protectedPods, sinceMs }: Search, sample: Classed): Search['protectedPods'] {
  const { pods } = extend(NO_WINDOW, sample);
  const idleMs = Math.min(POD_IDLE_MS.most, Math.max(POD_IDLE_MS.least, POD_IDLE_MS.ofAge * (sample.atMs - sinceMs)));
  const active = new Map<string, ProtectedPod>();
  for (const [pod, protectedPod] of protectedPods) {
    const now = pods.get(pod);
    if (now && isActive(now, protectedPod.baseline)) active.set(pod, { ...protectedPod, activeAtMs: sample.atMs });
    else if (sample.atMs - protectedPod.activeAtMs < idleMs) active.set(pod, protectedPod);
  }
  return active;
}

/** After a `clean` window. It goes no more than half of the way to a load that did harm, which recedes each time. */
function raise(search: Search, clean: Window, growth: number, atMs: number): Search {
  const { bytesPerSecond: cap, bounds } = search;
  const harmful = Math.max(cap, bounds.harmful) / NEAR;
  const load = loadOf(clean.yarn, clean.spanMs);
  const bytesPerSecond = Math.min(cap * growth, (cap + harmful) / 2, Math.max(cap, MOST_OVER_LOAD * load));
  const isPast = search.cleanWindows >= CLEAN_WINDOWS_TO_FORGET;
  const next = { clean: load, harmful: isPast ? Number.POSITIVE_INFINITY : harmful };
  return change(search, atMs, { reason: 'room', bytesPerSecond, bounds: next });
}

function judgeAtFloor(search: Search, accused: Window, atMs: number, floor: number): Search | SearchEnd {
  const protectedPods = new Map(search.protectedPods);
  const isTrial = search.reason === 'trial';
  // On a disk that serves one request at a time, a pod loses about the part of its full load that YARN is left.
  let firstShare = 1;
  let excess = 0;
  for (const [pod, baseline] of search.window.pods) {
    const before = accused.pods.get(pod);
    if (!before || baseline.ios === 0) continue;
    const protectedPod = protectedPods.get(pod);
    if (protectedPod && !isActive(baseline, protectedPod.baseline)) continue;
    if (!protectedPod && lossOf(before, baseline) < LOSS.harmful) continue;
    const hasGained = protectedPod?.hasGained || rateLossOf(before, baseline) >= LOSS.harmful;
    const loss = lossUnderCap(before, baseline, yarnPartOf(search, accused), hasGained);
    const verdict = verdictOn(pod, before, baseline);
    protectedPods.set(pod, { activeAtMs: atMs, verdict, ...protectedPod, baseline, hasGained });
    firstShare = Math.min(firstShare, (BAND.low * allowedLoss(baseline)) / loss);
    excess = Math.max(excess, excessOf(loss, baseline, yarnShareIn(accused)));
  }
  if (protectedPods.size === 0) return { end: 'no_help', accused, quiet: search.window };
  const checked = { ...search, protectedPods, checkedAtMs: atMs };
  if (!isTrial && excess < BAND.low) return raise(checked, accused, SETTLED_GROWTH, atMs);
  if (!isTrial && excess <= 1) return change(checked, atMs, { reason: 'resumed' });

  // A cut of a cap that YARN does not reach would change nothing.
  const reached = Math.min(search.bytesPerSecond, loadOf(accused.yarn, accused.spanMs));
  // One check is a rough measure, so a small excess is only half believed.
  const share = isTrial ? firstShare : Math.max(0.25, excess < BAND.gross ? excess ** -0.5 : 1 / excess);
  const bytesPerSecond = Math.max(
    floor,
    reached * share,
    search.bounds.clean < NEAR * reached ? search.bounds.clean : 0,
  );
  const bounds = { clean: 0, harmful: reached };
  return change(checked, atMs, {
    reason: 'harm',
    bytesPerSecond,
    bounds,
    cleanWindows: isTrial ? search.cleanWindows : 0,
  });
}

function judgeUnderCap(search: Search, atMs: number): Search {
  const { window, bytesPerSecond, cleanWindows } = search;
  const seen = [...search.protectedPods].flatMap(([pod, protectedPod]) => {
    const now = window.pods.get(pod);
    return now
      ? [
          {
            pod,
            protectedPod,
            now,
            loss: lossUnderCap(now, protectedPod.baseline, yarnPartOf(search, window), protectedPod.hasGained),
          },
        ]
      : [];
  });
  const isClimbing = cleanWindows >= CLEAN_WINDOWS_TO_CLIMB;
  const excess = Math.max(
    0,
    ...seen.map(({ protectedPod, loss }) => excessOf(loss, protectedPod.baseline, yarnShareIn(window))),
  );
  const isOver = window.spanMs >= WINDOW_MS[isClimbing || excess > BAND.gross ? 'climbing' : 'settled'];
  if (!isOver && seen.every(({ loss }) => loss < 2 * LOSS.harmful)) return search;
  // A cap has proved nothing unless both sides were at work under it.
  const wasTried = seen.some(({ now }) => now.ios > 0) && loadOf(window.yarn, window.spanMs) >= bytesPerSecond / 4;
  if (!wasTried) return { ...search, window: NO_WINDOW };
  const isDiskBound = seen.some(({ protectedPod }) => waitingOf(protectedPod.baseline) >= DISK_BOUND);
  const isAccused = excess > BAND.gross || (excess > BAND.low && search.isSuspect);
  if (isAccused || atMs - search.checkedAtMs >= CHECK_EVERY_MS[isDiskBound ? 'diskBound' : 'selfPaced']) {
    return change(search, atMs, { reason: 'check', accused: window });
  }

  // A baseline from one of the disk's slow moments would hide real harm.
  const protectedPods = new Map(search.protectedPods);
  for (const { pod, protectedPod, now } of seen) {
    const isBetter = rateOf(now) > DRIFT * rateOf(protectedPod.baseline) && costOf(now) < costOf(protectedPod.baseline);
    if (isBetter) protectedPods.set(pod, { ...protectedPod, baseline: now });
  }
  if (excess > BAND.low) return { ...search, protectedPods, window: NO_WINDOW, isSuspect: excess > BAND.high };
  // The next step would probably do harm again, so it is not taken at once.
  const isAtEdge = bytesPerSecond >= NEAR ** 2 * search.bounds.harmful && cleanWindows < CLEAN_WINDOWS_TO_CLIMB;
  if (isAtEdge)
    return { ...search, protectedPods, window: NO_WINDOW, isSuspect: false, cleanWindows: cleanWindows + 1 };
  const growth = Math.min(isClimbing ? 2 : SETTLED_GROWTH, 1 / excess);
  return raise({ ...search, cleanWindows: cleanWindows + 1, protectedPods }, window, growth, atMs);
}

/** If `isNeeded`, the cap stays although YARN does not reach it. */
export function stepSearch(before: Search, sample: Classed, floor: number, isNeeded: boolean): Search | SearchEnd {
  const { atMs } = sample;
  const protectedPods = activePods(before, sample);
  if (before.reason !== 'trial' && protectedPods.size === 0) return { end: 'pods_idle' };
  // A quarter, because on v1 the cap is split, and not every container uses its part.
  const isUsed = loadOf(sample.yarn, sample.spanMs) >= capOf(before, floor) / 4;
  const usedAtMs = isUsed || isNeeded || before.reason === 'trial' ? atMs : before.usedAtMs;
  if (atMs - usedAtMs >= CAP_UNUSED_MS) return { end: 'cap_unused' };

  if (before.isSettling || isDraining(before, sample)) return { ...before, protectedPods, usedAtMs, isSettling: false };
  const search = { ...before, protectedPods, usedAtMs, window: extend(before.window, sample) };
  if (isTooShort(search.window, (pod) => protectedPods.has(pod))) return search;
  return search.accused ? judgeAtFloor(search, search.accused, atMs, floor) : judgeUnderCap(search, atMs);
}
