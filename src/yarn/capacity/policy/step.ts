// All that the RM is told about this node, and asked to preempt on it.

import type { EvictionReason, MemoryRequest } from '../../../model/eviction.js';
import type { Resources } from '../../../model/hadoop.js';
import type { Policy } from '../../../model/interfaces/policy.js';
import type {
  AllocatedContainer,
  CapacityContext,
  CapacityDecision,
  CapacityEvent,
  CapacitySample,
  OvercommitStatus,
  Resize,
} from '../model.js';
import { DECOMMISSION_MS, type EvictionState, type Evictions, NO_EVICTION_STATE, planEvictions } from './eviction.js';
import { areMostLarge, type Election, NO_ELECTION, SMALL_CLUSTER, updateElection } from './largest-request.js';
import { afterEvictions, NOT_OVERCOMMITTED, type OvercommitState, updateOvercommit } from './overcommit.js';
import { FAR_DEADLINE_MS, harmlessTimeoutMs, isSameSize, NO_DEADLINE, PREEMPT_NOW } from './resize.js';
import { markedAbove, markedBelow, unmarked } from './size-marks.js';

// The far deadline is 24 days away, so a renewal each day has time to fail.
const RENEW_DEADLINE_MS = 86_400_000;
// Two megabytes for each other node, as a drain takes. At the most, an open node makes up for 8 to 16 closed ones.
const SPARE_MB = { each: 2, most: 16 };
// The least size that is not taken for a drain. Only under the minimum can the last small container be moved.
const LEAST_MB = 2;

export interface CapacityState {
  /** The memory that went with this many vcores when containers had taken them all. */
  cap: Resources | null;
  /** The least that has stayed allocated since memory ran short. */
  heldMb: number | null;
  /** The last that was known, for while the node's memory cannot be read. */
  room: Pick<MemoryRequest, 'offerShare' | 'admission'>;
  /** The default calculator allocates one vcore for each container, whatever it asks for, and places by memory alone. */
  doVcoresCount: boolean;
  farDeadlineAtMs: number | null;
  /** A preemption has left the RM with an expired deadline. */
  isArmed: boolean;
  election: Election;
  eviction: EvictionState;
  overcommit: OvercommitState;
}

export const INITIAL_CAPACITY_STATE: CapacityState = {
  cap: null,
  heldMb: null,
  room: { offerShare: null, admission: 'open' },
  doVcoresCount: false,
  farDeadlineAtMs: null,
  isArmed: false,
  election: NO_ELECTION,
  eviction: NO_EVICTION_STATE,
  overcommit: NOT_OVERCOMMITTED,
};

export interface CapacityStep {
  state: CapacityState;
  decision: CapacityDecision;
  /** The step is to be taken again, with these in its sample. */
  needs: Evictions['needs'];
  isAwaited: boolean;
  overcommit: OvercommitStatus;
  /** For once the first call, if there is one, has been made. */
  events: CapacityEvent[];
}

/**
 * The default calculator places by memory alone, so a node whose vcores are all taken must look full of memory too.
 * The cap stays as containers finish, or the first free vcore would reopen all of the memory.
 */
function updateCap(
  before: Resources | null,
  { cpuShare, node: { used }, capacity }: CapacitySample,
  vcores: number,
): Resources | null {
  if ((cpuShare ?? 1) >= 1 || used.vcores === 0) return null;
  if (before?.vcores === vcores) return before;
  // That calculator lets containers outnumber the node's vcores.
  const usedVcores = Math.min(used.vcores, capacity.vcores);
  return usedVcores >= vcores ? { vcores, memoryMb: (used.memoryMb * vcores) / usedVcores } : null;
}

/** The memory that the node would offer if it were alone, before any floor. */
function updateDesired(
  before: CapacityState,
  sample: CapacitySample,
  keptMb: number,
): Pick<CapacityState, 'cap' | 'heldMb' | 'room'> & { memoryMb: number } {
  const { capacity, cpuShare, memory, floor } = sample;
  const room = memory ? { offerShare: memory.offerShare, admission: memory.admission } : before.room;
  const admission = sample.placesNothing ? 'closed' : room.admission;
  const share = cpuShare ?? 1;
  const cap = updateCap(before.cap, sample, Math.max(floor.size.vcores, Math.round(capacity.vcores * share)));
  const keptSoFarMb = before.heldMb ?? keptMb;
  const heldMb = admission === 'open' ? null : admission === 'held' ? keptSoFarMb : Math.min(keptSoFarMb, keptMb);
  // A megabyte short, so that a container which finishes leaves no room for its like.
  const admittedMb = heldMb === null ? capacity.memoryMb : heldMb - Number(admission === 'closed');
  const sharedMb = capacity.memoryMb * Math.min(share, room.offerShare ?? 1);
  const memoryMb = Math.floor(
    Math.min(sharedMb, cap?.memoryMb ?? admittedMb, admittedMb, sample.planned.memoryMb) + 1e-6,
  );
  return { cap, heldMb, room, memoryMb };
}

/** Too few cause rejections on every scheduler, so they stay whole where they limit nothing. */
function vcoresOf({ capacity, cpuShare, floor, isFloorStated }: CapacitySample, doVcoresCount: boolean): number {
  if (!doVcoresCount) return capacity.vcores;
  const least = Math.max(floor.size.vcores, isFloorStated.vcores ? 0 : floor.largestRequest.vcores);
  return Math.max(least, Math.round(capacity.vcores * (cpuShare ?? 1)));
}

/** Overcommit adds no vcores, so it is of use only while the node has some left for containers like the present ones. */
function memoryForVcores(sample: CapacitySample, cap: Resources | null, doVcoresCount: boolean): number {
  const { used } = sample.node;
  const fittingMb = (used.memoryMb * vcoresOf(sample, true)) / Math.max(1, used.vcores);
  return Math.min(cap?.memoryMb ?? Number.POSITIVE_INFINITY, doVcoresCount ? fittingMb : Number.POSITIVE_INFINITY);
}

/**
 * The scheduler holds the sum of all nodes against all that is allocated. So what a node has allocated beyond its size
 * is taken from other nodes' free room, or preempted from them by the monitor. A node therefore goes down only as
 * its containers end, a megabyte ahead of them. Even that megabyte would cost the cluster a whole container, so the
 * open nodes each add a few that no container can use.
 */
function memoryToTell(
  offerMb: number,
  keptMb: number,
  { cluster, minimum, floor }: CapacitySample,
  role: Election['role'] | null,
): number {
  // A mark lies above what is allocated, and so lets each place be filled again. It waits until the containers are fewer.
  const closedMb = unmarked(keptMb - 1, -1);
  if (closedMb < floor.largestRequest.memoryMb && (role === 'leave' || (role === 'keep' && cluster.nodes > 1))) {
    return markedAbove(Math.max(offerMb, keptMb - 1), role === 'keep' ? 'keeping' : 'leaving');
  }
  if (offerMb < keptMb) return Math.max(offerMb, closedMb);
  const spareMb = Math.min(SPARE_MB.each * (cluster.nodes - 1), SPARE_MB.most);
  return unmarked(Math.max(offerMb, offerMb - (offerMb % Math.max(1, minimum.memoryMb)) + spareMb), 1);
}

/** So that a daemon which has lost its journal does not take it for the full size. A closed node stays closed. */
const markedOvercommitted = (memoryMb: number, keptMb: number): number =>
  memoryMb < keptMb ? markedBelow(keptMb, 'overcommitted') : markedAbove(memoryMb, 'overcommitted');

function resizeTo(
  size: Resources,
  { isArmed, farDeadlineAtMs }: CapacityState,
  { atMs, node }: CapacitySample,
): Resize[] {
  const timeoutMs = isArmed ? FAR_DEADLINE_MS : harmlessTimeoutMs(node, size);
  if (!isSameSize(node.total, size)) return [{ size, timeoutMs }];
  const isCovered = farDeadlineAtMs !== null && atMs - farDeadlineAtMs < RENEW_DEADLINE_MS;
  // The RM ignores an update of the same size, timeout included. The next round takes the vcore back.
  return timeoutMs === NO_DEADLINE || isCovered ? [] : [{ size: { ...size, vcores: size.vcores + 1 }, timeoutMs }];
}

/** Under the expired deadline each heartbeat preempts whatever does not fit, so a second call replaces it at once. */
function preemptTo({ vcores, memoryMb }: Resources, floorMb: number): Resize[] {
  const after = { vcores, memoryMb: unmarked(Math.max(memoryMb + 1, floorMb), 1) };
  return [
    { size: { vcores, memoryMb }, timeoutMs: PREEMPT_NOW },
    { size: after, timeoutMs: FAR_DEADLINE_MS },
  ];
}

export const preemptionEventOf = (
  { id: container, unreclaimableBytes }: AllocatedContainer,
  reason: EvictionReason,
  memory: MemoryRequest | null,
): CapacityEvent => ({
  type: 'container_evicted',
  resource: 'memory',
  container,
  route: 'rm',
  reason,
  unreclaimableBytes,
  ...(memory?.causes?.includes(container) && { isCause: true }),
});

function eventsOf(
  { preemption, decommission = [], reason }: Evictions,
  before: EvictionState,
  memory: MemoryRequest | null,
): CapacityEvent[] {
  if (!reason) return [];
  const deadlineMs = DECOMMISSION_MS[reason === 'starved' ? reason : 'planned'];
  const fresh = preemption?.victims.filter(({ id }) => !before.sent?.victims.includes(id)) ?? [];
  return [
    ...decommission.map(
      (container): CapacityEvent => ({ type: 'executor_decommissioned', container, reason, deadlineMs }),
    ),
    ...fresh.map((victim) => preemptionEventOf(victim, reason, memory)),
  ];
}

/** One reading of the node at the RM in, the calls to make out. */
export function planCapacity(
  before: CapacityState,
  sample: CapacitySample,
  { settings, permissions }: CapacityContext,
): CapacityStep {
  const { atMs, node, floor, isFloorStated } = sample;
  const largestMb = floor.largestRequest.memoryMb;
  const alone = updateDesired(before, sample, node.used.memoryMb);
  const mayEvict = permissions.mode === 'enforce';
  const doVcoresCount = before.doVcoresCount || node.used.vcores > node.containers;
  const extra = updateOvercommit(before.overcommit, sample, {
    ceiling: settings.overcommit,
    mayEvict,
    baseMb: alone.memoryMb,
    isOpen: alone.heldMb === null && sample.cpuShare !== null,
    cpuMb: memoryForVcores(sample, alone.cap, doVcoresCount),
  });
  const isUnderLargest = Math.max(floor.size.memoryMb, alone.memoryMb + extra.state.offeredMb) < largestMb;
  const elected = isUnderLargest && !isFloorStated.memoryMb ? updateElection(before.election, sample) : null;
  const isOneOfMany = elected?.election.role === 'keep' && sample.cluster.nodes > SMALL_CLUSTER;
  const role = isOneOfMany && areMostLarge(sample) ? 'shrink' : (elected?.election.role ?? null);
  const staysLarge = role === 'keep' || role === 'leave';
  const floorMb = staysLarge ? largestMb : floor.size.memoryMb;

  const sharedMb = sample.capacity.memoryMb * (sample.cpuShare ?? 1);
  const cpuMb = Math.floor(Math.min(sharedMb, alone.cap?.memoryMb ?? sharedMb));
  const leastMb = staysLarge || isFloorStated.memoryMb ? floorMb : LEAST_MB;
  const fairMb = Math.max(cpuMb, leastMb);
  const { toleratedMb, shortfall } = extra;
  const terms = { settings: settings.eviction, mayEvict, floorMb, fairMb, leastMb, toleratedMb, shortfall };
  const evictions = planEvictions(before.eviction, sample, terms);
  const { keptMb, preemption } = evictions;

  const { memoryMb: desiredMb, ...getDesired } = updateDesired(before, sample, keptMb);
  const overcommit = afterEvictions(extra, sample, evictions);
  const { offeredMb, placedMb } = overcommit;
  const offer = { vcores: vcoresOf(sample, doVcoresCount), memoryMb: Math.max(floorMb, desiredMb + offeredMb) };
  const toldMb = memoryToTell(offer.memoryMb, keptMb, sample, role);
  const isBeyond = settings.overcommit !== undefined && Math.max(offer.memoryMb, keptMb) > sample.capacity.memoryMb;
  const size = {
    vcores: Math.max(offer.vcores, doVcoresCount ? node.used.vcores : 0),
    memoryMb: isBeyond ? markedOvercommitted(toldMb, keptMb) : toldMb,
  };
  const isDecided = sample.cpuShare !== null || getDesired.heldMb !== null;
  const acts = isDecided && permissions.mode !== 'observe';
  // A node that is only waiting for the others' word has seen enough of them stay, and a pod needs the place empty.
  const leastAfterMb = role === 'leave' ? floor.size.memoryMb : floorMb;
  const afterMb = isBeyond ? markedOvercommitted(keptMb, keptMb) : leastAfterMb;
  const calls = preemption ? preemptTo(preemption, afterMb) : acts ? resizeTo(size, before, sample) : [];

  const last = calls.at(-1);
  const deadline = last && { isArmed: false, farDeadlineAtMs: last.timeoutMs === FAR_DEADLINE_MS ? atMs : null };
  // In a large cluster the outcome of an election outlasts the shortage, since another costs a list of all nodes.
  const election = elected?.election ?? { ...before.election, shortSinceMs: null };
  const electionNeeds: Evictions['needs'] = elected?.needsPeers ? ['peers'] : isOneOfMany ? ['load'] : [];
  return {
    state: { ...before, ...getDesired, ...deadline, doVcoresCount, election, eviction: evictions.state, overcommit },
    decision: {
      offer: isDecided ? offer : null,
      keepsLargestRequest: isDecided && role === 'keep',
      calls,
      preempt: preemption?.victims.map(({ id }) => id) ?? [],
      decommission: evictions.decommission ?? [],
      reason: evictions.reason ?? null,
    },
    needs: [...new Set([...(isDecided ? electionNeeds : []), ...evictions.needs])],
    isAwaited: evictions.isAwaited,
    overcommit: {
      ceiling: settings.overcommit ?? null,
      offeredMb,
      placedMb,
      possibleMb: extra.possibleMb,
      bound: extra.bound,
    },
    events: eventsOf(evictions, before.eviction, sample.memory),
  };
}

export const CAPACITY_POLICY: Policy<CapacityContext, CapacitySample, CapacityStep, CapacityDecision> = {
  initial: INITIAL_CAPACITY_STATE,
  step: planCapacity,
  decisionOf: ({ decision }) => decision,
  lacksContainers: ({ needs }) => needs.includes('containers'),
};
