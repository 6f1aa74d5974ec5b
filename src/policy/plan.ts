import type { Event } from '../model/events.js';
import type { Ceiling, Plan, PolicySettings, Usage } from '../model/plan.js';
import type { Sample } from '../model/sample.js';
import { formatCores } from '../model/units.js';
import { followLimit, type Limit } from './limit.js';
import { followOffer, NO_OFFER, type Offer, RISE_AFTER_MS } from './offer.js';
import { amountsOf } from './planned.js';
import { assess, pressureCeiling, type Suspects } from './pressure.js';
import { MEAN_MS, smooth } from './smoothing.js';

// An event is one log line.
const VERDICTS_IN_EVENT = 5;

export interface PolicyState {
  usage: Usage;
  suspects: Suspects;
  pressureSinceMs: number | null;
  /** For pressure alone. */
  limit: Limit;
  offer: Offer;
  /** With the planned ceilings, which are followed exactly and at once. */
  planned: { limitCores: number | null; offerShare: number | null };
}

export const INITIAL_STATE: PolicyState = {
  usage: {},
  suspects: new Map(),
  pressureSinceMs: null,
  limit: { cores: null, changedAtMs: Number.NEGATIVE_INFINITY },
  offer: NO_OFFER,
  planned: { limitCores: null, offerShare: null },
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

function plannedCeilings({ steering }: PolicySettings, nodeCores: number, floorCores: number): Ceiling[] {
  return amountsOf(steering?.ceilings ?? [], 'cpu', nodeCores).map(({ name, amount, reason }) => ({
    name,
    cores: Math.max(floorCores, amount),
    reason,
  }));
}

const lowestOf = (ceilings: Ceiling[]): Ceiling => ceilings.reduce((a, b) => (b.cores < a.cores ? b : a));
export const lowestPlanned = (ceilings: Ceiling[]): Ceiling =>
  lowestOf(ceilings.filter(({ name }) => name !== 'pressure'));

function changes(before: PolicyState, state: PolicyState, { cpu }: Plan, capacityCores: number, atMs: number): Event[] {
  const events: Event[] = [];
  const verdicts = cpu.verdicts.slice(0, VERDICTS_IN_EVENT);
  if (before.pressureSinceMs === null && state.pressureSinceMs !== null) {
    events.push({ type: 'pressure_started', resource: 'cpu', verdicts });
  }
  if (cpu.limitCores !== before.planned.limitCores) {
    const cores = { fromCores: before.planned.limitCores, toCores: cpu.limitCores };
    events.push({ type: 'limit_changed', resource: 'cpu', ...cores, ceiling: cpu.target, verdicts });
  }
  if (before.pressureSinceMs !== null && state.pressureSinceMs === null) {
    events.push({ type: 'pressure_ended', resource: 'cpu', durationMs: atMs - before.pressureSinceMs });
  }
  const [{ mean }, share] = [state.offer, state.planned.offerShare];
  if (share !== null && share !== before.planned.offerShare) {
    const evidence = {
      targetCores: Math.min(mean.target * capacityCores, lowestPlanned(cpu.ceilings).cores),
      podsLeaveCores: mean.podsLeave * capacityCores,
    };
    events.push({ type: 'offer_changed', fromShare: before.planned.offerShare, toShare: share, ...evidence });
  }
  return events;
}

/** The whole CPU policy: one sample in, one plan out. `isInForce` says whether the last plan was carried out. */
export function step(before: PolicyState, sample: Sample, settings: PolicySettings, isInForce: boolean): Step {
  const { atMs, nodeCores, spanUs } = sample;
  const usage = followUsage(before.usage, sample);
  const capacity = capacityCeiling(sample);
  const capacityCores = capacity.cores;
  const floorCores = Math.min(capacityCores, settings.floor * nodeCores);

  const pressure = assess(before.suspects, sample, usage, isInForce ? before.limit.cores : null, settings);
  const measured = [capacity, pressureCeiling(pressure, usage, nodeCores, floorCores) ?? []].flat();
  const measuredCores = lowestOf(measured).cores;
  const cores = measuredCores < capacityCores ? measuredCores : null;
  const { sudden, suspects, verdicts } = pressure;
  const limit = followLimit(before.limit, { atMs, cores, capacityCores, floorCores, nodeCores, sudden });

  // With prevention the pods show no pressure while YARN starves, so their use lowers the offer too.
  const { podsUs } = sample.usage;
  const podsLeave = podsUs === undefined ? before.offer.mean.podsLeave : (nodeCores - podsUs / spanUs) / capacityCores;
  const willLeave = (nodeCores - (settings.steering?.forecastPodsCores ?? 0)) / capacityCores;
  const room = { target: measuredCores / capacityCores, podsLeave };
  const terms = { floor: floorCores / capacityCores, forecast: willLeave, riseAfterMs: RISE_AFTER_MS.cpu };
  const offer = followOffer(before.offer, room, atMs, spanUs / 1e3, terms);

  const pressureSinceMs = verdicts.length > 0 ? (before.pressureSinceMs ?? atMs) : null;
  const ceilings = [...measured, ...plannedCeilings(settings, nodeCores, floorCores)];
  const plannedCores = lowestPlanned(ceilings).cores;
  const limitCores = plannedCores < capacityCores ? Math.min(plannedCores, limit.cores ?? plannedCores) : limit.cores;
  const offerShare = offer.share === null ? null : Math.min(offer.share, plannedCores / capacityCores);
  const state = { usage, suspects, pressureSinceMs, limit, offer, planned: { limitCores, offerShare } };
  const cpu = { lowPriority: settings.prevent, limitCores, target: lowestOf(ceilings), ceilings, verdicts };
  const plan = { cpu, offerShare };
  const events = [...pressure.events, ...changes(before, state, plan, capacityCores, atMs)];
  return { state, plan, events, lostUs: pressure.lostUs };
}
