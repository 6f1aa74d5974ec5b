import { type ControlLimits, toleranceOf } from '../../../model/ceilings.js';
import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';
import { MIB } from '../../../model/units.js';
import type { MemoryEvent, MemorySample, MemoryVerdict } from '../model.js';
import { growthRoomOf } from './limit.js';
import { isRefaulting, isTight, type Streak, updateStreaks } from './thrashing.js';
import { type Estimate, estimateMissing } from './working-set.js';

// A pod that reads a file once refaults too, so thrashing has to last before YARN pays for it.
const CONFIRM = { ms: 900, samples: 4 };
// Where scans fail, the pod is judged without them.
const SURVEY_WAIT_MS = 2500;
// A scan is costly, so a pod that a grant did not cure is scanned seldom.
const EXCUSED_SURVEY_MS = 5000;
// As long as the gap that a trainer leaves between its reads.
const CALM_MS = 1500;
// Room for the pod's other files, and for the kernel's own records of the cache.
const MARGIN = { fraction: 0.03, bytes: 32 * MIB };
// With this much cache in YARN, taking it is tried before any container goes.
const WORTH_TRYING_BYTES = 64 * MIB;
// A pod that a grant did not cure is thrashing again well within this.
const JUDGED_MS = 15_000;
// Long enough for a pod's next epoch to find its grant still there.
const REMEMBER_MS = 600_000;
// The node's own wait between evictions that may not help, since a pod comes back under a new name.
const BUDGET = { firstMs: REMEMBER_MS, mostMs: 16 * REMEMBER_MS, forgetMs: 6 * REMEMBER_MS };

/** The node is to have this much available, so that one pod's data fits in the cache. */
export interface Grant {
  verdict: MemoryVerdict;
  wantBytes: number;
  /** YARN's cache cannot cover it. */
  evicts: boolean;
  isProven: boolean;
  refaultedAtMs: number;
}

export interface CacheGrants {
  streaks: ReadonlyMap<string, Streak>;
  /** One at a time, so that it is clear whether it helped. */
  open: Grant | null;
  granted: ReadonlyMap<string, Grant & { atMs: number }>;
  /** The pods that cannot be helped. Unless that is final, learning the size of their data reopens the case. */
  excused: ReadonlyMap<string, { thrashedAtMs: number; isFinal: boolean; waitsForBudget?: boolean }>;
  /** While it runs, only a proven size is worth an eviction, or nothing if even one of those failed. */
  budget: (Backoff & { barsProven: boolean }) | null;
}

export const NO_GRANTS: CacheGrants = {
  streaks: new Map(),
  open: null,
  granted: new Map(),
  excused: new Map(),
  budget: null,
};

const wasSized = (grant: Grant | undefined): boolean => grant !== undefined && grant.verdict.missingBytes !== null;

function isConfirmed({ sinceMs, lastMs, samples, scans }: Streak, atMs: number): boolean {
  const isScanned = scans !== null && scans.latest !== scans.first;
  return lastMs === atMs && samples >= CONFIRM.samples && atMs - sinceMs >= (isScanned ? CONFIRM.ms : SURVEY_WAIT_MS);
}

function estimateFor(
  { scans, latest }: Streak,
  { excused, granted, budget }: CacheGrants,
  sample: MemorySample,
): Estimate {
  const { atMs, node, yarn, yarnUnreclaimableBytes } = sample;
  const mostBytes = Math.min(latest.ownRoomBytes, node.freeBytes + yarnUnreclaimableBytes + (yarn?.cacheBytes ?? 0));
  if (!scans) return { kind: 'unknown' };
  const estimate = estimateMissing(scans, latest.cacheBytes, mostBytes);
  // A pod that could not be helped may have read the same files. A few scans of a fast reader can then agree by chance.
  const mayInherit = [...excused].some(([pod, { waitsForBudget }]) => pod !== latest.pod && !waitsForBudget);
  const isInDoubt = mayInherit || (budget !== null && atMs < budget.untilMs && !granted.has(latest.pod));
  if (estimate.kind !== 'known' || !isInDoubt) return estimate;
  return estimate.isProven && atMs - scans.sinceMs >= JUDGED_MS ? estimate : { kind: 'unknown' };
}

/** A pod that has been given containers, and has no excuse, is seen to gain by them. */
function isOverBudget({ evicts, isProven, verdict }: Grant, { budget, granted }: CacheGrants, atMs: number): boolean {
  if (!evicts || !budget || atMs >= budget.untilMs || granted.get(verdict.pod)?.evicts) return false;
  return budget.barsProven || !isProven;
}

function spend({ budget }: CacheGrants, atMs: number, barsProven: boolean): CacheGrants['budget'] {
  const isBarred = budget !== null && atMs < budget.untilMs && budget.barsProven;
  return { ...nextBackoff(budget, atMs, BUDGET), barsProven: barsProven || isBarred };
}

/** Why the pod is not to be given more, if it is not. */
function excuseFor(
  streak: Streak,
  estimate: Estimate,
  cacheGrants: CacheGrants,
  { atMs, node }: MemorySample,
): string | null {
  if (estimate.kind === 'endless') return 'its data would not fit even without YARN';
  const last = cacheGrants.granted.get(streak.latest.pod);
  if (!last?.evicts) return null;
  if (estimate.kind === 'known' && estimate.missingBytes < (last.verdict.missingBytes ?? Number.POSITIVE_INFINITY) / 2)
    return null;
  // A mere trial must also have been seen to work, or a stream would cost a container whenever YARN grew.
  const wasTakenBack =
    (wasSized(last) || atMs - last.atMs > JUDGED_MS) && node.availableBytes < last.wantBytes - MARGIN.bytes / 2;
  const helped = streak.meanRefaultBytesPerSecond < last.verdict.refaultBytesPerSecond / 2;
  return helped || wasTakenBack ? null : 'evicting did not help it';
}

function grantFor(streak: Streak, estimate: Estimate, { granted }: CacheGrants, sample: MemorySample): Grant {
  const { atMs, node, yarn, capabilities } = sample;
  const { pod, cacheBytes } = streak.latest;
  const canShrinkCache = capabilities.canReclaim || capabilities.limit !== 'none';
  // A cache that was not enough a moment ago is one that refills the room under the limit.
  const isRepeat = atMs - (granted.get(pod)?.atMs ?? Number.NEGATIVE_INFINITY) < JUDGED_MS;
  const keptBytes = isRepeat ? 2 * growthRoomOf(sample) : 0;
  const yarnCacheBytes = canShrinkCache ? Math.max(0, (yarn?.cacheBytes ?? 0) - keptBytes) : 0;
  const missingBytes = estimate.kind === 'known' ? estimate.missingBytes : null;
  // With no estimate, the least that can be tried: YARN's cache, or else one container.
  const trialBytes = yarnCacheBytes >= WORTH_TRYING_BYTES ? 0 : MARGIN.bytes;
  const beyondCacheBytes =
    missingBytes === null
      ? trialBytes
      : missingBytes + MARGIN.fraction * (cacheBytes + missingBytes) + MARGIN.bytes - yarnCacheBytes - node.freeBytes;
  return {
    verdict: { pod, refaultBytesPerSecond: Math.round(streak.meanRefaultBytesPerSecond), missingBytes },
    wantBytes: node.availableBytes + beyondCacheBytes,
    evicts: beyondCacheBytes > 0,
    isProven: estimate.kind === 'known' && estimate.isProven,
    refaultedAtMs: atMs,
  };
}

/** Decides which thrashing pod gets more cache at YARN's cost, and how much. */
export function updateGrants(
  before: CacheGrants,
  sample: MemorySample,
  vitalBytes: number,
  controlLimits?: ControlLimits,
): { cacheGrants: CacheGrants; events: MemoryEvent[] } {
  const { atMs, node, pods } = sample;
  const streaks = updateStreaks(before.streaks, isTight(node, vitalBytes) ? pods : [], atMs);
  const granted = new Map([...before.granted].filter(([, grant]) => atMs - grant.atMs < REMEMBER_MS));
  const excused = new Map([...before.excused].filter(([, { thrashedAtMs }]) => atMs - thrashedAtMs < REMEMBER_MS));
  for (const [pod, excuse] of excused) if (streaks.has(pod)) excused.set(pod, { ...excuse, thrashedAtMs: atMs });
  const cacheGrants = { ...before, streaks, granted, excused };
  const events: MemoryEvent[] = [];

  if (cacheGrants.open) {
    const { verdict, wantBytes, evicts } = cacheGrants.open;
    const stillRefaults = pods.some((pod) => pod.pod === verdict.pod && isRefaulting(pod));
    const refaultedAtMs = stillRefaults ? atMs : cacheGrants.open.refaultedAtMs;
    const isMet = !evicts || node.availableBytes >= wantBytes;
    if (isMet) {
      granted.set(verdict.pod, { ...cacheGrants.open, atMs });
      // What pods have suffered so far says nothing about the node as it is now.
      for (const [pod, streak] of streaks) streaks.set(pod, { ...streak, sinceMs: atMs, samples: 0 });
    }
    cacheGrants.open = isMet || atMs - refaultedAtMs >= CALM_MS ? null : { ...cacheGrants.open, refaultedAtMs };
    return { cacheGrants, events };
  }

  const worstFirst = [...streaks].sort(([, a], [, b]) => b.meanRefaultBytesPerSecond - a.meanRefaultBytesPerSecond);
  for (const [pod, streak] of worstFirst.filter(([, one]) => isConfirmed(one, atMs))) {
    if (atMs - streak.sinceMs < (toleranceOf(controlLimits, pod)?.forMs ?? 0)) continue;
    const estimate = estimateFor(streak, cacheGrants, sample);
    const excuse = excused.get(pod);
    if (excuse && !excuse.waitsForBudget && (excuse.isFinal || estimate.kind !== 'known')) continue;
    const sayExcused = (why: string, forMs: number): void => {
      if (!excuse?.waitsForBudget) events.push({ type: 'pod_excused', resource: 'memory', pod, forMs, why });
    };
    const why = excuseFor(streak, estimate, cacheGrants, sample);
    if (why !== null) {
      if (estimate.kind === 'pending') continue;
      const last = granted.get(pod);
      if (last?.evicts) cacheGrants.budget = spend(cacheGrants, atMs, last.isProven);
      excused.set(pod, { thrashedAtMs: atMs, isFinal: wasSized(last) });
      granted.delete(pod);
      sayExcused(why, REMEMBER_MS);
    } else if (sample.yarnUnreclaimableBytes + (sample.yarn?.cacheBytes ?? 0) >= MARGIN.bytes) {
      const wanted = grantFor(streak, estimate, cacheGrants, sample);
      const grant = isOverBudget(wanted, cacheGrants, atMs)
        ? grantFor(streak, { kind: 'unknown' }, cacheGrants, sample)
        : wanted;
      if (isOverBudget(grant, cacheGrants, atMs)) {
        excused.set(pod, { thrashedAtMs: atMs, isFinal: false, waitsForBudget: true });
        sayExcused(
          'a recent eviction for another pod’s cache may not have helped, so the node is in cooldown',
          (cacheGrants.budget?.untilMs ?? atMs) - atMs,
        );
        continue;
      }
      if (grant.evicts && !grant.isProven) cacheGrants.budget = spend(cacheGrants, atMs, false);
      excused.delete(pod);
      cacheGrants.open = grant;
      break;
    }
  }
  return { cacheGrants, events };
}

/** What must stay available. A grant holds as far as the cache is in use, so it ends when its pod does. */
export function grantedBytes({ open, granted }: CacheGrants, { atMs, node, yarn }: MemorySample): number {
  const othersCacheBytes = node.availableBytes - node.freeBytes - (yarn?.cacheBytes ?? 0);
  const held = [...granted.values()].map(({ wantBytes, atMs: grantedAtMs }) =>
    atMs - grantedAtMs < JUDGED_MS ? wantBytes : Math.min(wantBytes, othersCacheBytes + MARGIN.bytes),
  );
  return Math.max(0, open?.wantBytes ?? 0, ...held);
}

/** An excused pod may thrash for days, and is looked at only now and then. */
export function podsToScan({ streaks, excused, open }: CacheGrants, atMs: number): string[] {
  const isWorthIt = ([pod, { scans, sinceMs }]: [string, Streak]): boolean =>
    !excused.has(pod) || atMs - sinceMs < JUDGED_MS || scans === null || atMs - scans.atMs >= EXCUSED_SURVEY_MS;
  return open ? [] : [...streaks].filter(isWorthIt).map(([pod]) => pod);
}
