import { quotaCoresOf } from '../cgroup/cpu-files.js';
import { restoreCpu } from '../cgroup/cpu-restore.js';
import { restoreCpusets, widenCpusets } from '../cgroup/cpuset-restore.js';
import { restoreDisk } from '../cgroup/disk-restore.js';
import { restoreMemory } from '../cgroup/memory-files.js';
import { restoreOomScores } from '../cgroup/oom-scores.js';
import { Placement } from '../cgroup/placement.js';
import { inodeOf } from '../cgroup/tree.js';
import { clearMarks } from '../kube/node-marks.js';
import { messageOf } from '../model/errors.js';
import type { Journal } from '../model/journal.js';
import { type CpuOriginals, coresOf } from '../model/settings.js';
import type { Hierarchies } from '../model/topology.js';
import { restoreEgress } from '../network/egress.js';
import { spreadStanding } from '../policy/standing.js';
import { restoreNode } from '../yarn/node-restore.js';

type Change = Parameters<Journal['update']>[0];

/** Undoes what the journal lists. Whatever fails stays in the journal, for another try. */
export class Restore {
  readonly restored: string[] = [];
  private readonly failures: string[] = [];
  /** What is undone, but still listed. On a full disk only the last write may work, since it removes the file. */
  private unwritten: { changes: Change[]; error: string } | undefined;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal,
  ) {}

  get failed(): string[] {
    return this.unwritten ? [...this.failures, this.unwritten.error] : this.failures;
  }

  /** The kernel comes first, and never waits for the network. */
  async everything(): Promise<void> {
    await this.cgroups(this.journal.contents.cgroups);
    await this.forget(() => ({ plannedCores: null }));
    await this.limits();
    await this.oomScores();
    await this.cpusets();
    await this.containers();
    await this.egress();
    await Promise.all([this.node(), this.marks()]);
  }

  /** For a crash or an upgrade: priorities, planned ceilings, adoptions and the offer stay, and so does the journal. */
  async throttleOnly(): Promise<void> {
    const { cgroups, plannedCores } = this.journal.contents;
    const { cpu } = this.hierarchies;
    const present = cgroups.filter(({ path, inode }) => inodeOf(cpu, path) === inode);
    const isOnTop = present.some(
      ({ path, priority, bandwidth }) => priority !== undefined && quotaCoresOf(cpu, path) < coresOf(bandwidth),
    );
    const most = plannedCores === null ? undefined : spreadStanding(plannedCores, present, isOnTop);
    const quotas = present.map(({ priority: _, ...quota }) => quota);
    await this.writeBack(quotas, ({ inode }) => most?.get(inode));
    await this.liftLimits();
    await this.widenCpusets();
  }

  async widenCpusets(): Promise<void> {
    const { cpusets } = this.journal.contents;
    await this.each(
      cpusets ? [cpusets] : [],
      async (one) => (await widenCpusets(this.hierarchies, one, one.standingCpus)) && `the cpuset of ${one.path}`,
    );
  }

  /** The memory limit and the disk caps. */
  async limits(): Promise<void> {
    const done: object[] = await this.liftLimits();
    await this.forget(({ memory, disks }) => ({
      memory: memory.filter((one) => !done.includes(one)),
      disks: disks.filter((one) => !done.includes(one)),
    }));
  }

  /** Before `containers`, since the processes are found by their cgroups. */
  async oomScores(): Promise<void> {
    const done = await this.each(
      this.journal.contents.oomScores,
      async (one) => restoreOomScores(this.hierarchies.cpu, one) && `the OOM scores in ${one.path}`,
    );
    await this.forget(({ oomScores }) => ({ oomScores: oomScores.filter((one) => !done.includes(one)) }));
  }

  async cgroups(originals: CpuOriginals[]): Promise<void> {
    const done = await this.writeBack(originals);
    await this.forget(({ cgroups }) => ({ cgroups: cgroups.filter((one) => !done.includes(one)) }));
  }

  async containers(): Promise<void> {
    const placement = new Placement(this.hierarchies);
    const released = await this.each(this.journal.contents.adopted, async (container) => {
      await placement.release(container);
      return `the processes of ${container.path}`;
    });
    const isDone = released.length === this.journal.contents.adopted.length;
    const removed = await this.each(isDone ? this.journal.contents.created : [], ({ hierarchy, path }) =>
      placement.removeCreated(hierarchy, path),
    );
    await this.forget(({ adopted, created }) => ({
      adopted: adopted.filter((one) => !released.includes(one)),
      created: created.filter((one) => !removed.includes(one)),
    }));
  }

  async cpusets(): Promise<void> {
    const { cpusets } = this.journal.contents;
    const done = await this.each(
      cpusets ? [cpusets] : [],
      async (one) => (await restoreCpusets(this.hierarchies, one)) && `the cpuset of ${one.path}`,
    );
    if (done.length > 0) await this.forget(() => ({ cpusets: null }));
  }

  forgetNode(): Promise<void> {
    return this.forget(() => ({ node: null }));
  }

  private async egress(): Promise<void> {
    const { egress } = this.journal.contents;
    const what = `the egress queues of ${egress?.interface}`;
    const done = await this.each(egress ? [egress] : [], async (one) => (await restoreEgress(one)) && what, what);
    if (done.length > 0) await this.forget(() => ({ egress: null }));
  }

  private async node(): Promise<void> {
    const { node } = this.journal.contents;
    const done = await this.each(
      node ? [node] : [],
      async (original) => {
        const { nodeId, size } = original;
        return (await restoreNode(original)) && `the size of ${nodeId}: ${size.vcores} vcores, ${size.memoryMb} MB`;
      },
      'the node’s size',
    );
    if (done.length > 0) await this.forgetNode();
  }

  private async marks(): Promise<void> {
    const { marked } = this.journal.contents;
    const what = `the marks on the node ${marked?.nodeName}`;
    const done = await this.each(marked ? [marked] : [], async (access) => (await clearMarks(access)) && what, what);
    if (done.length > 0) await this.forget(() => ({ marked: null }));
  }

  private async liftLimits(): Promise<object[]> {
    const { memory, blkio } = this.hierarchies;
    const { contents } = this.journal;
    const limits = await this.each(
      contents.memory,
      async (one) => memory && restoreMemory(memory, one) && `the memory limit of ${one.path}`,
    );
    const caps = await this.each(
      contents.disks,
      async (one) => blkio && restoreDisk(blkio, one) && `the disk caps of ${one.path}`,
    );
    return [...limits, ...caps];
  }

  /** Parents first, since on v1 a child's quota may not exceed its parent's. */
  private writeBack(
    originals: CpuOriginals[],
    mostCores?: (one: CpuOriginals) => number | undefined,
  ): Promise<CpuOriginals[]> {
    return this.each(
      originals.toSorted((a, b) => a.path.length - b.path.length),
      async (one) => restoreCpu(this.hierarchies.cpu, one, mostCores?.(one)) && `the CPU settings of ${one.path}`,
    );
  }

  /** Returns the items that need no further try. `undo` names what it put back, if anything. */
  private async each<Item extends object>(
    items: Item[],
    undo: (item: Item) => Promise<unknown>,
    name?: string,
  ): Promise<Item[]> {
    const done: Item[] = [];
    for (const item of items) {
      try {
        const what = await undo(item);
        if (typeof what === 'string') this.restored.push(what);
        done.push(item);
      } catch (error) {
        this.failures.push(`${'path' in item ? item.path : name}: ${messageOf(error)}`);
      }
    }
    return done;
  }

  private async forget(change: Change): Promise<void> {
    const all = (): Change[] => [...(this.unwritten?.changes ?? []), change];
    try {
      await this.journal.update((contents) =>
        all().reduce((sum, one) => Object.assign(sum, one(sum)), { ...contents }),
      );
      this.unwritten = undefined;
    } catch (error) {
      this.unwritten = { changes: all(), error: messageOf(error) };
    }
  }
}
