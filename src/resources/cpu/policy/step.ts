import { amountsOf } from '../../../model/ceilings.js';
import type { Policy } from '../../../model/interfaces/policy.js';
import { NO_OFFER, type Offer, RISE_AFTER_MS, updateOffer } from '../../../model/offer.js';
import { MEAN_MS, smooth } from '../../../model/timing/smoothing.js';
import { formatCores } from '../../../model/units.js';
import type { CpuCeiling, CpuDecision, CpuEvent, CpuPolicySettings, CpuSample, Plan, Usage } from '../model.js';
import { cutOf, type Deepening, NO_DEEPENING, updateDeepening } from './deepening.js';
import { asDutyCycle } from './duty-cycle.js';
import { type FloorState, floorPeriodUs, isWaiting, keepAliveCores, NO_FLOOR_STATE, updateFloor } from './floor.js';
import { type HostContention, leftCoresOf, NO_HOST_CONTENTION, updateHostContention } from './host-load.js';
import { followJobEnd, type JobEnd, NO_JOB_END } from './job-end.js';
import { type Limit, updateLimit } from './limit.js';
import { assess, deepened, pressureCeiling, type WaitingPods } from './pressure.js';
import { NO_STARVATION, type StarvationState, updateStarvation } from './starvation.js';
import { leastLossUsOf } from './verdict.js';

// An event is one log line.
const VERDICTS_IN_EVENT = 5;
// A long period lets YARN run for longer into a pod's burst, so a limit gets one only once it has lasted.
const LONG_PERIOD_AFTER_MS = 2000;

export interface CpuState {
  usage: Usage;
  affectedPods: WaitingPods;
  pressureSinceMs: number | null;
  /** For pressure alone. */
  limit: Limit;
  deepening: Deepening;
  needsWholeCores: boolean;
  offer: Offer;
  jobEnd: JobEnd;
  /** With the planned ceilings, which are followed exactly and at once. */
  planned: { limitCores: number | null; offerShare: number | null };
  floor: FloorState;
  atFloorSinceMs: number | null;
  host: HostContention;
  starvation: StarvationState;
  /** The CPU time that YARN has in hand, while its limit is kept by a duty cycle. */
  creditUs: number | null;
}

export const INITIAL_CPU_STATE: CpuState = {
  usage: {},
  affectedPods: new Map(),
  pressureSinceMs: null,
  limit: { cores: null, changedAtMs: Number.NEGATIVE_INFINITY },
  deepening: NO_DEEPENING,
  needsWholeCores: false,
  offer: NO_OFFER,
  jobEnd: NO_JOB_END,
  planned: { limitCores: null, offerShare: null },
  floor: NO_FLOOR_STATE,
  atFloorSinceMs: null,
  host: NO_HOST_CONTENTION,
  starvation: NO_STARVATION,
  creditUs: null,
};

export interface CpuStep {
  state: CpuState;
  plan: Plan;
  events: CpuEvent[];
  /** The CPU time that pods lost to YARN in this sample. */
  lostUs: number;
}

function updateUsage(before: Usage, { usage, spanUs }: CpuSample): Usage {
  const mean = (cores: number | undefined, us: number | undefined): number | undefined =>
    us === undefined ? undefined : smooth(cores, us / spanUs, spanUs / 1e3, MEAN_MS);
  return {
    podsCores: mean(before.podsCores, usage.podsUs),
    yarnCores: mean(before.yarnCores, usage.yarnUs),
    nodeCores: mean(before.nodeCores, usage.nodeUs),
    ...(usage.siblingUs !== undefined && { siblingCores: mean(before.siblingCores, usage.siblingUs) }),
  };
}

function capacityCeiling({ nodeCores, yarnQuotaCores = nodeCores }: CpuSample): CpuCeiling {
  return yarnQuotaCores < nodeCores
    ? { name: 'capacity', cores: yarnQuotaCores, reason: `YARN came with a quota of ${formatCores(yarnQuotaCores)}` }
    : { name: 'capacity', cores: nodeCores, reason: `the node has ${formatCores(nodeCores)}` };
}

function plannedCeilings({ controlLimits }: CpuPolicySettings, nodeCores: number, floorCores: number): CpuCeiling[] {
  return amountsOf(controlLimits?.ceilings ?? [], 'cpu', nodeCores).map(({ name, amount, reason }) => ({
    name,
    cores: Math.max(floorCores, amount),
    reason,
  }));
}

const lowestOf = (ceilings: CpuCeiling[]): CpuCeiling => ceilings.reduce((a, b) => (b.cores < a.cores ? b : a));
export const lowestPlanned = (ceilings: CpuCeiling[]): CpuCeiling =>
  lowestOf(ceilings.filter(({ name }) => name !== 'pressure'));

function changes(before: CpuState, state: CpuState, { cpu }: Plan, capacityCores: number, atMs: number): CpuEvent[] {
  const events: CpuEvent[] = [];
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
  const { mean } = state.offer;
  const share = state.planned.offerShare;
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
export function stepCpu(before: CpuState, sample: CpuSample, settings: CpuPolicySettings, isInForce: boolean): CpuStep {
  const { atMs, nodeCores, spanUs } = sample;
  const usage = updateUsage(before.usage, sample);
  const capacity = capacityCeiling(sample);
  const capacityCores = capacity.cores;
  const statedCores = Math.min(capacityCores, settings.floor * nodeCores);
  const planned = plannedCeilings(settings, nodeCores, statedCores);
  const lowestSet = lowestOf([capacity, ...planned]);
  const plannedCores = lowestSet.cores;
  const floorCores = Math.max(statedCores, Math.min(plannedCores, keepAliveCores(sample.yarnDemand, nodeCores)));

  const inForce = {
    limitCores: isInForce ? before.limit.cores : null,
    isRaised: isInForce && before.floor.raisedAtMs !== null,
    isContended: before.host.isOn,
  };
  const pressure = assess(before.affectedPods, sample, usage, inForce, settings);
  const { sudden, affectedPods, verdicts } = pressure;
  const left = pressureCeiling(pressure, usage, nodeCores, floorCores, inForce.isContended);
  // What YARN gave up to a host that contends with it would go to the host.
  const isOnTrial = isInForce && !inForce.isContended && left !== null && before.pressureSinceMs !== null;
  const deepening = updateDeepening(before.deepening, {
    atMs,
    spanUs,
    yarnUs: sample.usage.yarnUs,
    limitCores: isOnTrial ? (before.planned.limitCores ?? capacityCores) : null,
    leftCores: left?.cores ?? nodeCores,
    floorCores,
    nodeCores,
    leastLossUs: leastLossUsOf(settings),
    pods: affectedPods,
  });
  const cutCores = inForce.isContended ? 0 : cutOf(deepening, affectedPods);
  const isDeepened = cutCores > cutOf(before.deepening, before.affectedPods);
  const needsWholeCores = left !== null && (before.needsWholeCores || deepening.isUnrelieved || cutCores > 0);
  const pressed = left && deepened(left, cutCores, floorCores);
  const measured = [capacity, pressed ?? []].flat();
  const measuredCores = lowestOf(measured).cores;
  const cores = measuredCores < capacityCores ? measuredCores : null;
  const limit = updateLimit(before.limit, { atMs, cores, capacityCores, floorCores, nodeCores, sudden, isDeepened });
  const limitCores = plannedCores < capacityCores ? Math.min(plannedCores, limit.cores ?? plannedCores) : limit.cores;

  const waits = isWaiting(sample, usage, planned.find(({ name }) => name === 'cpuset')?.cores ?? nodeCores);
  const host = updateHostContention(before.host, sample, {
    usage,
    isWaiting: waits,
    podsWantAll: pressure.wantCores >= nodeCores - floorCores,
  });
  const floor = updateFloor(before.floor, sample, {
    floorCores,
    usage,
    isWaiting: waits,
    hasOwnWeight: host.isOn,
  });
  const isRaised = floor.raisedAtMs !== null;
  const atFloorSinceMs = limitCores !== null && limitCores <= floorCores ? (before.atFloorSinceMs ?? atMs) : null;
  const isKeptAtFloor = isRaised || atMs - (atFloorSinceMs ?? atMs) >= LONG_PERIOD_AFTER_MS;
  const starved = updateStarvation(before.starvation, sample, {
    usage,
    planned: lowestSet,
    floorCores: statedCores,
    isRaised,
  });

  // With prevention the pods show no pressure while YARN starves, so their use lowers the offer too.
  const leftCores = leftCoresOf(sample, host.isOn);
  const podsLeave = leftCores === undefined ? before.offer.mean.podsLeave : leftCores / capacityCores;
  const willLeave = (nodeCores - (settings.controlLimits?.forecastPodsCores ?? 0)) / capacityCores;
  const room = { target: measuredCores / capacityCores, podsLeave };
  const terms = { floor: statedCores / capacityCores, forecast: willLeave, riseAfterMs: RISE_AFTER_MS.cpu };
  const offers = { before: before.offer, now: updateOffer(before.offer, room, atMs, spanUs / 1e3, terms) };
  const { offer, jobEnd } = followJobEnd(before.jobEnd, offers, sample, room, terms);
  const offerShare = offer.share === null ? null : Math.min(offer.share, plannedCores / capacityCores);

  const ceilings = [...measured, ...planned];
  const lowPriority = settings.prevent && !host.isOn;
  const periodUs = isKeptAtFloor ? floorPeriodUs(floorCores, nodeCores) : null;
  const steady = {
    limitCores: isRaised ? Math.min(floorCores, limitCores ?? floorCores) : limitCores,
    lowPriority,
    raisedToCores: isRaised ? floorCores : undefined,
    periodUs: periodUs ?? undefined,
  };
  const written = settings.controlLimits?.needsDutyCycle
    ? asDutyCycle(steady, isInForce && sample.isDutyCycled !== false ? before.creditUs : null, sample)
    : { settings: steady, creditUs: null };
  const state = {
    usage,
    affectedPods,
    pressureSinceMs: verdicts.length > 0 ? (before.pressureSinceMs ?? atMs) : null,
    limit,
    deepening,
    needsWholeCores,
    offer,
    jobEnd,
    planned: { limitCores, offerShare },
    floor,
    atFloorSinceMs,
    host,
    starvation: starved.state,
    creditUs: written.creditUs,
  };
  const cpu = {
    lowPriority,
    limitCores,
    target: lowestOf(ceilings),
    ceilings,
    verdicts,
    needsWholeCores,
    floor: { cores: floorCores, isRaised, periodUs },
    starvation: starved.starvation,
  };
  const plan = { cpu, settings: written.settings, offerShare };
  const events = [...pressure.events, ...changes(before, state, plan, capacityCores, atMs), ...starved.events];
  return { state, plan, events, lostUs: pressure.lostUs };
}

export const CPU_POLICY: Policy<{ settings: CpuPolicySettings }, CpuSample, CpuStep, CpuDecision> = {
  initial: INITIAL_CPU_STATE,
  step: (state, sample, { settings }, isInForce) => stepCpu(state, sample, settings, isInForce),
  decisionOf: ({ plan: { cpu, settings, offerShare } }) => ({
    limitCores: cpu.limitCores,
    offerShare,
    lowPriority: settings.lowPriority,
    raisedToCores: settings.raisedToCores ?? null,
    periodUs: settings.periodUs ?? null,
    dutyCycle: settings.dutyCycleCores === undefined ? null : settings.limitCores === null ? 'open' : 'closed',
  }),
};
