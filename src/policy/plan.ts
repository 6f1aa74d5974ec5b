import type { Event } from '../model/events.js';
import type { Ceiling, Plan, PolicySettings, Usage } from '../model/plan.js';
import type { Sample } from '../model/sample.js';
import { formatCores } from '../model/units.js';
import { followLimit, type Limit } from './limit.js';
import { followOffer, NO_OFFER, type Offer } from './offer.js';
import { assess, pressureCeiling, type Suspects } from './pressure.js';
import { MEAN_MS, smooth } from './smoothing.js';

// An event is one log line.
const VERDICTS_IN_EVENT = 5;

export interface PolicyState {
  usage: Usage;
  suspects: Suspects;
  pressureSinceMs: number | null;
  limit: Limit;
  offer: Offer;
}

export const INITIAL_STATE: PolicyState = {
  usage: {},
  suspects: new Map(),
  pressureSinceMs: null,
  limit: { cores: null, changedAtMs: Number.NEGATIVE_INFINITY },
  offer: NO_OFFER,
};

export interface Step {
  state: PolicyState;
  plan: Plan;
  events: Event[];
  /** The CPU time that pods lost to YARN in this sample. */
  lostUs: number;
}

function followUsage(before: Usage, { usage, spanUs }: Sample): Usage {
  const mean = (cores: number | undefined, us: number | undefined): number | undefined =>
    us === undefined ? undefined : smooth(cores, us / spanUs, spanUs / 1e3, MEAN_MS);
  return {
    podsCores: mean(before.podsCores, usage.podsUs),
    yarnCores: mean(before.yarnCores, usage.yarnUs),
    nodeCores: mean(before.nodeCores, usage.nodeUs),
  };
}

function capacityCeiling({ nodeCores, yarnQuotaCores = nodeCores }: Sample): Ceiling {
  return yarnQuotaCores < nodeCores
    ? { name: 'capacity', cores: yarnQuotaCores, reason: `YARN came with a quota of ${formatCores(yarnQuotaCores)}` }
    : { name: 'capacity', cores: nodeCores, reason: `the node has ${formatCores(nodeCores)}` };
}

function changes(before: PolicyState, state: PolicyState, { cpu }: Plan, capacityCores: number, atMs: number): Event[] {
  const events: Event[] = [];
  const verdicts = cpu.verdicts.slice(0, VERDICTS_IN_EVENT);
  if (before.pressureSinceMs === null && state.pressureSinceMs !== null) {
    events.push({ type: 'pressure_started', resource: 'cpu', verdicts });
  }
  if (state.limit.cores !== before.limit.cores) {
    const cores = { fromCores: before.limit.cores, toCores: state.limit.cores };
    events.push({ type: 'limit_changed', resource: 'cpu', ...cores, ceiling: cpu.target, verdicts });
  }
  if (before.pressureSinceMs !== null && state.pressureSinceMs === null) {
    events.push({ type: 'pressure_ended', resource: 'cpu', durationMs: atMs - before.pressureSinceMs });
  }
  const { share, mean } = state.offer;
  if (share !== null && share !== before.offer.share) {
    const evidence = { targetCores: mean.target * capacityCores, podsLeaveCores: mean.podsLeave * capacityCores };
    events.push({ type: 'offer_changed', fromShare: before.offer.share, toShare: share, ...evidence });
  }
  return events;
}

/** The whole policy: one sample in, one plan out. `acts` says whether the last plan was carried out. */
export function step(before: PolicyState, sample: Sample, settings: PolicySettings, acts: boolean): Step {
  const { atMs, nodeCores, spanUs } = sample;
  const usage = followUsage(before.usage, sample);
  const capacity = capacityCeiling(sample);
  const capacityCores = capacity.cores;
  const floorCores = Math.min(capacityCores, settings.floor * nodeCores);

  const pressure = assess(before.suspects, sample, usage, acts ? before.limit.cores : null, settings);
  const ceilings = [capacity, pressureCeiling(pressure, usage, nodeCores, floorCores) ?? []].flat();
  const target = ceilings.reduce((lowest, ceiling) => (ceiling.cores < lowest.cores ? ceiling : lowest));
  const cores = target === capacity ? null : target.cores;
  const { sudden, suspects, verdicts } = pressure;
  const limit = followLimit(before.limit, { atMs, cores, capacityCores, floorCores, nodeCores, sudden });

  // With prevention the pods show no pressure while YARN starves, so their use lowers the offer too.
  const { podsUs } = sample.usage;
  const podsLeave = podsUs === undefined ? before.offer.mean.podsLeave : (nodeCores - podsUs / spanUs) / capacityCores;
  const room = { target: target.cores / capacityCores, podsLeave };
  const offer = followOffer(before.offer, room, atMs, spanUs / 1e3, floorCores / capacityCores);

  const pressureSinceMs = verdicts.length > 0 ? (before.pressureSinceMs ?? atMs) : null;
  const state = { usage, suspects, pressureSinceMs, limit, offer };
  const cpu = { lowPriority: settings.prevent, limitCores: limit.cores, target, ceilings, verdicts };
  const plan = { cpu, offerShare: offer.share };
  const events = [...pressure.events, ...changes(before, state, plan, capacityCores, atMs)];
  return { state, plan, events, lostUs: pressure.lostUs };
}
