import { dirname } from 'node:path';
import { type Cgroup, type CgroupHints, type Hierarchies, lineage, type YarnCgroup } from '../../model/topology.js';
import { quotaCoresOf } from '../controllers/cpu-files.js';
import { inodeOf, isAbandoned, isContainer, isDaemonsChild, readFile, subtreeOf } from '../tree.js';
import { isPodTier } from './pod-paths.js';
import type { ScanMemo } from './scan-memo.js';

/** The quotas in and above YARN's cgroup, which decide how it can be limited. Null if it does not exist. */
export function describeYarn(
  hierarchies: Hierarchies,
  path: string,
  hints: CgroupHints,
  memo?: ScanMemo,
): YarnCgroup | null {
  const { cpu } = hierarchies;
  const inode = inodeOf(cpu, path);
  if (inode === undefined) return null;
  const isSkipped = (child: string): boolean => !hints.isStrict && memo !== undefined && memo.isPlain(child);
  const below = cpu.version === 1 ? subtreeOf(cpu, path, undefined, isSkipped).slice(1) : [];
  const capped = new Set(below.filter((child) => Number.isFinite(quotaCoresOf(cpu, child))));
  for (const [at, child] of below.entries()) {
    const isLeaf = !below[at + 1]?.startsWith(`${child}/`);
    if (isLeaf && isContainer(child) && !capped.has(child)) memo?.notePlain(child);
  }
  const hasProcesses = (cgroup: string): boolean => Boolean(readFile(cpu, cgroup, 'cgroup.procs')?.trim());
  const hasOwnersQuota = [...capped].some((child) => !isDaemonsChild(child));
  // Only its own quota can hold back the processes of the top cgroup.
  const isStrict = cpu.version === 1 && (hints.isStrict ?? hasOwnersQuota) && !hasProcesses(path);
  // Until a container runs, the NodeManager may still be about to write its quota.
  const runs = (child: string): boolean => subtreeOf(cpu, child).some(hasProcesses);
  const depth = lineage(path).length;
  const cappedChildren = below.flatMap((child): Cgroup[] => {
    const counts = capped.has(child) || (isStrict && dirname(child) === path && runs(child));
    // Each takes a share of the limit, which one that the NodeManager failed to remove would waste.
    const isLeftover = isStrict && counts && isAbandoned(cpu, lineage(child)[depth] ?? child);
    const childInode = counts && !isLeftover ? inodeOf(cpu, child) : undefined;
    return childInode === undefined ? [] : [{ path: child, inode: childInode }];
  });
  const parentCores = Math.min(...lineage(dirname(path)).map((above) => quotaCoresOf(cpu, above)));
  const tierPath =
    cpu.version === 1 && lineage(path).find((above) => isPodTier(above) && /besteffort[^/]*$/.test(above));
  const tier = tierPath ? { hasQuota: Number.isFinite(quotaCoresOf(cpu, tierPath)) } : null;
  const controllers = (['cpuacct', 'memory', 'blkio'] as const).filter(
    (name) => hierarchies[name] && inodeOf(hierarchies[name], path) !== undefined,
  );
  return {
    path,
    inode,
    isStrict,
    cappedChildren,
    controllers,
    parentCores: Number.isFinite(parentCores) ? parentCores : null,
    tier,
  };
}
