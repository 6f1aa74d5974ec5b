import { join } from 'node:path';
import { isPopulated } from '../../cgroup/tree.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';
import type { Coverage, CoveredResource } from './model.js';

/** The hierarchy through which each resource that is to be protected is seen and limited. */
export function hierarchiesByResource(
  { cpu, memory, blkio }: Hierarchies,
  protectsDisks: boolean,
): [CoveredResource, Hierarchy | undefined][] {
  const disk: [CoveredResource, Hierarchy | undefined][] = protectsDisks ? [['disk', blkio]] : [];
  return [['cpu', cpu], ['memory', memory], ...disk];
}

/** For each resource, the containers that have no process in their cgroup. */
export type Missing = Map<CoveredResource, Set<string>>;

/** `isAdoptable` stands for a container that a daemon would put in its cgroups. */
export function findMissing(
  hierarchies: [CoveredResource, Hierarchy | undefined][],
  yarnPath: string | undefined,
  ids: string[],
  isAdoptable: (id: string) => boolean,
): Missing {
  const isGoverned = (hierarchy: Hierarchy | undefined, id: string): boolean =>
    hierarchy !== undefined &&
    (isAdoptable(id) || (yarnPath !== undefined && isPopulated(hierarchy, join(yarnPath, id))));
  return new Map(
    hierarchies.map(([resource, hierarchy]) => [resource, new Set(ids.filter((id) => !isGoverned(hierarchy, id)))]),
  );
}

export const isWhole = (missing: Missing): boolean => [...missing.values()].every(({ size }) => size === 0);

/** A container that is starting or ending is missing for a moment, so only one that is missing twice counts. */
export function countCoverage(listed: number, before: Missing | undefined, now: Missing): Coverage {
  const governed = [...now].map(([resource, ids]) => {
    const lasting = [...ids].filter((id) => before?.get(resource)?.has(id));
    return [resource, listed - lasting.length];
  });
  return { listed, governed: Object.fromEntries(governed) };
}
