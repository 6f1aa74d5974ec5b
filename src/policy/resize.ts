import type { Admission } from '../model/memory.js';
import { exceeds, type Resources } from '../model/plan.js';

/**
 * The RM never clears a deadline, so once anyone has sent it one, a shrink with no timeout kills. Only a later
 * deadline is safe, and this is the latest (24.8 days).
 */
export const FAR_DEADLINE_MS = 2 ** 31 - 1;
const NO_DEADLINE = -1;
export const PREEMPT_NOW = 0;
const RENEW_DEADLINE_MS = 86_400_000;

export interface NodeState {
  total: Resources;
  used: Resources;
}

/** What the last resizes established. */
export interface ResizeMemory {
  /** The memory that went with this many vcores when containers had taken them all. */
  cap: Resources | null;
  /** The least that has stayed booked since memory ran short. */
  heldMb: number | null;
  farDeadlineAtMs: number | null;
  /** A preemption has left the RM with an expired deadline. */
  isArmed: boolean;
}

export const NO_RESIZE_MEMORY: ResizeMemory = { cap: null, heldMb: null, farDeadlineAtMs: null, isArmed: false };

export interface ResizeInput {
  atMs: number;
  share: number;
  /** `keptMb` is what stays booked once the victims of an eviction have gone. */
  room: { share: number; admission: Admission; keptMb: number; plannedMb?: number };
  capacity: Resources;
  /** Under the scheduler's minimum, the NodeManager is shut down when it next registers. */
  minimum: Resources;
  node: NodeState;
}

export interface Resize {
  offer: Resources;
  /** Null when the RM needs no call. */
  call: { size: Resources; timeoutMs: number } | null;
  memory: ResizeMemory;
}

export function isSameSize(a: Resources, b: Resources): boolean {
  return a.vcores === b.vcores && a.memoryMb === b.memoryMb;
}

/** A timeout under which this size kills nothing. On a busy node, more may be placed before a shrink arrives. */
export function harmlessTimeoutMs({ used, total }: NodeState, size: Resources): number {
  return exceeds(used, size) || (used.memoryMb > 0 && exceeds(total, size)) ? FAR_DEADLINE_MS : NO_DEADLINE;
}

/**
 * The default calculator places by memory alone, so a node whose vcores are all taken must look full of memory too.
 * The cap stays as containers finish, or the first free vcore would reopen all of the memory.
 */
function followCap(before: ResizeMemory['cap'], input: ResizeInput, vcores: number): ResizeMemory['cap'] {
  const { used } = input.node;
  if (input.share >= 1 || used.vcores === 0) return null;
  if (before?.vcores === vcores) return before;
  // That calculator counts one vcore a container, and lets them outnumber the node's.
  const usedVcores = Math.min(used.vcores, input.capacity.vcores);
  return usedVcores >= vcores ? { vcores, memoryMb: (used.memoryMb * vcores) / usedVcores } : null;
}

function followHold(before: number | null, { admission, keptMb }: ResizeInput['room']): number | null {
  if (admission === 'open') return null;
  return admission === 'held' ? (before ?? keptMb) : Math.min(before ?? keptMb, keptMb);
}

export function planResize(before: ResizeMemory, input: ResizeInput): Resize {
  const { atMs, share, room, capacity, minimum, node } = input;
  const vcores = Math.max(minimum.vcores, Math.round(capacity.vcores * share));
  const cap = followCap(before.cap, input, vcores);
  const heldMb = followHold(before.heldMb, room);
  // A megabyte short, so that a container which finishes leaves no room for its like.
  const admittedMb = heldMb === null ? capacity.memoryMb : heldMb - Number(room.admission === 'closed');
  const memoryMb = Math.min(
    capacity.memoryMb * Math.min(share, room.share),
    cap?.memoryMb ?? admittedMb,
    admittedMb,
    room.plannedMb ?? admittedMb,
  );
  const offer = { vcores, memoryMb: Math.max(minimum.memoryMb, Math.floor(memoryMb + 1e-6)) };

  const timeoutMs = before.isArmed ? FAR_DEADLINE_MS : harmlessTimeoutMs(node, offer);
  const isCovered = before.farDeadlineAtMs !== null && atMs - before.farDeadlineAtMs < RENEW_DEADLINE_MS;
  const hasSize = isSameSize(node.total, offer);
  if (hasSize && (timeoutMs === NO_DEADLINE || isCovered))
    return { offer, call: null, memory: { ...before, cap, heldMb } };
  // The RM ignores an update of the same size, timeout included. The next round takes the megabyte back.
  const size = hasSize ? { ...offer, memoryMb: offer.memoryMb + 1 } : offer;
  const farDeadlineAtMs = timeoutMs === FAR_DEADLINE_MS ? atMs : null;
  return { offer, call: { size, timeoutMs }, memory: { cap, heldMb, farDeadlineAtMs, isArmed: false } };
}

/** Under the expired deadline every heartbeat preempts whatever does not fit, so the next call must replace it. */
export function afterPreemption(before: ResizeMemory): ResizeMemory {
  return { ...before, farDeadlineAtMs: null, isArmed: true };
}
