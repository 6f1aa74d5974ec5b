import type { Event } from '../model/events.js';
import type { Ceiling, PolicySettings, Usage, Verdict } from '../model/plan.js';
import type { Sample } from '../model/sample.js';
import { formatCores } from '../model/units.js';
import { isOnset } from './demand.js';
import { isSlight } from './harm.js';
import type { Sudden } from './limit.js';
import { judge, type Suspect, verdictOn } from './suspect.js';

// Room for the harmed pods' demand to have been underestimated.
const MARGIN = 0.05;
// A polling sensor may take a few samples to get round. A suspect that is missing for longer has gone.
const UNSEEN_MS = 600;
const FORGET_MS = 10_000;

export type Suspects = ReadonlyMap<string, Suspect>;

export interface Pressure {
  suspects: Suspects;
  verdicts: Verdict[];
  /** The largest burst that has only just begun, and the largest that has just ended. */
  sudden: Sudden;
  lostUs: number;
  events: Event[];
}

/** Judges each pod. `limitCores` is the limit that was really in force during the sample. */
export function assess(
  before: Suspects,
  sample: Sample,
  usage: Usage,
  limitCores: number | null,
  settings: PolicySettings,
): Pressure {
  const { atMs, nodeCores } = sample;
  const { nodeUs = 0, podsUs = nodeUs, yarnUs = nodeUs } = sample.usage;
  const busyCores = usage.nodeCores ?? (usage.podsCores ?? 0) + (usage.yarnCores ?? 0);
  const around = {
    atMs,
    nodeCores,
    settings,
    // Unknown use must not acquit YARN.
    yarnCores: sample.usage.yarnUs === undefined ? nodeCores : sample.usage.yarnUs / sample.spanUs,
    systemCores: Math.max(0, nodeUs - podsUs - yarnUs) / sample.spanUs,
    limitIsSlack: limitCores !== null && !sample.isLimitSplit && (usage.yarnCores ?? limitCores) < limitCores / 2,
    limitWastes: limitCores !== null && busyCores < 0.9 * nodeCores,
  };
  const pressure = {
    suspects: new Map<string, Suspect>(),
    verdicts: [] as Verdict[],
    sudden: { begunCores: 0, endedCores: 0 },
    lostUs: 0,
  };
  const events: Event[] = [];
  const latest = new Map([...before].filter(([, { seenAtMs }]) => atMs - seenAtMs < UNSEEN_MS));
  for (const pod of sample.pods) {
    const old = before.get(pod.pod);
    if (old || !isSlight(pod)) latest.set(pod.pod, judge(old, pod, around));
    else pressure.lostUs += pod.behindYarnUs ?? 0;
  }
  for (const [pod, suspect] of latest) {
    const old = before.get(pod);
    if (atMs - Math.max(suspect.lastLossAtMs, suspect.excuse?.untilMs ?? suspect.lastLossAtMs) >= FORGET_MS) continue;
    if (suspect !== old) pressure.lostUs += suspect.lostUs;
    pressure.suspects.set(pod, suspect);
    const verdict = verdictOn(pod, suspect, atMs);
    if (verdict) pressure.verdicts.push(verdict);
    const { sudden } = pressure;
    const { burst } = suspect.demand;
    if (burst && isOnset(burst, atMs)) sudden.begunCores = Math.max(sudden.begunCores, burst.peakCores);
    if (!burst) sudden.endedCores = Math.max(sudden.endedCores, old?.demand.burst?.peakCores ?? 0);
    if (suspect.excuse && suspect.excuse !== old?.excuse) {
      events.push({ type: 'pod_excused', resource: 'cpu', pod, forMs: suspect.excuse.forMs });
    }
  }
  pressure.verdicts.sort((a, b) => b.demandCores - a.demandCores);
  return { ...pressure, events };
}

/** What the pods leave, once those that YARN harms have all that they want. */
export function pressureCeiling(
  { suspects, verdicts }: Pressure,
  usage: Usage,
  nodeCores: number,
  floorCores: number,
): Ceiling | null {
  if (verdicts.length === 0) return null;
  const wantCores = verdicts.reduce((sum, { demandCores }) => sum + demandCores, 0);
  // The node's mean still holds what the harmed pods use, and the bursts that have just ended.
  let countedCores = 0;
  for (const { claim, meanRunCores, demand } of suspects.values()) {
    countedCores += claim ? meanRunCores : Math.max(0, meanRunCores - demand.meanCores);
  }
  const notYarnCores = Math.max(usage.podsCores ?? 0, (usage.nodeCores ?? 0) - (usage.yarnCores ?? nodeCores));
  const othersCores = Math.max(0, notYarnCores - countedCores);
  const leftCores = nodeCores - othersCores - wantCores * (1 + MARGIN);
  const pods = verdicts.length === 1 ? '1 harmed pod wants' : `${verdicts.length} harmed pods want`;
  const reason = `${pods} ${formatCores(wantCores)} of ${nodeCores}, and the rest of the node uses ${formatCores(othersCores)}`;
  return { name: 'pressure', cores: Math.max(floorCores, leftCores), reason };
}

/** When the first of the pods that have only now made a claim began to lose time. */
export function newHarmSinceMs(before: Suspects, now: Suspects): number | null {
  const times = [...now].flatMap(([pod, { claim, losingSinceMs }]) =>
    claim && !before.get(pod)?.claim ? (losingSinceMs ?? []) : [],
  );
  return times.length > 0 ? Math.min(...times) : null;
}
