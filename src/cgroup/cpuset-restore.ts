import type { CpusetOriginals } from '../model/cpuset.js';
import { parseIds } from '../model/id-list.js';
import type { Hierarchies } from '../model/topology.js';
import { delegate, writeCpuset } from './cpuset-files.js';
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
  if (tree[0] && originals.isDelegated) await delegate(cpuset, tree[0], false);
  return isWidened || tree.some(({ original }) => original.origin !== undefined);
}
