// What follows from the cluster's view, for the daemon and for `check` alike. Without an API server there is no view.
import { isBestEffort } from '../cgroup/discovery/pod-paths.js';
import type { ClusterView } from '../config/cluster-view.js';
import { type Rules, resolveRules } from '../config/rules.js';
import type { Config } from '../config/schema.js';
import { koordletThresholdAt, type Threshold } from '../model/eviction.js';
import type { PodCgroup } from '../model/topology.js';
import type { Amount } from '../model/units.js';
import { indexPods, type PodIndex } from './policy/pod-index.js';

export const hasKoordinatorIn = (view: ClusterView | undefined): boolean => Boolean(view?.node?.origin);

export function rulesFor(config: Config, view: ClusterView | undefined): Rules {
  return resolveRules(config, config.cpu.tolerance, view?.koordinator.ratio ?? {}, view?.policies[0]?.spec ?? {});
}

export function podIndexFor(config: Config, view: ClusterView | undefined, rules: Rules, pods: PodCgroup[]): PodIndex {
  const { nodeManagerNamespace } = config.kubernetes ?? {};
  const hasKoordinator = hasKoordinatorIn(view);
  const index = indexPods(view?.pods ?? [], pods, { classes: rules.classes, hasKoordinator, nodeManagerNamespace });
  // All that the kernel shows of a pod's class is its QoS tier.
  return view ? index : { ...index, training: new Set(pods.map(({ path }) => path).filter(isBestEffort)) };
}

export const proposedYarnIn = (view: ClusterView | undefined): string | undefined =>
  view?.policies[0]?.spec.cgroupPath ?? view?.koordinator.cgroupPath ?? undefined;

/** What the running kubelet and koordlet have been found to do. */
export interface Evictors {
  kubeletThresholds: readonly Amount[];
  koordletEvicts: boolean;
}

export const EVICTORS_UNSEEN: Evictors = { kubeletThresholds: [], koordletEvicts: true };

/** kubelet's, and koordlet's on a node that Koordinator manages. */
export function thresholdsFor(
  view: ClusterView | undefined,
  { kubeletThresholds: kubelet, koordletEvicts }: Evictors,
): Threshold[] {
  const used = hasKoordinatorIn(view) && koordletEvicts ? (view?.koordinator.memoryEvictThreshold ?? null) : null;
  const own = kubelet.map((available): Threshold => ({ owner: 'kubelet', available }));
  return used === null ? own : [...own, koordletThresholdAt(used)];
}
