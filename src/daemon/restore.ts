import type { Config } from '../config/schema.js';
import { JournalFile } from '../journal/file.js';
import type { Restore } from '../journal/restore.js';
import { KUBE_SECTION } from '../kube/report/journal.js';
import type { Intersection } from '../model/interfaces/intersection.js';
import type { Topology } from '../model/topology.js';
import { CPU_SECTION, undoCgroups } from '../resources/cpu/journal.js';
import { CPUSET_SECTION } from '../resources/cpuset/journal.js';
import { CHILD_CGROUP_SECTION } from '../resources/disk/child-cgroups.js';
import { DISK_SECTION } from '../resources/disk/journal.js';
import { IDLE_CLASS_SECTION } from '../resources/disk/priority/idle-class.js';
import { IO_COST_SECTION } from '../resources/disk/priority/io-cost.js';
import { WEIGHT_SECTION } from '../resources/disk/priority/weights.js';
import { MEMORY_SECTION } from '../resources/memory/journal.js';
import { NETWORK_SECTION } from '../resources/network/journal.js';
import { ADOPTION_SECTION } from '../yarn/adoption/journal.js';
import { NODE_SECTION } from '../yarn/capacity/journal.js';
import { OOM_SECTION } from '../yarn/containers/oom-scores.js';

/** In the order of a restore. What processes carry comes before the adoptions, since they are found by cgroup. */
const SECTIONS = [
  CHILD_CGROUP_SECTION,
  CPU_SECTION,
  MEMORY_SECTION,
  DISK_SECTION,
  WEIGHT_SECTION,
  IO_COST_SECTION,
  IDLE_CLASS_SECTION,
  OOM_SECTION,
  CPUSET_SECTION,
  ADOPTION_SECTION,
  NETWORK_SECTION,
  NODE_SECTION,
  KUBE_SECTION,
] as const;

export type JournalContents = Intersection<(typeof SECTIONS)[number]['empty']>;
export type WholeJournal = JournalFile<JournalContents>;
export type WholeRestore = Restore<JournalContents>;

export const openJournal = (stateDir: string): WholeJournal => new JournalFile(stateDir, SECTIONS);

/** The kernel comes first, and never waits for the network. */
export async function undoAll(restore: WholeRestore): Promise<void> {
  for (const section of SECTIONS) if (!section.isRemote) await section.undo(restore);
  await Promise.all(SECTIONS.map((section) => section.isRemote && section.undo(restore)));
}

/** For a crash or an upgrade: priorities, planned ceilings, adoptions and the offer stay, and so does the journal. */
export async function liftThrottle(restore: WholeRestore, config: Config): Promise<void> {
  for (const section of SECTIONS) await section.lift?.(restore, config);
}

/** Only the CPU's writer inherits originals. Any other would take an earlier run's limit for the original. */
export async function undoEarlierLimits(restore: WholeRestore): Promise<void> {
  for (const section of [MEMORY_SECTION, DISK_SECTION]) await section.undo(restore);
}

/** The control thread inherits the journal's entries for YARN's present cgroups. Any others are restored. */
export async function takeOver(restore: WholeRestore, { yarn }: Topology): Promise<void> {
  const present = yarn ? [yarn, ...yarn.cappedChildren].map(({ inode }) => inode) : [];
  const stale = restore.contents.cgroups.filter(({ inode }) => !present.includes(inode));
  await undoCgroups(restore, stale);
  await undoEarlierLimits(restore);
}
