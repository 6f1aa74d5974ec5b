import { readLimitBytes, readMemory } from '../../../cgroup/controllers/memory-stat.js';
import { isBestEffort } from '../../../cgroup/discovery/pod-paths.js';
import type { KubePod } from '../../../model/kube.js';
import { type Hierarchy, isWithin, pathsByUid, type Topology } from '../../../model/topology.js';

/** Of a pod that only the kernel shows. No request is above its limit, and a BestEffort pod has none. */
function mostRequestedBytes(memory: Hierarchy, paths: string[]): number {
  const limitBytes = Math.min(...paths.map((path) => readLimitBytes(memory, path)));
  return Number.isFinite(limitBytes) || !paths.some(isBestEffort) ? limitBytes : 0;
}

/**
 * What pods have requested and do not use yet, with all of it for those that have not started. It is infinite if any
 * pod's request is unknown.
 */
export function readPromisedBytes(
  memory: Hierarchy,
  { pods, nodeManagerPath = '/' }: Pick<Topology, 'pods' | 'nodeManagerPath'>,
  listed: readonly KubePod[],
  nodeManagers: readonly KubePod['nodeManager'][],
): number {
  const cgroups = pathsByUid(pods);
  const requests = new Map<string, number>();
  for (const { cgroupUid, requests: own, batchRequests, nodeManager } of listed)
    requests.set(cgroupUid, nodeManagers.includes(nodeManager) ? 0 : batchRequests.memory || own.memory);
  for (const [uid, paths] of cgroups) {
    // What the NodeManager's pod requests is YARN's own.
    if (paths.some((path) => isWithin(nodeManagerPath, path))) requests.set(uid, 0);
    else if (!requests.has(uid)) requests.set(uid, mostRequestedBytes(memory, paths));
  }
  const usedBytes = (uid: string): number =>
    (cgroups.get(uid) ?? []).reduce((sum, path) => sum + (readMemory(memory, path)?.unreclaimableBytes ?? 0), 0);
  return [...requests].reduce((sum, [uid, bytes]) => sum + (bytes > 0 ? Math.max(0, bytes - usedBytes(uid)) : 0), 0);
}
