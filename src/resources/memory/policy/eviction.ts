import type { Container } from '../../../model/containers.js';
import type { EvictionReason, EvictionSettings } from '../../../model/eviction.js';
import type { Permissions } from '../../../model/mode.js';
import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';
import { inEvictionOrder, victimsForPreemption } from '../../../yarn/containers/policy/victims.js';
import type { MemoryEvent } from '../model.js';
import {
  comingBytes,
  hasJustStoppedCause,
  type Kills,
  killOf,
  USUAL_FREE_BYTES_PER_SECOND,
  updateKills,
  victimsInTime,
} from './kills.js';

// How long a dip must last. A local kill costs the job a failure, so it waits longer.
const LASTS_MS = { preempt: 250, kill: 1000 };
// The figures of a victim and of the node do not move together.
const SETTLE_MS = 200;
// The smallest offer still takes a container that the RM cannot preempt. Killing each one would burn the job's attempts.
const REFILLED = { firstMs: 30_000, mostMs: 600_000, forgetMs: 600_000 };
// A preemption counts against no job, so it is worth one bystander's work. Two are worth more than one failed attempt.
const MOST_BYSTANDERS = 1;

export interface Eviction extends Kills {
  /** Since when memory has been lacking. */
  needSinceMs: number | null;
  asked: { ids: string[]; sinceMs: number; causes?: string[] } | null;
  hasWithheld: boolean;
  /** Set when a kill for headroom left no container. Until it ends, the next one is left to the RM. */
  cooldown: Backoff | null;
}

export const NO_EVICTION: Eviction = {
  needSinceMs: null,
  asked: null,
  killed: [],
  freeBytesPerSecond: USUAL_FREE_BYTES_PER_SECOND,
  hasWithheld: false,
  cooldown: null,
};

export interface Need {
  reason: EvictionReason;
  /** What the RM is asked for. */
  wantedBytes: number;
  /** The part of it that is worth a local kill. */
  lackingBytes: number;
  /** The part of that which a fall is about to take. */
  foreseenBytes: number;
}

export interface EvictionInput {
  atMs: number;
  /** The node's figures are older than this step, so they do not show what has been freed since. */
  isStale: boolean;
  isRising: boolean;
  leadSeconds: number;
  containers: readonly Container[];
  /** Those whose own growth makes the shortage. */
  causes: readonly string[];
  permissions: Permissions;
  settings: EvictionSettings;
}

export interface EvictionStep {
  state: Eviction;
  events: MemoryEvent[];
}

export function victimsOf({ asked, killed }: Eviction): string[] {
  return [...(asked?.ids ?? []), ...killed.map(({ id }) => id)];
}

function disabledReasonFor({ mode, canPreempt }: Permissions, { localKills }: EvictionSettings): string | null {
  if (mode !== 'enforce') return `the mode is ${mode}`;
  return canPreempt || localKills ? null : 'no ResourceManager can preempt, and eviction.localKills is false';
}

/** Who is to go, and whether the RM can be made to take those and few others. */
function choose(
  living: readonly Container[],
  wantedBytes: number,
  { causes, permissions, settings }: EvictionInput,
): { first: Container[]; cause: Container | undefined; canPreempt: boolean } {
  const ordered = inEvictionOrder(living);
  const place = wantedBytes > 0 ? ordered.findIndex(({ id }) => causes.includes(id)) : -1;
  const isInReach = place <= MOST_BYSTANDERS;
  // Without local kills, the RM's own order is the only way to one that is out of its reach.
  const cause = isInReach || settings.localKills ? ordered[place] : undefined;
  if (cause && !(isInReach && permissions.canPreempt)) return { first: [cause], cause, canPreempt: false };
  const first = cause ? ordered.slice(0, place + 1) : victimsForPreemption(living, wantedBytes);
  // The RM allocates nothing for an opportunistic container, so no size makes it take only those.
  const canPreempt = permissions.canPreempt && !first.every(({ isOpportunistic }) => isOpportunistic);
  return { first, cause, canPreempt };
}

function evict(before: Eviction, need: Need, input: EvictionInput): EvictionStep {
  const { atMs, permissions, settings } = input;
  const { reason } = need;
  const needSinceMs = need.lackingBytes > 0 ? (before.needSinceMs ?? atMs) : null;
  const state = { ...before, needSinceMs, asked: null };
  if (input.isStale) return { state: { ...state, asked: before.asked }, events: [] };

  const living = input.containers.filter(({ id }) => !before.killed.some((one) => one.id === id));
  const stoppedBytes = hasJustStoppedCause(before, atMs) ? need.foreseenBytes : 0;
  const countedBytes = comingBytes(before, atMs, reason === 'oom') + stoppedBytes;
  const due = { bytes: need.lackingBytes - countedBytes, fastBytes: need.foreseenBytes - stoppedBytes };
  const usual = victimsInTime(before, living, due, input);
  const { first, cause, canPreempt } = choose(living, Math.max(need.wantedBytes - countedBytes, usual.length), input);
  const ids = first.map(({ id }) => id);
  // A cause may hold next to nothing that its end would free.
  const isWorthAKill = usual.length > 0 || (cause !== undefined && due.bytes > 0);

  // Any other need has been confirmed already, or cannot wait.
  const lastedMs = reason === 'headroom' ? atMs - (needSinceMs ?? atMs) : Number.POSITIVE_INFINITY;
  const isConfirmed = need.wantedBytes > need.lackingBytes || lastedMs >= LASTS_MS.preempt;
  const isSettling = reason !== 'oom' && before.killed.some((one) => atMs - one.atMs < SETTLE_MS);
  if (ids.length === 0 || isSettling || !isConfirmed || (!canPreempt && !isWorthAKill)) return { state, events: [] };

  const why = disabledReasonFor({ ...permissions, canPreempt }, settings);
  if (why !== null) {
    const events: MemoryEvent[] = before.hasWithheld
      ? []
      : [{ type: 'eviction_withheld', resource: 'memory', containers: ids, reason, why }];
    return { state: { ...state, hasWithheld: true }, events };
  }
  // Each delivery earns the RM its time afresh.
  const isAwaited = before.asked?.ids.every((id) => living.some((one) => one.id === id));
  const sinceMs = before.asked && isAwaited ? before.asked.sinceMs : atMs;
  // What a cause takes meanwhile may never come back, as in tmpfs.
  const waitMs = Math.min(cause ? LASTS_MS.preempt : LASTS_MS.kill, settings.patienceMs);
  const isLate = canPreempt ? atMs - sinceMs >= settings.patienceMs : lastedMs >= waitMs;
  const takesTheLast = reason === 'headroom' && canPreempt && living.length === 1;
  const isSpared = takesTheLast && atMs < (before.cooldown?.untilMs ?? 0);
  if (!settings.localKills || isSpared || !isWorthAKill || !(isLate || reason === 'oom')) {
    const asked = canPreempt ? { ids, sinceMs, ...(cause && { causes: [cause.id] }) } : null;
    return { state: { ...state, asked }, events: [] };
  }
  const kills = (cause ? [cause] : usual).map((victim) => killOf(victim, atMs, cause !== undefined));
  return {
    state: {
      ...state,
      killed: [...state.killed, ...kills],
      cooldown: takesTheLast ? nextBackoff(before.cooldown, atMs, REFILLED) : before.cooldown,
    },
    events: kills.map(({ id, unreclaimableBytes, isCause }) => ({
      type: 'container_evicted',
      resource: 'memory',
      container: id,
      route: 'local',
      reason,
      unreclaimableBytes,
      ...(isCause && { isCause }),
    })),
  };
}

/** Chooses victims and their route: the RM where there is time, since that costs the job no failure. */
export function updateEviction(before: Eviction, need: Need | null, input: EvictionInput): EvictionStep {
  const kills = updateKills(before, input.containers, input.atMs, input.isRising);
  return need
    ? evict({ ...before, ...kills }, need, input)
    : { state: { ...NO_EVICTION, ...kills, cooldown: before.cooldown }, events: [] };
}
