import type { CpusetOriginals } from '../model/cpuset.js';
import { codeOf } from '../model/errors.js';
import { parseIds } from '../model/id-list.js';
import type { Hierarchies } from '../model/topology.js';
import { delegate, LISTS, writeCpuset } from './cpuset-files.js';
import { CpusetMirror } from './cpuset-mirror.js';
import { changesFor, differs, type Surveyed, surveyCpusets, writeChanges } from './cpuset-tree.js';

/** Empty if YARN's cgroup is not the one in the journal. */
function journalledTree({ cpuset }: Hierarchies, originals: CpusetOriginals): Surveyed[] {
  const tree = cpuset ? surveyCpusets(cpuset, originals) : [];
  return tree[0]?.isJournalled ? tree : [];
}

/** Unbinds every container, since nothing would do so in time, and gives YARN these CPUs. Returns whether it wrote. */
export async function widenCpusets(
  hierarchies: Hierarchies,
  originals: CpusetOriginals,
  cpus: string | null,
): Promise<boolean> {
  const { cpuset } = hierarchies;
  if (!cpuset) return false;
  const plan = { cpus: parseIds(cpus ?? undefined) ?? null, bindings: new Map() };
  const changes = changesFor(cpuset, journalledTree(hierarchies, originals), plan).filter(differs);
  await writeChanges(cpuset, changes);
  return changes.length > 0;
}

/** Returns whether it changed anything. */
export async function restoreCpusets(hierarchies: Hierarchies, originals: CpusetOriginals): Promise<boolean> {
  const { cpu, cpuset } = hierarchies;
  if (!cpuset) return false;
  // First, so that what is removed below leaves no process with a narrow affinity.
  const isWidened = await widenCpusets(hierarchies, originals, null);
  const tree = journalledTree(hierarchies, originals);
  const mirror = new CpusetMirror(cpu, cpuset, originals.path);
  for (const one of tree.toReversed()) {
    if (one.original.origin !== undefined) await mirror.release(one.original);
    else if (one.isJournalled && one.original.staysPut) await writeCpuset(cpuset, one, 'memory_migrate', '0');
  }
  const [top] = tree;
  // Both are refused once others have come to use the cgroup, which then is theirs.
  const unlessInUse = (error: unknown): void => {
    if (codeOf(error) !== 'EBUSY') throw error;
  };
  if (top && originals.isDelegated) await delegate(cpuset, top, false).catch(unlessInUse);
  if (top && cpuset.version === 1 && top.original.origin === undefined) {
    for (const list of LISTS) if (!top.original[list]) await writeCpuset(cpuset, top, list, '').catch(unlessInUse);
  }
  return isWidened || tree.some(({ original }) => original.origin !== undefined);
}
