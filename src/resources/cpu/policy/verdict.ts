import { toleranceOf } from '../../../model/ceilings.js';
import { type Backoff, doubledMs } from '../../../model/timing/backoff.js';
import { MEAN_MS, smooth } from '../../../model/timing/smoothing.js';
import type { CpuPolicySettings, CpuVerdict, PodSample } from '../model.js';
import { blame, isSlight, type Losses, lossWithoutYarn, type Neighbours, NO_LOSSES, shareOfWanted } from './blame.js';
import { claimOf, type Demand, NO_DEMAND, updateDemand, withoutClaim } from './demand.js';

// In the idle class YARN still gets the odd time slice, and no quota would improve on that.
const LEAST_LOSS_US = { prevented: 12_000, unprevented: 2000 };
// Five times the span of the means, by when they show whether the limit has helped.
const TRIAL_MS = 2000;
// A limit that did not help is tried again ever less often, but at least each minute.
const EXCUSE = { firstMs: 5000, mostMs: 60_000 };
// Twice the span of the means: a limit that YARN does not reach for this long protects nobody.
const SLACK_LIMIT_MS = 800;
// Harm with gaps no longer than this counts as lasting.
const STREAK_GAP_MS = 1000;

export const leastLossUsOf = ({ prevent }: CpuPolicySettings): number =>
  LEAST_LOSS_US[prevent ? 'prevented' : 'unprevented'];

/** What the policy remembers of a pod that has waited. */
export interface WaitingPod {
  seenAtMs: number;
  harm: Losses;
  demand: Demand;
  /** No limit on YARN can give the pod more than this. */
  mostCores: number | undefined;
  meanRunCores: number;
  meanWaitCores: number;
  /** What it has been seen to lose while YARN rested. */
  withoutYarnCores: number;
  /** In its last sample. The excess is how far that was over its tolerance, or under it. */
  lostUs: number;
  excessUs: number;
  wantedUs: number;
  lastLossAtMs: number;
  /** For how long it has been losing more than it tolerates. */
  streak: { sinceMs: number; lastMs: number } | null;
  /** When the loss that it has not yet got over began, as nearly as the sensor can tell. */
  losingSinceMs: number | null;
  /** Set while YARN is limited for this pod's sake. `stall` is its share of waiting when that began. */
  claim: { sinceMs: number; stall: number; harm: number } | null;
  /** Limiting YARN did not help, so until then this much waiting is not held against it. */
  excuse: (Backoff & { waitCores: number }) | null;
}

export interface Surroundings extends Neighbours {
  atMs: number;
  settings: CpuPolicySettings;
  /** How far the pods' use in this sample is above their mean. */
  podsRiseCores: number;
  /** YARN is being given its floor and no more, so what a pod loses is no harm that a limit could mend. */
  isRaised: boolean;
  /** Host services take what the pods leave, and YARN has its own weight against them. */
  isContended: boolean;
  /** The limit is in force, and YARN is well under it. */
  limitIsSlack: boolean;
  /** The limit is in force, and CPU that it freed lies idle. */
  limitWastes: boolean;
}

export function judge(before: WaitingPod | undefined, pod: PodSample, around: Surroundings): WaitingPod {
  const { atMs, settings } = around;
  const spanMs = pod.spanUs / 1e3;
  const withoutYarnCores = lossWithoutYarn(before?.withoutYarnCores ?? 0, pod, around);
  const known = { hasClaim: Boolean(before?.claim), withoutYarnCores };
  const { harm, lostUs } = blame(before?.harm ?? NO_LOSSES, pod, around, known);
  const runCores = pod.runUs / pod.spanUs;
  // A wait is counted when it ends, so a short sample can hold more of it than there was room for.
  const lostCores = Math.min(lostUs / pod.spanUs, Math.max(0, around.nodeCores - runCores));
  // It is taken off the pods' mean, so for a pod that has only just begun it must lag as that does.
  const laggedCores = Math.max(smooth(0, runCores, spanMs, MEAN_MS), runCores - around.podsRiseCores);
  const meanRunCores = before ? smooth(before.meanRunCores, runCores, spanMs, MEAN_MS) : laggedCores;
  const meanWaitCores = smooth(before?.meanWaitCores ?? 0, pod.waitUs / pod.spanUs, spanMs, MEAN_MS);

  let excuse = before?.excuse ?? null;
  const isExcused = excuse !== null && atMs < excuse.untilMs && meanWaitCores < 2 * excuse.waitCores;
  const leastLossUs = leastLossUsOf(settings);
  const lostShare = shareOfWanted(harm.lostUs, harm.runUs);
  const { cpu: tolerance, forMs: toleranceMs } = toleranceOf(settings.controlLimits, pod.pod) ?? {
    cpu: settings.tolerance,
    forMs: 0,
  };
  const isOver = !around.isRaised && lostUs > 0 && harm.lostUs >= leastLossUs && lostShare > tolerance && !isExcused;
  // A claim keeps the streak going, since the limit hides the harm.
  const ongoing = before?.streak && atMs - before.streak.lastMs <= STREAK_GAP_MS ? before.streak : null;
  const streak = isOver || before?.claim ? { sinceMs: ongoing?.sinceMs ?? atMs, lastMs: atMs } : ongoing;
  const harmed = isOver && atMs - (streak?.sinceMs ?? atMs) >= toleranceMs;

  const allowedCores = Math.min(pod.allowedCores ?? around.nodeCores, around.nodeCores);
  const runnable = Math.min(pod.runnable ?? 0, allowedCores);
  // Under host contention YARN's limit includes half of the host's use, so what the host takes from a pod is demand too.
  const unmetCores = Math.min(allowedCores - runCores, Math.max(runnable - runCores, pod.waitUs / pod.spanUs));
  const instantCores = Math.max(runnable, runCores + lostCores);
  let demand = updateDemand(before?.demand ?? { ...NO_DEMAND, meanCores: runCores }, {
    atMs,
    spanMs,
    runCores,
    lostCores: around.isContended ? Math.max(lostCores, unmetCores) : lostCores,
    instantCores,
    harmed,
  });

  const old = before?.claim;
  const stall = shareOfWanted(meanWaitCores, meanRunCores);
  const didNotHelp =
    old && around.limitWastes && atMs - old.sinceMs >= TRIAL_MS && stall > Math.max(tolerance, 0.75 * old.stall);
  if (didNotHelp) {
    const forMs = doubledMs(excuse?.forMs, EXCUSE);
    excuse = { untilMs: atMs + forMs, forMs, waitCores: meanWaitCores };
  }
  const isOwnQuota = pod.selfThrottled && lostUs === 0 && harm.lostUs < LEAST_LOSS_US.unprevented;
  const needsNoLimit = around.limitIsSlack && atMs - (demand.harmedAtMs ?? atMs) >= SLACK_LIMIT_MS;
  if (didNotHelp || isOwnQuota || needsNoLimit) demand = withoutClaim(demand);

  const begun = old ?? { sinceMs: atMs, stall: shareOfWanted(harm.waitUs, harm.runUs), harm: lostShare };
  const claim = claimOf(demand, atMs) === null ? null : { ...begun, harm: harmed ? lostShare : begun.harm };
  const lastLossAtMs =
    ((lostUs > 0 || harm.suspected) && !isSlight(pod)) || claim
      ? atMs
      : (before?.lastLossAtMs ?? Number.NEGATIVE_INFINITY);
  const isLosing = harm.suspected || (harm.lostUs >= LEAST_LOSS_US.unprevented / 2 && !(old && !claim));
  const losingSinceMs = isLosing ? (before?.losingSinceMs ?? pod.lostSinceMs ?? atMs - spanMs) : null;
  return {
    seenAtMs: atMs,
    // What a burst lost must not convict YARN again once the burst is over.
    harm: (old && !claim) || around.isRaised ? NO_LOSSES : harm,
    demand,
    // eBPF knows the affinity of one thread only, and the others may be pinned elsewhere.
    mostCores: pod.behindYarnUs === undefined ? (pod.allowedCores ?? before?.mostCores) : undefined,
    meanRunCores,
    meanWaitCores,
    withoutYarnCores,
    lostUs,
    excessUs: around.isRaised ? 0 : lostUs - tolerance * (pod.runUs + lostUs),
    wantedUs: pod.runUs + lostUs,
    lastLossAtMs,
    streak,
    losingSinceMs,
    claim,
    excuse,
  };
}

export function verdictOn(pod: string, { claim, demand, mostCores }: WaitingPod, atMs: number): CpuVerdict | null {
  const cores = claimOf(demand, atMs);
  return claim && cores !== null ? { pod, harm: claim.harm, demandCores: Math.min(cores, mostCores ?? cores) } : null;
}
