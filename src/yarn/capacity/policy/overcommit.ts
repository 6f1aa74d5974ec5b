// Memory that containers are allocated and do not use is offered again, and taken back before they or a pod need it.

import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';
import { MIB } from '../../../model/units.js';
import { firstCovering } from '../../containers/policy/victims.js';
import type { AllocatedContainer, CapacitySample, OvercommitBound, OvercommitSample } from '../model.js';
import { allocatedMb } from './preemption.js';

/** For what the node could gain while `memory.overcommit` is off. */
export const ASSUMED_CEILING = 1.5;
// Of what is allocated. Containers that fill up in a minute take a sixth in the 10 s that two looks and a preemption
// may need. Half as much again is kept when more is offered, so that no small change goes from one to the other.
const KEPT = { atLeast: 1 / 6, offering: 1 / 4 };
// A peak is no promise, so as much of the unused memory stays with its containers as is offered again.
const OFFERED = 0.5;
// Of the capacity. Each resize drops the node's reservation, so the offer moves in steps.
const STEP = 0.05;
// What a rise lets in takes a minute to show its size. Four rises reach the highest ceiling. On the model, with
// containers that come and go, the longer wait after a fall halves the changes of the offer.
const RISE = { most: 0.25, afterRiseMs: 60_000, afterFallMs: 300_000 };
// Victims go within two heartbeats, and the control thread reports within 3 s. Masters alone are no victims.
const LOOK_AGAIN_MS = { preempted: 5000, inVain: 60_000 };
// Lost work is paid for only by a longer time without any, and a load that grows once is likely to do so again.
const PAUSE = { firstMs: 600_000, mostMs: 4 * 3_600_000, forgetMs: 3_600_000 };

export interface OvercommitState {
  /** What the node would offer without it, and what it offers on top. */
  baseMb: number;
  offeredMb: number;
  /** What is allocated because of that, or of an earlier offer. */
  placedMb: number;
  riseAtMs: number | null;
  lookAtMs: number | null;
  pause: Backoff | null;
}

export const NOT_OVERCOMMITTED: OvercommitState = {
  baseMb: 0,
  offeredMb: 0,
  placedMb: 0,
  riseAtMs: null,
  lookAtMs: null,
  pause: null,
};

export interface OvercommitTerms {
  /** As a multiple of the size. Undefined is off. */
  ceiling: number | undefined;
  mayEvict: boolean;
  /** What the node offers without it. */
  baseMb: number;
  isOpen: boolean;
  /** What its vcores have room for. */
  cpuMb: number;
}

/** Memory that has to come back, and how much of what is allocated may go for that. */
export interface Shortfall {
  lackingMb: number;
  placedMb: number;
}

export interface OvercommitPlan {
  state: OvercommitState;
  possibleMb: number;
  bound: OvercommitBound;
  /** What may stay allocated beyond the planned ceilings and the capacity, without a planned shrink. */
  toleratedMb: number;
  shortfall: Shortfall | null;
}

/** What containers may hold by the time that a preemption has ended. */
const soonMb = (usedMb: number, ownMb: number): number =>
  Math.max(usedMb, Math.min(ownMb, usedMb + KEPT.atLeast * ownMb));

export const lackingMbOf = (sample: OvercommitSample): number =>
  soonMb(sample.usedMb, sample.allocatedMb) - sample.roomMb;

function spareMbOf(sample: OvercommitSample): number {
  // The peaks are older than the use.
  const unusedMb = Math.min(sample.unusedMb, sample.allocatedMb - sample.usedMb);
  return Math.min(OFFERED * unusedMb, unusedMb - KEPT.offering * sample.allocatedMb);
}

/** Every free place counts as full, so the room has to hold all of the offer but the part that is spare. */
const fittingMbOf = (sample: OvercommitSample, baseMb: number): number => spareMbOf(sample) + sample.roomMb - baseMb;

function shortfallOf(state: OvercommitState, sample: OvercommitSample | undefined, atMs: number): Shortfall | null {
  const lackingMb = sample ? lackingMbOf(sample) : 0;
  return lackingMb > 0 && atMs >= (state.lookAtMs ?? atMs) ? { lackingMb, placedMb: state.placedMb } : null;
}

function obstacleOf(state: OvercommitState, sample: CapacitySample, terms: OvercommitTerms): OvercommitBound | null {
  const { atMs, node, overcommit, starvation } = sample;
  if (!node.canPreempt) return 'no_preemption';
  if (atMs < (state.pause?.untilMs ?? atMs)) return 'paused';
  if (!overcommit) return 'unused';
  if (overcommit.obstacle) return overcommit.obstacle;
  if (!terms.isOpen || lackingMbOf(overcommit) > 0) return 'room';
  return starvation ? 'cpu' : null;
}

function lowestBound(sample: OvercommitSample, { ceiling, baseMb, cpuMb }: OvercommitTerms): [OvercommitBound, number] {
  const bounds: [OvercommitBound, number][] = [
    ['unused', spareMbOf(sample)],
    ['room', fittingMbOf(sample, baseMb)],
    ['ceiling', ((ceiling ?? ASSUMED_CEILING) - 1) * baseMb],
    ['cpu', cpuMb - baseMb],
    ...sample.limits.map(({ name, memoryMb }): [OvercommitBound, number] => [name, memoryMb - baseMb]),
  ];
  return bounds.reduce((a, b) => (b[1] < a[1] ? b : a));
}

/** One more container of the usual size would not fit. */
const isFullAt = (offerMb: number, { node: { used, containers }, minimum }: CapacitySample): boolean =>
  offerMb - used.memoryMb < Math.max(minimum.memoryMb, used.memoryMb / Math.max(1, containers));

/** Containers stay for as long as they would fit in the node's own size, even if they grew. */
function toleratedMbOf(placedMb: number, { overcommit, capacity, planned }: CapacitySample, ceiling: number): number {
  if (!overcommit || overcommit.obstacle) return 0;
  const leftMb = overcommit.allocatedMb - soonMb(overcommit.usedMb, overcommit.allocatedMb);
  const limitsMb = overcommit.limits.map(({ memoryMb }) => memoryMb - planned.memoryMb);
  return Math.max(0, Math.min(placedMb, leftMb, (ceiling - 1) * capacity.memoryMb, ...limitsMb));
}

export function updateOvercommit(
  before: OvercommitState,
  sample: CapacitySample,
  terms: OvercommitTerms,
): OvercommitPlan {
  const { atMs, node, capacity, minimum, overcommit } = sample;
  const { ceiling, mayEvict, baseMb } = terms;
  const obstacle = obstacleOf(before, sample, terms);
  const [lowest, mostMb]: [OvercommitBound, number] =
    obstacle || !overcommit ? [obstacle ?? 'unused', 0] : lowestBound(overcommit, terms);
  const unitMb = Math.max(1, minimum.memoryMb);
  const stepMb = unitMb * Math.max(1, Math.floor((STEP * capacity.memoryMb) / unitMb));
  const inSteps = (memoryMb: number): number => stepMb * Math.max(0, Math.floor(memoryMb / stepMb + 1e-6));
  const targetMb = inSteps(mostMb);
  const isFull = isFullAt(baseMb + before.offeredMb, sample);
  const bound = isFull || targetMb <= before.offeredMb ? lowest : 'not_full';
  const idle = { possibleMb: isFull ? targetMb : 0, bound, toleratedMb: 0, shortfall: null };
  if (ceiling === undefined) return { ...idle, state: NOT_OVERCOMMITTED };

  const mayRise = isFull && atMs >= (before.riseAtMs ?? atMs);
  const riseMb = mayRise ? Math.max(stepMb, inSteps(RISE.most * capacity.memoryMb)) : 0;
  const offeredMb = mayEvict ? Math.min(targetMb, before.offeredMb + riseMb) : 0;
  const usedMb = node.used.memoryMb;
  // What is beyond the capacity was placed by an earlier run, if not by this one.
  const owedMb = Math.max(before.placedMb, before.offeredMb, usedMb - capacity.memoryMb);
  const placedMb = Math.max(0, Math.min(owedMb, usedMb - baseMb));
  const waitMs = offeredMb > before.offeredMb ? RISE.afterRiseMs : RISE.afterFallMs;
  const riseAtMs = offeredMb === before.offeredMb ? before.riseAtMs : atMs + waitMs;
  const state = { ...before, baseMb, offeredMb, placedMb, riseAtMs };
  if (!mayEvict) return { ...idle, state, bound: 'mode' };
  return {
    state,
    possibleMb: 0,
    bound: bound === lowest && offeredMb < targetMb ? 'rising' : bound,
    toleratedMb: Math.max(offeredMb, toleratedMbOf(placedMb, sample, ceiling)),
    shortfall: placedMb > 0 ? shortfallOf(state, overcommit, atMs) : null,
  };
}

/** `allocated` is in the order of eviction. No more goes than was placed, and no master. */
export function overcommitVictims(
  allocated: readonly AllocatedContainer[],
  shortfall: Shortfall,
): AllocatedContainer[] {
  const candidates = allocated.filter(({ isMaster, isOpportunistic }) => !isMaster && !isOpportunistic);
  const placed = firstCovering(candidates, shortfall.placedMb, ({ memoryMb }) => memoryMb);
  return firstCovering(placed, shortfall.lackingMb, (one) => soonMb((one.unreclaimableBytes ?? 0) / MIB, one.memoryMb));
}

/** Any eviction on an overcommitted node may be its doing, so none of it is offered for a while. */
export function afterEvictions(
  { state, shortfall }: OvercommitPlan,
  { atMs, memory }: CapacitySample,
  { preemption, areExiting }: { preemption?: { victims: AllocatedContainer[] }; areExiting?: true },
): OvercommitState {
  const victims = preemption?.victims ?? [];
  if (state.placedMb === 0 || areExiting) return state;
  if (victims.length === 0 && !memory?.killed.length)
    return shortfall ? { ...state, lookAtMs: atMs + LOOK_AGAIN_MS.inVain } : state;
  return {
    ...state,
    offeredMb: 0,
    placedMb: Math.max(0, state.placedMb - allocatedMb(victims)),
    lookAtMs: atMs + LOOK_AGAIN_MS.preempted,
    pause: nextBackoff(state.pause, atMs, PAUSE),
  };
}

/** Between two calls to the RM: whether memory has to come back at once, or the offer is to fall. */
export function newsOf(
  state: OvercommitState,
  sample: OvercommitSample | undefined,
  atMs: number,
): 'short' | 'fall' | undefined {
  if (state.offeredMb + state.placedMb === 0) return undefined;
  if (shortfallOf(state, sample, atMs)) return 'short';
  const mostMb = sample && !sample.obstacle ? Math.min(spareMbOf(sample), fittingMbOf(sample, state.baseMb)) : 0;
  return state.offeredMb > Math.max(0, mostMb) ? 'fall' : undefined;
}
