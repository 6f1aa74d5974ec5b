import { koordletThresholdAt, type Threshold } from '../../model/eviction.js';
import type { KoordinatorSettings } from '../../model/kube.js';
import type { Amount } from '../../model/units.js';

/** `koordinator` is undefined on a node that it does not manage. */
export function foundThresholds(kubelet: readonly Amount[], koordinator: KoordinatorSettings | undefined): Threshold[] {
  const used = koordinator?.memoryEvictThreshold ?? null;
  const own = kubelet.map((available): Threshold => ({ owner: 'kubelet', available }));
  return used === null ? own : [...own, koordletThresholdAt(used)];
}
