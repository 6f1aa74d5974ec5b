import type { PlannedCeiling } from '../../../model/ceilings.js';
import type { MemoryRequest } from '../../../model/eviction.js';
import type { Rate } from '../../../model/timing/pacing.js';

// All nodes share one budget of calls to the RM. A node's turn is the time in which it may make this many: a read and
// a resize as a matter of routine, and the rest for what is urgent, and for the ripple that chance leaves.
const CALLS_A_TURN = 4;
// A start reads the RM's settings too, and a failure looks for the active one again.
const TURNS = { start: 7, failure: 2 };
// Eight gaps of a second are then under a tenth of a turn.
const SLOW_TURN_MS = 100_000;
// After a failover the RM counts its nodes from zero.
const MOST_SHRINKING = 0.9;
// A node that has never reached the RM takes the cluster to be as large as they come.
const ASSUMED_NODES = 5000;
// Hadoop 3.4.2 took 0.8 ms of CPU time to report one node, and 0.17 ms for each node of a list, from 50 to 5,000.
const NODES_A_CALL = 5;

/** What a node wants the RM to know. */
export interface ResourceRequests {
  cpuShare: number | null;
  memory: Omit<MemoryRequest, 'excessBytes'> | null;
}

export const turnMsOf = (nodes: number, callsPerSecond: number): number =>
  (CALLS_A_TURN * nodes * 1e3) / callsPerSecond;

/** The first word is two calls, so one in each such turn takes half of the budget. */
export const firstWordTurnMs = (callsPerSecond: number): number => turnMsOf(ASSUMED_NODES, callsPerSecond);

/** What a list of all nodes costs the RM, in usual calls. */
export const listCallsOf = (nodes: number): number => 1 + nodes / NODES_A_CALL;

/** If every node listed all this often, they would take a quarter of the budget. */
export const listEveryMsOf = (nodes: number, callsPerSecond: number): number =>
  turnMsOf(nodes, callsPerSecond) * listCallsOf(nodes);

export const followNodeCount = (before: number, counted: number): number =>
  Math.max(1, counted, Math.floor(MOST_SHRINKING * before));

/** `random` is from 0 to 1, here and below. */
export const startDelayMs = (turnMs: number, random: number): number => TURNS.start * turnMs * random;

/**
 * Between the reads of the RM's settings. Sent together, the chance meeting of a few nodes would fill a second's
 * budget. A second apart they fall into different seconds, and a node whose turn is short cannot wait so long.
 */
export const readGapMs = (turnMs: number): number => (turnMs < SLOW_TURN_MS ? 0 : 1000);

export function restMs(wantedMs: number, turnMs: number, hasFailed: boolean, random: number): number {
  return Math.max(wantedMs * (0.8 + 0.4 * random), turnMs * (hasFailed ? TURNS.failure : 1) * (0.5 + random));
}

/** How often a node may call out of turn for a fall of its own. */
export const fallRate = (turnMs: number): Rate => ({ burst: 3, periodMs: 2 * turnMs });

/** A leap in online load makes every node fall at once, and each takes the fall for its own. */
export const fallDelayMs = (turnMs: number, random: number): number => 0.1 * turnMs * random;

/** After that, so that nodes which starve together do not take each other's memory for room. */
export const moveDelayMs = (turnMs: number, random: number): number => turnMs * (0.1 + 0.3 * random);

/** Changes when the RM has something new to be told. */
export function changeKeyOf(plan: ResourceRequests['memory'] | undefined): string {
  return plan ? [plan.offerShare, plan.admission, plan.preempt, plan.killed, plan.pressure !== null].join(' ') : '';
}

export const isShort = ({ memory }: ResourceRequests): boolean => Boolean(memory?.pressure);

/** A pod is waiting for containers to go. */
export const isEmergency = ({ memory }: ResourceRequests): boolean =>
  (memory?.preempt.length ?? 0) + (memory?.killed.length ?? 0) > 0;

export function isFall(before: ResourceRequests, now: ResourceRequests): boolean {
  const isOpen = ({ memory }: ResourceRequests): boolean => (memory?.admission ?? 'open') === 'open';
  return (
    (now.cpuShare ?? 1) < (before.cpuShare ?? 1) ||
    (now.memory?.offerShare ?? 1) < (before.memory?.offerShare ?? 1) ||
    (isOpen(before) && !isOpen(now))
  );
}

export function hasLowerCeiling(before: PlannedCeiling[], now: PlannedCeiling[]): boolean {
  const figureOf = ({ size }: PlannedCeiling): number => ('fraction' in size ? size.fraction : size.amount);
  return now.some((one) => {
    const old = before.find(({ name, resource }) => name === one.name && resource === one.resource);
    return !old || figureOf(one) < figureOf(old);
  });
}
