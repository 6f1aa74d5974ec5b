import type { Container } from '../model/containers.js';
import type { EvictionReason, EvictionSettings, MemoryEvent } from '../model/memory.js';
import type { Mode } from '../model/plan.js';
import { victimsForKilling, victimsForPreemption } from './victims.js';

// How long a dip into the headroom must last. A local kill costs the job a failure, so it waits longer.
const LASTS_MS = { preempt: 250, kill: 1000 };
// How long a killed container is trusted to free its memory, before another is killed in its stead.
const TRUST_MS = { imminent: 150, otherwise: 3000 };
// Until the RM has heard of a kill, it must be kept from filling the place.
const REMEMBER_MS = 5000;
// A victim that is this slow to free its memory is given CPU, for a while.
const LIFT_MS = { after: 30, until: 2000 };

export interface Eviction {
  needSinceMs: number | null;
  asked: { ids: string[]; sinceMs: number } | null;
  killed: { id: string; atMs: number; heapBytes: number }[];
  hasWithheld: boolean;
}

export const NO_EVICTION: Eviction = { needSinceMs: null, asked: null, killed: [], hasWithheld: false };

export interface Need {
  bytes: number;
  reason: EvictionReason;
}

export interface Powers {
  mode: Mode;
  canPreempt: boolean;
}

export interface EvictionStep {
  state: Eviction;
  liftsThrottle: boolean;
  events: MemoryEvent[];
}

export function victimsOf({ asked, killed }: Eviction): string[] {
  return [...(asked?.ids ?? []), ...killed.map(({ id }) => id)];
}

function obstacleTo({ mode, canPreempt }: Powers, { localKills }: EvictionSettings): string | null {
  if (mode !== 'enforce') return `the mode is ${mode}`;
  return canPreempt || localKills ? null : 'no ResourceManager can preempt, and eviction.localKills is false';
}

function evict(
  before: Eviction,
  need: Need,
  living: Container[],
  atMs: number,
  powers: Powers,
  settings: EvictionSettings,
): Pick<EvictionStep, 'state' | 'events'> {
  const { reason } = need;
  const state = { ...before, needSinceMs: before.needSinceMs ?? atMs, asked: null };
  // Any other need has been confirmed already, or cannot wait.
  const lastedMs = reason === 'headroom' ? atMs - state.needSinceMs : Number.POSITIVE_INFINITY;
  const ids = victimsForPreemption(living, need.bytes).map(({ id }) => id);
  if (ids.length === 0 || lastedMs < LASTS_MS.preempt) return { state, events: [] };

  const why = obstacleTo(powers, settings);
  if (why !== null) {
    const events: MemoryEvent[] = before.hasWithheld
      ? []
      : [{ type: 'eviction_withheld', resource: 'memory', containers: ids, reason, why }];
    return { state: { ...state, hasWithheld: true }, events };
  }
  // Each delivery earns the RM its time afresh.
  const isAwaited = before.asked?.ids.every((id) => living.some((one) => one.id === id));
  const sinceMs = before.asked && isAwaited ? before.asked.sinceMs : atMs;
  const isLate = powers.canPreempt
    ? atMs - sinceMs >= settings.patienceMs
    : lastedMs >= Math.min(LASTS_MS.kill, settings.patienceMs);
  if (!settings.localKills || !(isLate || reason === 'oom')) {
    return { state: { ...state, asked: powers.canPreempt ? { ids, sinceMs } : null }, events: [] };
  }
  const victims = victimsForKilling(living, need.bytes);
  return {
    state: { ...state, killed: [...state.killed, ...victims.map(({ id, heapBytes }) => ({ id, atMs, heapBytes }))] },
    events: victims.map(({ id, heapBytes }) => ({
      type: 'container_evicted',
      resource: 'memory',
      container: id,
      route: 'local',
      reason,
      heapBytes,
    })),
  };
}

/** Chooses victims and their route: the RM where there is time, since that costs the job no failure. */
export function followEviction(
  before: Eviction,
  need: Need | null,
  containers: readonly Container[],
  atMs: number,
  powers: Powers,
  settings: EvictionSettings,
): EvictionStep {
  const present = new Map(containers.map((container) => [container.id, container]));
  const killed = before.killed.filter((one) => present.has(one.id) || atMs - one.atMs < REMEMBER_MS);
  const heldBytes = (id: string): number => present.get(id)?.heapBytes ?? 0;
  const trustMs = need?.reason === 'oom' ? TRUST_MS.imminent : TRUST_MS.otherwise;
  const comingBytes = killed.reduce((sum, one) => sum + (atMs - one.atMs < trustMs ? heldBytes(one.id) : 0), 0);

  const living = containers.filter(({ id }) => !killed.some((one) => one.id === id));
  const { state, events } = need
    ? evict({ ...before, killed }, { ...need, bytes: need.bytes - comingBytes }, living, atMs, powers, settings)
    : { state: { ...NO_EVICTION, killed }, events: [] };
  const liftsThrottle = killed.some((one) => {
    const ageMs = atMs - one.atMs;
    return ageMs >= LIFT_MS.after && ageMs < LIFT_MS.until && heldBytes(one.id) > one.heapBytes / 4;
  });
  return { state, liftsThrottle, events };
}
