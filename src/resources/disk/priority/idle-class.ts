// The I/O priority is a thread's own, and its new threads and children inherit it.

import { setImmediate as yieldToNode } from 'node:timers/promises';
import * as v from 'valibot';
import { enclosingPod } from '../../../cgroup/discovery/pod-paths.js';
import { childrenOf, isDaemonsChild, membersOf, subtreeOf } from '../../../cgroup/tree.js';
import { CgroupPath, type JournalSection, Whole } from '../../../journal/section.js';
import { system } from '../../../kernel/addon.js';
import { readProc, readStat } from '../../../kernel/processes.js';
import { unlessGone } from '../../../model/errors.js';
import type { Journal } from '../../../model/interfaces/journal.js';
import type { Hierarchy } from '../../../model/topology.js';

const CLASS_SHIFT = 13;
const CLASS = { none: 0, idle: 3 };
// The idle class ignores its level, and `ionice` gives it 0 or 7. So this one tells the daemon's doing, inherited or not.
const LOWERED = (CLASS.idle << CLASS_SHIFT) | 6;
const MOST_ANCESTORS = 32;
// For one container, and four times as many in all. Any further thread will get its process's priority back.
const MOST_ORIGINALS = 64;
const MOST_PASSES = 10;

interface IdleClass {
  /** In the cpu hierarchy: YARN's cgroup with all beneath it, and the services' own, where their children start. */
  yarn: string[];
  services: string[];
  /** Only of the threads that differ from their process or its parent. Without any, a thread had no priority. */
  originals: { tid: number; startTime: number; priority: number }[];
}

export interface IdleClassJournal {
  idleClass: IdleClass | null;
}

const NOTHING: IdleClass = { yarn: [], services: [], originals: [] };

function priorityOf(tid: number): number | undefined {
  const priority = unlessGone(() => system().ioPriority(tid));
  // Older kernels report a level for no class, and then refuse it.
  return priority !== undefined && priority >> CLASS_SHIFT === CLASS.none ? 0 : priority;
}

const isLive = ({ tid, startTime }: IdleClass['originals'][number]): boolean => readStat(tid)?.startTime === startTime;

/** What the thread had, or would have inherited. */
function originalOf(tid: number, originals: IdleClass['originals']): number {
  for (let [id, steps] = [tid, 0]; id > 0 && originals.length > 0 && steps < MOST_ANCESTORS; steps++) {
    const own = originals.find((one) => one.tid === id);
    if (own) return own.priority;
    const [, process, parent] = /^Tgid:\s*(\d+).*^PPid:\s*(\d+)/ms.exec(readProc(id, 'status') ?? '') ?? [];
    id = Number(Number(process) === id ? parent : process);
  }
  return 0;
}

export const threadsIn = (cpu: Hierarchy, top: string, levels?: number): number[] =>
  subtreeOf(cpu, top, levels).flatMap((path) => membersOf(cpu, path, 'threads'));

/** Returns whether any had to be moved. One that is in the idle class by its own choice is left alone. */
export async function lowerThreads(
  journal: Journal<IdleClassJournal>,
  [kind, path]: [kind: 'yarn' | 'services', path: string],
  list: () => number[],
): Promise<boolean> {
  const high = list().flatMap((tid) => {
    const priority = priorityOf(tid);
    return priority === undefined || priority >> CLASS_SHIFT === CLASS.idle ? [] : { tid, priority };
  });
  // Threads that inherited the class have to be found again too.
  if (high.length === 0 && (!journal.contents.idleClass || journal.contents.idleClass[kind].includes(path)))
    return false;
  await journal.update(({ idleClass }) => {
    const before = idleClass ?? NOTHING;
    const originals = [...before.originals];
    for (const { tid, priority } of high) {
      if (originals.length >= before.originals.length + MOST_ORIGINALS) break;
      if (priority !== originalOf(tid, originals))
        originals.unshift({ tid, startTime: readStat(tid)?.startTime ?? 0, priority });
    }
    const isCurrent = (one: IdleClass['originals'][number]): boolean =>
      originals.find(({ tid }) => tid === one.tid) === one && isLive(one);
    const kept = originals.length > before.originals.length ? originals.filter(isCurrent) : originals;
    kept.splice(0, kept.length - 4 * MOST_ORIGINALS);
    return { idleClass: { ...before, [kind]: [...new Set([...before[kind], path])], originals: kept } };
  });
  // They are listed again, since an id may have passed to another thread during the write.
  const journalled = new Set(high.map(({ tid }) => tid));
  for (const tid of list()) if (journalled.has(tid)) unlessGone(() => system().setIoPriority(tid, LOWERED));
  return high.length > 0;
}

/** Returns whether it moved any. It leaves the journal as it is. */
export async function restoreThreads(
  cpu: Hierarchy,
  { yarn, services, originals: all }: IdleClass,
  elsewhere: string[] = [],
): Promise<boolean> {
  const originals = all.filter(isLive);
  // It goes on while it finds any, since a thread can start another just before its own turn.
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    let count = 0;
    const paths = [
      ...services.flatMap((path) => [path, ...childrenOf(cpu, path).filter(isDaemonsChild)]),
      ...yarn.flatMap((path) => subtreeOf(cpu, path)),
      ...elsewhere,
    ];
    for (const path of paths) {
      const lowered = membersOf(cpu, path, 'threads').filter((tid) => priorityOf(tid) === LOWERED);
      for (const tid of lowered) unlessGone(() => system().setIoPriority(tid, originalOf(tid, originals)));
      count += lowered.length;
      await yieldToNode();
    }
    if (count === 0) return pass > 0;
  }
  return true;
}

const Original = v.object({ tid: Whole, startTime: Whole, priority: v.pipe(Whole, v.maxValue(0xffff)) });

export const IDLE_CLASS_SECTION: JournalSection<IdleClassJournal> = {
  schema: {
    idleClass: v.optional(
      v.nullable(v.object({ yarn: v.array(CgroupPath), services: v.array(CgroupPath), originals: v.array(Original) })),
      null,
    ),
  },
  empty: { idleClass: null },

  async undo(restore) {
    const what = 'the I/O priority of YARN’s threads';
    const { cpu } = restore.hierarchies;
    // A container that inherited the class may have been moved anywhere. A pod's threads are never touched.
    const outsidePods = (): string[] => subtreeOf(cpu, '/').filter((path) => !enclosingPod(path));
    const undo = async (one: IdleClass): Promise<unknown> => (await restoreThreads(cpu, one, outsidePods())) && what;
    if (await restore.one(restore.contents.idleClass, undo, what)) await restore.forget(() => ({ idleClass: null }));
  },

  /** Nothing would keep the floor, and the services have timeouts to meet. */
  async lift(restore) {
    const undo = (one: IdleClass): Promise<unknown> => restoreThreads(restore.hierarchies.cpu, { ...one, yarn: [] });
    await restore.one(restore.contents.idleClass, undo, 'the I/O priority of Hadoop’s services');
  },
};
