// Which containers the RM is to preempt: for a pod's memory, to end an overcommit, for a planned shrink, or because
// they are starved.

import type { EvictionReason, EvictionSettings } from '../../../model/eviction.js';
import { firstCovering } from '../../containers/policy/victims.js';
import type { AllocatedContainer, CapacitySample } from '../model.js';
import { SMALL_CLUSTER } from './largest-request.js';
import { overcommitVictims, type Shortfall } from './overcommit.js';
import {
  type Excess,
  NO_PLANNED_SHRINK,
  type PlannedShrink,
  plannedVictims,
  updatePlannedShrink,
} from './planned-shrink.js';
import { allocatedMb, preemptingSize, takenWith } from './preemption.js';
import { isMoveDue, starvedVictims } from './starved-move.js';

// A preemption that arrives while the last one's victims are exiting can take one more than it should.
// Their place may have been filled again, so after two heartbeats it is their cgroups that tell.
const EXIT_MS = { least: 2000, most: 10_000 };
// A planned shrink can spare an executor the minute until its next step. A starved one gets little done meanwhile.
export const DECOMMISSION_MS = { planned: 60_000, starved: 15_000 };
// Looking for room costs two calls, or more if one is a list of nodes.
const LOOK_MS = 4000;

export interface EvictionState {
  planned: PlannedShrink;
  sent: { memoryMb: number; atMs: number; victims: string[] } | null;
  decommissioned: { id: string; untilMs: number }[];
  /** `draw` is the node's own, from 0 to 1, for the present episode of starvation. */
  move: { draw: number | null; lookAtMs: number; movedAtMs: number | null };
}

export const NO_EVICTION_STATE: EvictionState = {
  planned: NO_PLANNED_SHRINK,
  sent: null,
  decommissioned: [],
  move: { draw: null, lookAtMs: Number.NEGATIVE_INFINITY, movedAtMs: null },
};

export interface EvictionTerms {
  settings: EvictionSettings;
  mayEvict: boolean;
  /** The least that the node will have afterwards. */
  floorMb: number;
  /** What it has the CPU for, or else a floor that the operator or the largest request sets. */
  fairMb: number;
  /** How low it may go for the moment that a move takes. */
  leastMb: number;
  /** What overcommit lets stay beyond the planned ceilings, and what it wants back. */
  toleratedMb: number;
  shortfall: Shortfall | null;
}

export interface Evictions {
  state: EvictionState;
  /** What stays allocated once every victim has gone. */
  keptMb: number;
  /** A pod is waiting for a planned shrink. */
  isAwaited: boolean;
  /** The victims of the last preemption have yet to go, so no other was considered. */
  areExiting?: true;
  needs: ('containers' | 'peers' | 'load')[];
  preemption?: { memoryMb: number; vcores: number; victims: AllocatedContainer[] };
  decommission?: string[];
  reason?: EvictionReason;
}

function areExiting({ sent }: EvictionState, { atMs, node, running }: CapacitySample, floorMb: number): boolean {
  if (!sent || node.used.memoryMb <= sent.memoryMb || atMs - sent.atMs >= EXIT_MS.most) return false;
  const mayBeRefilled = sent.memoryMb < floorMb && atMs - sent.atMs >= EXIT_MS.least;
  return !mayBeRefilled || running.some((id) => sent.victims.includes(id));
}

function plannedExcess(
  { atMs, random, node, planned, memory }: CapacitySample,
  { floorMb, toleratedMb }: EvictionTerms,
): Excess {
  const overMb = node.used.memoryMb - Math.max(planned.memoryMb + toleratedMb, floorMb);
  // A pod that is stuck in Pending must not hurry more than its own request explains.
  const isAwaited = overMb > 0 && overMb <= planned.awaitedMb;
  const isUrgent = isAwaited || memory?.pressure === 'thrashing';
  return {
    atMs,
    random,
    allocatedMb: overMb,
    unreclaimableBytes: isAwaited ? 0 : (memory?.excessBytes ?? 0),
    isUrgent,
  };
}

/** The RM works down its own order, so the size is that at which it takes the named containers, and few others. */
function preempt(
  idle: Evictions,
  sample: CapacitySample,
  named: string[],
  leastMb: number,
  reason: EvictionReason,
): Evictions {
  const { atMs, node, containers: all = [] } = sample;
  const usedMb = node.used.memoryMb;
  const killed = sample.memory?.killed ?? [];
  const living = (some: AllocatedContainer[]): AllocatedContainer[] => some.filter(({ id }) => !killed.includes(id));
  const taken = takenWith(all, named);
  const rest = all.slice(taken.length);
  const keptMb = Math.min(usedMb, allocatedMb(living(rest)));
  // For a dead container that is still allocated, the RM would take a live one.
  const hasGhost = usedMb > allocatedMb(all) && killed.some((id) => !all.some((one) => one.id === id));
  const mayPreempt = node.canPreempt && !hasGhost && allocatedMb(living(taken)) > 0;
  const size = mayPreempt ? preemptingSize(allocatedMb(rest), node, { vcores: 1, memoryMb: leastMb }) : null;
  if (!size) return { ...idle, keptMb: killed.length > 0 ? keptMb : usedMb };
  const victims = firstCovering(living(taken), usedMb - size.memoryMb, (one) => allocatedMb([one]));
  const sent = { memoryMb: size.memoryMb, atMs, victims: victims.map(({ id }) => id) };
  return { ...idle, state: { ...idle.state, sent }, keptMb, preemption: { ...size, victims }, reason };
}

/** Executors that can hand over their work are asked to, and preempted only if they are still here at the deadline. */
function evictGently(
  idle: Evictions,
  sample: CapacitySample,
  victims: AllocatedContainer[],
  leastMb: number,
  reason: 'planned' | 'starved',
): Evictions {
  const { decommissioned } = idle.state;
  const fresh = victims.filter(
    ({ id, canDecommission }) => canDecommission && !decommissioned.some((one) => one.id === id),
  );
  const ids = (some: AllocatedContainer[]): string[] => some.map(({ id }) => id);
  if (fresh.length === 0) return preempt(idle, sample, ids(victims), leastMb, reason);
  const untilMs = sample.atMs + DECOMMISSION_MS[reason];
  const state = { ...idle.state, decommissioned: [...decommissioned, ...fresh.map(({ id }) => ({ id, untilMs }))] };
  return { ...idle, state, decommission: ids(fresh), reason };
}

const hasActed = ({ preemption, decommission }: Evictions): boolean => Boolean(preemption ?? decommission);

export function planEvictions(before: EvictionState, sample: CapacitySample, terms: EvictionTerms): Evictions {
  const { atMs, node, memory, containers, running, starvation, random } = sample;
  const { settings, mayEvict, floorMb, fairMb, leastMb, shortfall } = terms;
  const excess = plannedExcess(sample, terms);
  const shrink = updatePlannedShrink(before.planned, excess, settings);
  const move = { ...before.move, draw: starvation ? (before.move.draw ?? random) : null };
  const decommissioned = before.decommissioned.filter(({ id }) => running.includes(id));
  const state = { ...before, planned: shrink.state, move, decommissioned };
  const isAwaited = mayEvict && node.canPreempt && excess.isUrgent && excess.allocatedMb > 0;
  const idle: Evictions = { state, keptMb: node.used.memoryMb, isAwaited, needs: [] };
  if (before.sent && areExiting(before, sample, floorMb))
    return { ...idle, keptMb: before.sent.memoryMb, areExiting: true };
  if (!mayEvict) return idle;

  if (memory && memory.preempt.length + memory.killed.length > 0) {
    if (!node.canPreempt) return idle;
    if (!containers) return { ...idle, needs: ['containers'] };
    // For a pod's sake the node goes under its floor for a moment, since a local kill would cost the job a failure.
    return preempt(idle, sample, memory.preempt, sample.minimum.memoryMb, memory.pressure ?? 'headroom');
  }
  if (shortfall) {
    if (!containers) return { ...idle, needs: ['containers'] };
    const named = overcommitVictims(containers, shortfall).map(({ id }) => id);
    const taken = preempt(idle, sample, named, floorMb, 'overcommit');
    if (hasActed(taken)) return taken;
  }
  const isWaiting = decommissioned.some(({ untilMs }) => atMs < untilMs);
  if (shrink.isDue && (excess.isUrgent || !isWaiting)) {
    if (!containers) return { ...idle, needs: ['containers'] };
    const victims = plannedVictims(containers, excess, settings);
    const taken = excess.isUrgent
      ? preempt(
          idle,
          sample,
          victims.map(({ id }) => id),
          floorMb,
          'planned',
        )
      : evictGently(idle, sample, victims, floorMb, 'planned');
    if (hasActed(taken))
      return { ...taken, state: { ...taken.state, planned: { ...shrink.state, preemptedAtMs: atMs } } };
  }
  const isDue = isMoveDue(sample, move.movedAtMs, move.draw ?? 0, settings);
  if (!isDue || isWaiting || atMs < move.lookAtMs || node.used.memoryMb <= fairMb) return idle;
  const needs = (['containers', sample.cluster.nodes > SMALL_CLUSTER ? 'load' : 'peers'] as const).filter(
    (need) => sample[need] === undefined,
  );
  if (!containers || needs.length > 0) return { ...idle, needs };
  const victims = starvedVictims(containers, sample, fairMb, floorMb);
  const taken = evictGently(idle, sample, victims, leastMb, 'starved');
  const movedAtMs = hasActed(taken) ? atMs : move.movedAtMs;
  const lookMs = Math.max(LOOK_MS, sample.peers && !hasActed(taken) ? sample.cluster.listEveryMs : 0);
  return { ...taken, state: { ...taken.state, move: { ...move, lookAtMs: atMs + lookMs, movedAtMs } } };
}
