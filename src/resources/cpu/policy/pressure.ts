import { formatCores } from '../../../model/units.js';
import type { CpuCeiling, CpuEvent, CpuPolicySettings, CpuSample, CpuVerdict, Usage } from '../model.js';
import { isSlight } from './blame.js';
import { isOnset } from './demand.js';
import { busyCoresOf } from './floor.js';
import { hostCoresOf } from './host-load.js';
import type { Sudden } from './limit.js';
import { judge, verdictOn, type WaitingPod } from './verdict.js';

// Room for the harmed pods' demand to have been underestimated. If a core is not enough the cut deepens, except beside a host that contends.
const MARGIN = { share: 0.05, mostCores: 1 };
// A polling sensor may take a few samples to get round. A pod that is missing for longer has gone.
const UNSEEN_MS = 600;
// Longer than the longest hold time, so that a pod which relapses is still known.
const FORGET_MS = 10_000;

export type WaitingPods = ReadonlyMap<string, WaitingPod>;

export interface Pressure {
  affectedPods: WaitingPods;
  verdicts: CpuVerdict[];
  /** What the harmed pods want together. */
  wantCores: number;
  /** The largest burst that has only just begun, and the largest that has just ended. */
  sudden: Sudden;
  lostUs: number;
  events: CpuEvent[];
}

/** Judges each pod. `limitCores` and `isRaised` are what was really in force during the sample. */
export function assess(
  before: WaitingPods,
  sample: CpuSample,
  usage: Usage,
  { limitCores, isRaised, isContended }: { limitCores: number | null; isRaised: boolean; isContended: boolean },
  settings: CpuPolicySettings,
): Pressure {
  const { atMs, nodeCores } = sample;
  const { nodeUs = 0, podsUs = nodeUs, yarnUs = nodeUs } = sample.usage;
  const busyCores = busyCoresOf(usage);
  const around = {
    atMs,
    nodeCores,
    settings,
    isRaised,
    isContended,
    podsRiseCores: Math.max(0, (sample.usage.podsUs ?? 0) / sample.spanUs - (usage.podsCores ?? 0)),
    // Unknown use must not acquit YARN.
    yarnCores: sample.usage.yarnUs === undefined ? nodeCores : sample.usage.yarnUs / sample.spanUs,
    systemCores: Math.max(0, nodeUs - podsUs - yarnUs) / sample.spanUs,
    limitIsSlack: limitCores !== null && !sample.isLimitSplit && (usage.yarnCores ?? limitCores) < limitCores / 2,
    limitWastes: limitCores !== null && busyCores < 0.9 * nodeCores,
  };
  const pressure = {
    affectedPods: new Map<string, WaitingPod>(),
    verdicts: [] as CpuVerdict[],
    sudden: { begunCores: 0, endedCores: 0 },
    lostUs: 0,
  };
  const events: CpuEvent[] = [];
  const latest = new Map(
    [...before].filter(([pod, { seenAtMs }]) => atMs - seenAtMs < UNSEEN_MS && !sample.endedPods?.includes(pod)),
  );
  for (const pod of sample.pods) {
    const old = before.get(pod.pod);
    if (old || !isSlight(pod)) latest.set(pod.pod, judge(old, pod, around));
    else pressure.lostUs += pod.behindYarnUs ?? 0;
  }
  for (const [pod, affected] of latest) {
    const old = before.get(pod);
    if (atMs - Math.max(affected.lastLossAtMs, affected.excuse?.untilMs ?? affected.lastLossAtMs) >= FORGET_MS)
      continue;
    if (affected !== old) pressure.lostUs += affected.lostUs;
    pressure.affectedPods.set(pod, affected);
    const verdict = verdictOn(pod, affected, atMs);
    if (verdict) pressure.verdicts.push(verdict);
    const { sudden } = pressure;
    const { burst } = affected.demand;
    if (burst && isOnset(burst, atMs)) sudden.begunCores = Math.max(sudden.begunCores, burst.peakCores);
    if (!burst) sudden.endedCores = Math.max(sudden.endedCores, old?.demand.burst?.peakCores ?? 0);
    if (affected.excuse && affected.excuse !== old?.excuse) {
      events.push({ type: 'pod_excused', resource: 'cpu', pod, forMs: affected.excuse.forMs });
    }
  }
  pressure.verdicts.sort((a, b) => b.demandCores - a.demandCores);
  const wantCores = pressure.verdicts.reduce((sum, { demandCores }) => sum + demandCores, 0);
  return { ...pressure, wantCores, events };
}

/** What is left once the pods that YARN harms have all that they want. A host that contends with YARN gets half. */
export function pressureCeiling(
  { affectedPods, verdicts, wantCores }: Pressure,
  usage: Usage,
  nodeCores: number,
  floorCores: number,
  isContended: boolean,
): CpuCeiling | null {
  if (verdicts.length === 0) return null;
  // The node's mean still holds what the harmed pods use, and the bursts that have just ended.
  let countedCores = 0;
  for (const { claim, meanRunCores, demand } of affectedPods.values()) {
    countedCores += claim ? meanRunCores : Math.max(0, meanRunCores - demand.meanCores);
  }
  const notYarnCores = Math.max(usage.podsCores ?? 0, (usage.nodeCores ?? 0) - (usage.yarnCores ?? nodeCores));
  const othersCores = Math.max(0, notYarnCores - countedCores);
  const marginCores = Math.min(MARGIN.share * wantCores, isContended ? nodeCores : MARGIN.mostCores);
  const spareCores = nodeCores - othersCores - wantCores - marginCores;
  const leftCores = isContended ? Math.max(spareCores, (spareCores + hostCoresOf(usage)) / 2) : spareCores;
  const pods = verdicts.length === 1 ? '1 harmed pod wants' : `${verdicts.length} harmed pods want`;
  const reason = `${pods} ${formatCores(wantCores)} of ${nodeCores}, and the rest of the node uses ${formatCores(othersCores)}`;
  return { name: 'pressure', cores: Math.max(floorCores, leftCores), reason };
}

export function deepened(ceiling: CpuCeiling, byCores: number, floorCores: number): CpuCeiling {
  const cores = Math.max(floorCores, ceiling.cores - byCores);
  if (cores === ceiling.cores) return ceiling;
  const reason = `${ceiling.reason}; ${formatCores(ceiling.cores - cores)} more, since the harm went on`;
  return { ...ceiling, cores, reason };
}

/** When the first of the pods that have only now made a claim began to lose time. */
export function newHarmSinceMs(before: WaitingPods, now: WaitingPods): number | null {
  const times = [...now].flatMap(([pod, { claim, losingSinceMs }]) =>
    claim && !before.get(pod)?.claim ? (losingSinceMs ?? []) : [],
  );
  return times.length > 0 ? Math.min(...times) : null;
}
