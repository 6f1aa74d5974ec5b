// The real policy on a model of a large node, whose victims take time to free their memory.
import fc from 'fast-check';
import { INITIAL_MEMORY_STATE, stepMemory } from '../../../../dist/resources/memory/policy/step.js';
import { container, EVICTION } from './model-node.js';

export const GIB = 2 ** 30;
export const CONTAINER_GIB = 32;
// From a sample to the first free page: a list of the containers, the signal and the thread that releases.
const KILL_MS = 20;
// From the wish to the NodeManager's kill: the call, a heartbeat, and its wait after SIGTERM.
const PREEMPT_MS = 1500;
const CALM_MS = 2000;

/**
 * YARN holds about half of the node. After a calm start, a pod takes `claimGib` at `takesGibPerSecond`.
 * Returns what was evicted, the least that was ever available, and when the first victim began to free.
 */
export function simulate(load, forMs = 5000) {
  const { nodeGib, availableGib, claimGib = 0, takesGibPerSecond = 1, freesGibPerSecond = 5, canPreempt = true } = load;
  const count = nodeGib / 2 / CONTAINER_GIB;
  const freesFromMs = new Map();
  const result = { killed: 0, preempted: 0, lowestGib: availableGib, firstFreesMs: null, plan: null };
  const endMs = CALM_MS + (claimGib / takesGibPerSecond) * 1e3 + forMs;
  const all = { headroom: null, thresholds: [], eviction: EVICTION };
  let state = INITIAL_MEMORY_STATE;
  let dueAtMs = 0;
  for (let atMs = 0; atMs < endMs; atMs += 5) {
    const freedGib = (id) => (Math.max(0, atMs - (freesFromMs.get(id) ?? atMs)) * freesGibPerSecond) / 1e3;
    const ids = Array.from({ length: count }, (_, index) => String(index + 1));
    const heldGib = ids.map((id) => Math.max(0, CONTAINER_GIB - freedGib(id)));
    const yarnGib = heldGib.reduce((sum, gib) => sum + gib);
    const takenGib = Math.min(claimGib, (Math.max(0, atMs - CALM_MS) * takesGibPerSecond) / 1e3);
    const leftGib = availableGib - takenGib + count * CONTAINER_GIB - yarnGib;
    result.lowestGib = Math.min(result.lowestGib, leftGib);
    if (leftGib <= 0) break;
    if (atMs < dueAtMs) continue;

    const [availableBytes, unreclaimableBytes] = [leftGib * GIB, yarnGib * GIB];
    const sample = {
      atMs,
      node: { atMs, totalBytes: nodeGib * GIB, availableBytes, freeBytes: availableBytes, activeCacheBytes: 0 },
      yarn: { unreclaimableBytes, cacheBytes: 0, activeCacheBytes: 0, dirtyBytes: 0, metLimitAtMs: -Infinity },
      yarnUnreclaimableBytes: unreclaimableBytes,
      podsUnreclaimableBytes: nodeGib * GIB - availableBytes - unreclaimableBytes,
      pods: [],
      containers: heldGib.flatMap((gib, index) => (gib > 0 ? container(index + 1, gib * 1024) : [])),
      capabilities: { limit: 'soft', canReclaim: true },
    };
    const step = stepMemory(state, sample, all, { mode: 'enforce', canPreempt });
    [state, dueAtMs, result.plan] = [step.state, atMs + step.paceMs, step.plan];
    for (const [route, delayMs, victims] of [
      ['killed', KILL_MS, step.plan.killed],
      ['preempted', PREEMPT_MS, step.plan.preempt],
    ]) {
      for (const id of victims) {
        if (!freesFromMs.has(id)) result[route]++;
        freesFromMs.set(id, Math.min(freesFromMs.get(id) ?? Infinity, atMs + delayMs));
      }
    }
  }
  const firstMs = Math.min(...freesFromMs.values());
  return { ...result, evicted: freesFromMs.size, firstFreesMs: Number.isFinite(firstMs) ? firstMs - CALM_MS : null };
}

/** The fewest victims that keep the pod alive, if all begin to free at `fromMs` of a surge whose size is known. */
export function leastInTime({ nodeGib, availableGib, claimGib, takesGibPerSecond, freesGibPerSecond }, fromMs) {
  const freeingSeconds = Math.max(0, claimGib / takesGibPerSecond - fromMs / 1e3);
  if (claimGib < availableGib) return 0;
  const least = Math.floor((claimGib - availableGib) / Math.min(CONTAINER_GIB, freesGibPerSecond * freeingSeconds)) + 1;
  return least <= nodeGib / 2 / CONTAINER_GIB ? least : Infinity;
}

const between = (least, most) => fc.noBias(fc.nat(1000)).map((step) => least + ((most - least) * step) / 1000);

/** Surges of 1 to 40 GiB/s, at most `mostRatio` times as fast as a victim frees, that all of YARN could outrun. */
export const surges = (mostRatio = Infinity) =>
  fc
    .record({
      nodeGib: fc.constantFrom(256, 1024, 2048),
      availableGib: between(8, 68),
      // Of what is available and two containers.
      claimPart: between(0, 1),
      takesGibPerSecond: between(0, Math.log2(40)).map((power) => 2 ** power),
      freesGibPerSecond: between(2, 10),
      canPreempt: fc.boolean(),
    })
    .map(({ claimPart, ...load }) => ({ ...load, claimGib: claimPart * (load.availableGib + 2 * CONTAINER_GIB) }))
    .filter(({ nodeGib, takesGibPerSecond, freesGibPerSecond }) => {
      const ratio = takesGibPerSecond / freesGibPerSecond;
      return ratio <= mostRatio && ratio <= (0.9 * nodeGib) / 2 / CONTAINER_GIB;
    });
