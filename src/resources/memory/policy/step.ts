import { amountsOf } from '../../../model/ceilings.js';
import type { Context, Policy } from '../../../model/interfaces/policy.js';
import type { Permissions } from '../../../model/mode.js';
import { NO_OFFER, type Offer, RISE_AFTER_MS, updateOffer } from '../../../model/offer.js';
import { formatBytes, GIB } from '../../../model/units.js';
import type { MemoryCeiling, MemoryDecision, MemoryEvent, MemoryPlan, MemorySample, MemorySettings } from '../model.js';
import { type AdmissionHold, updateAdmission } from './admission.js';
import { type CacheGrants, grantedBytes, NO_GRANTS, podsToScan, updateGrants } from './cache-grants.js';
import { type Eviction, type Need, NO_EVICTION, updateEviction, victimsOf } from './eviction.js';
import { findCauses, type Growth, NO_GROWTH, needsSizes, updateGrowth } from './growth.js';
import { type Reserve, reserveOf } from './headroom.js';
import { slowVictimsOf } from './kills.js';
import { type LimitState, NO_LIMIT, updateLimit } from './limit.js';
import { type Shortage, updateShortage } from './shortage.js';
import { isTight } from './thrashing.js';

// The next sample comes before memory that fills at this rate could run out. One thread was measured to fault in
// about 1 GiB/s, and a node has about a CPU for each 4 GiB, up to what two sockets' memory can take. Faster falls are
// left to the kernel's own alarms.
const WORST_FILL = { leastBytesPerSecond: 8 * GIB, nodesPerSecond: 1 / 4, mostBytesPerSecond: 128 * GIB };
// Pods can only thrash on a full node, and are then read more often.
const PACE_MS = { least: 15, full: 200, most: 500 };
// In a fall, the time that is left is sampled this many times. With huge pages, two threads take 20 MiB in a millisecond.
const IN_A_FALL = { samples: 16, leastMs: 2 };
// A pod that keeps growing is one episode, however many evictions it takes.
const EPISODE_GAP_MS = 1000;

export interface MemoryState {
  atMs: number | null;
  shortage: Shortage | null;
  cacheGrants: CacheGrants;
  limitState: LimitState;
  growth: Growth;
  eviction: Eviction;
  offer: Offer;
  hold: AdmissionHold | null;
  episode: { sinceMs: number; lastMs: number; reason: Need['reason'] } | null;
}

export const INITIAL_MEMORY_STATE: MemoryState = {
  atMs: null,
  shortage: null,
  cacheGrants: NO_GRANTS,
  limitState: NO_LIMIT,
  growth: NO_GROWTH,
  eviction: NO_EVICTION,
  offer: NO_OFFER,
  hold: null,
  episode: null,
};

export interface MemoryStep {
  state: MemoryState;
  plan: MemoryPlan;
  reserve: Reserve;
  /** The pods whose processes are to be looked at. */
  toScan: string[];
  /** The killed containers that are to be given a CPU to exit on. */
  slowVictims: string[];
  isLimitBarred: boolean;
  /** The step is to be taken again, with the containers in its sample. */
  needsContainers: boolean;
  /** The same, for their sizes alone. */
  needsSizes: boolean;
  paceMs: number;
  events: MemoryEvent[];
}

function ceilingsOf(
  { node, yarnUnreclaimableBytes }: MemorySample,
  reserve: Reserve,
  grantBytes: number,
): MemoryCeiling[] {
  const leftBytes = yarnUnreclaimableBytes + node.availableBytes;
  const others = `all but YARN holds ${formatBytes(Math.max(0, node.totalBytes - leftBytes))} of ${formatBytes(node.totalBytes)}`;
  const ceiling = (name: MemoryCeiling['name'], keptBytes: number, purpose: string): MemoryCeiling => ({
    name,
    bytes: Math.max(0, Math.round(leftBytes - keptBytes)),
    reason: `${others}, and ${formatBytes(keptBytes)} is kept ${purpose}`,
  });
  const claimed = grantBytes > reserve.bytes ? [ceiling('pressure', grantBytes, 'for the cache of pods')] : [];
  return [ceiling('headroom', reserve.bytes, 'free'), ...claimed];
}

function plannedCeilings({ controlLimits }: MemorySettings, totalBytes: number): MemoryCeiling[] {
  const all = amountsOf(controlLimits?.ceilings ?? [], 'memory', totalBytes);
  return all.map(({ name, amount, reason }) => ({ name, bytes: Math.round(amount), reason }));
}

const lowestOf = (ceilings: MemoryCeiling[]): MemoryCeiling => ceilings.reduce((a, b) => (b.bytes < a.bytes ? b : a));

function needOf(shortage: Shortage, { open }: CacheGrants, { canPreempt }: Permissions): Need | null {
  const { availableBytes, lackingBytes, criticalBytes, foreseenBytes } = shortage;
  // Only what averts the OOM kill is worth a failure for the job at once.
  if (criticalBytes > 0)
    return { reason: 'oom', wantedBytes: criticalBytes, lackingBytes: criticalBytes, foreseenBytes };
  const grantBytes = open?.evicts ? open.wantBytes - availableBytes : 0;
  const bytes = Math.max(grantBytes, lackingBytes);
  if (grantBytes > 0) return { reason: 'thrashing', wantedBytes: bytes, lackingBytes: bytes, foreseenBytes: 0 };
  const wantedBytes = canPreempt ? shortage.wantedBytes : lackingBytes;
  return wantedBytes > 0 ? { reason: 'headroom', wantedBytes, lackingBytes, foreseenBytes: 0 } : null;
}

/**
 * kubelet counts active cache as used, so YARN's could make it evict a pod. The kernel keeps most of a large cache
 * active, so with the whole headroom as the margin this would reclaim for ever.
 */
function cacheThatAlarmsKubelet({ node, yarn }: MemorySample, { thresholds, marginBytes }: Reserve): number {
  const own = thresholds.flatMap(({ owner, bytes }) => (owner === 'kubelet' ? bytes : []));
  if (own.length === 0 || !yarn) return 0;
  const lackingBytes = Math.max(...own) + marginBytes - (node.availableBytes - node.activeCacheBytes);
  return Math.max(0, Math.min(lackingBytes, yarn.activeCacheBytes));
}

function changes(before: MemoryState, state: MemoryState, plan: MemoryPlan, reserve: Reserve): MemoryEvent[] {
  const events: MemoryEvent[] = [];
  const { target: ceiling, verdicts } = plan;
  if (!before.episode && state.episode && state.shortage) {
    const { availableBytes, fallBytesPerSecond: fall } = state.shortage;
    const evidence = { availableBytes, reserveBytes: reserve.bytes, fallBytesPerSecond: Math.round(fall), verdicts };
    events.push({ type: 'pressure_started', resource: 'memory', reason: state.episode.reason, ...evidence });
  }
  if (plan.reclaimBytes > 0)
    events.push({ type: 'cache_reclaimed', resource: 'memory', bytes: plan.reclaimBytes, ceiling });
  if (plan.limitBytes !== before.limitState.limitBytes) {
    const bytes = { fromBytes: before.limitState.limitBytes, toBytes: plan.limitBytes };
    events.push({ type: 'limit_changed', resource: 'memory', ...bytes, ceiling });
  }
  if (before.episode && !state.episode) {
    const durationMs = before.episode.lastMs - before.episode.sinceMs;
    events.push({ type: 'pressure_ended', resource: 'memory', durationMs });
  }
  if (plan.offerShare !== null && plan.offerShare !== (before.offer.share ?? 1)) {
    const shares = { fromShare: before.offer.share, toShare: plan.offerShare };
    events.push({ type: 'memory_offer_changed', resource: 'memory', ...shares, targetBytes: ceiling.bytes });
  }
  return events;
}

function paceOf(
  { atMs, node, yarn, capabilities }: MemorySample,
  { limitState }: MemoryState,
  reserve: Reserve,
): number {
  if (node.atMs < atMs) return PACE_MS.least;
  const hardLimitBytes = capabilities.limit === 'hard' ? limitState.limitBytes : null;
  const underLimitBytes = (hardLimitBytes ?? Number.POSITIVE_INFINITY) - (yarn?.unreclaimableBytes ?? 0);
  const roomBytes = Math.min(node.availableBytes - reserve.marginBytes, underLimitBytes / 2);
  const mostMs = isTight(node, 2 * reserve.vitalBytes) ? PACE_MS.full : PACE_MS.most;
  const { leastBytesPerSecond, nodesPerSecond, mostBytesPerSecond } = WORST_FILL;
  const fill = Math.min(mostBytesPerSecond, Math.max(leastBytesPerSecond, nodesPerSecond * node.totalBytes));
  return Math.min(mostMs, Math.max(PACE_MS.least, (roomBytes * 1e3) / fill));
}

/** The whole memory policy: one sample in, one plan out. */
export function stepMemory(
  before: MemoryState,
  given: MemorySample,
  settings: MemorySettings,
  permissions: Permissions,
): MemoryStep {
  // The kernel kills what outgrows a hard limit, and this mode promises to end no container.
  const isLimitBarred = permissions.mode === 'throttle' && given.capabilities.limit === 'hard';
  const sample: MemorySample = isLimitBarred
    ? { ...given, capabilities: { ...given.capabilities, limit: 'none' } }
    : given;
  const { atMs, node, yarn, yarnUnreclaimableBytes, containers } = sample;
  const reserve = reserveOf(settings, node);
  const shortage = updateShortage(before.shortage, node, reserve);
  const { cacheGrants, events: excuses } = updateGrants(
    before.cacheGrants,
    sample,
    reserve.vitalBytes,
    settings.controlLimits,
  );
  const grantBytes = grantedBytes(cacheGrants, sample);
  const measured = ceilingsOf(sample, reserve, grantBytes);
  const planned = plannedCeilings(settings, node.totalBytes);
  const ceilings = [...measured, ...planned];
  const room = lowestOf(measured);
  const target = lowestOf(ceilings);

  const nodesNeed = needOf(shortage, cacheGrants, permissions);
  // With nothing of YARN's on the node, a shortage is not its doing.
  const need = yarnUnreclaimableBytes > 0 || containers?.length ? nodesNeed : null;
  const reason = need?.reason ?? (cacheGrants.open ? 'thrashing' : null);
  const { limitState, reclaimBytes } = updateLimit(before.limitState, sample, {
    // A hard limit can end a container, which no plan is worth while the node has room.
    bytes:
      (sample.capabilities.limit === 'soft' ? target : room).bytes -
      (yarnUnreclaimableBytes - (yarn?.unreclaimableBytes ?? 0)),
    unwantedCacheBytes: cacheThatAlarmsKubelet(sample, reserve),
    isPressed: reason !== null,
  });
  const grown = updateGrowth(before.growth, sample, reserve.vitalBytes);
  const { growth, causes } = findCauses(grown, sample, need ? (containers ?? []) : [], reserve.vitalBytes);
  const evicted = updateEviction(before.eviction, need, {
    atMs,
    isStale: node.atMs < atMs,
    isRising: shortage.isRising,
    leadSeconds: reserve.leadSeconds,
    containers: containers ?? [],
    causes,
    permissions,
    settings: settings.eviction,
  });

  // As for CPU, the share is of what YARN could have with the pods idle.
  const podsBytes = sample.podsUnreclaimableBytes + Math.max(0, grantBytes - reserve.bytes);
  const share = podsBytes > 0 ? room.bytes / (room.bytes + podsBytes) : 1;
  const spanMs = atMs - (before.atMs ?? atMs);
  const offer = updateOffer(before.offer, { target: share, podsLeave: share }, atMs, spanMs, {
    riseAfterMs: RISE_AFTER_MS.memory,
  });
  const excessBytes = Math.max(shortage.excessBytes, ...planned.map(({ bytes }) => yarnUnreclaimableBytes - bytes));
  const { hold, admission } = updateAdmission(before.hold, {
    atMs,
    isShort: nodesNeed !== null || excessBytes > 0,
    podsBytes,
    reliefBytes: reserve.headroomBytes,
  });

  const ongoing = before.episode && atMs - before.episode.lastMs < EPISODE_GAP_MS ? before.episode : null;
  const episode = reason ? { sinceMs: before.episode?.sinceMs ?? atMs, lastMs: atMs, reason } : ongoing;
  const state = { atMs, shortage, cacheGrants, limitState, growth, eviction: evicted.state, offer, hold, episode };
  const { asked } = evicted.state;
  const plan = {
    target,
    ceilings,
    pressure: episode?.reason ?? null,
    verdicts: cacheGrants.open ? [cacheGrants.open.verdict] : [],
    limitBytes: limitState.limitBytes,
    reclaimBytes,
    preempt: asked?.ids ?? [],
    ...(asked?.causes && { causes: asked.causes }),
    killed: evicted.state.killed.map(({ id }) => id),
    excessBytes,
    offerShare: offer.share,
    admission,
  };
  return {
    state,
    plan,
    reserve,
    toScan: podsToScan(cacheGrants, atMs),
    slowVictims: slowVictimsOf(evicted.state, atMs),
    isLimitBarred,
    needsContainers: !containers && (nodesNeed !== null || victimsOf(before.eviction).length > 0),
    needsSizes: needsSizes(growth, sample, reserve.vitalBytes, excessBytes > 0),
    paceMs: Math.min(
      plan.killed.length > 0 && need ? PACE_MS.least : paceOf(sample, state, reserve),
      Math.max(IN_A_FALL.leastMs, shortage.leftMs / IN_A_FALL.samples),
    ),
    events: [...excuses, ...changes(before, state, plan, reserve), ...evicted.events],
  };
}

export const MEMORY_POLICY: Policy<Context<MemorySettings>, MemorySample, MemoryStep, MemoryDecision> = {
  initial: INITIAL_MEMORY_STATE,
  step: (state, sample, { settings, permissions }) => stepMemory(state, sample, settings, permissions),
  decisionOf({ plan }) {
    const { limitBytes, offerShare, reclaimBytes, admission, preempt, killed } = plan;
    return { limitBytes, offerShare, reclaimBytes, admission, preempt, killed };
  },
  lacksContainers: ({ needsContainers, plan }, { permissions }) =>
    needsContainers && plan.pressure !== null && permissions.mode === 'enforce',
};
