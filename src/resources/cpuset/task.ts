import { isDeepStrictEqual } from 'node:util';
import type { PlannedLimits } from '../../ceilings/planner.js';
import { childrenOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { Restore } from '../../journal/restore.js';
import { readOnlineCpus } from '../../kernel/cpu-layout.js';
import { isUnderBestEffort, KOORDLET_OWNS_CPUSET } from '../../kube/koordinator/policy/koordlet.js';
import { type CpusetLimits, NO_CPUSET_LIMITS } from '../../model/ceilings.js';
import type { Allocation } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { Emit, SettingEvent } from '../../model/events.js';
import { formatIds, parseIds, without } from '../../model/id-list.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { CoreClearing } from './clearing.js';
import { CPUSET_SECTION } from './journal.js';
import type { CpuDemand, CpusetEvent, CpusetJournal, CpusetPlan, CpusetStatus } from './model.js';
import { NumaBinder } from './numa-binder.js';
import { CpusetPlanner } from './planner.js';
import { cpusOf } from './policy/cores.js';
import { cpusetUnusableReason } from './writer/files.js';
import { CpusetWriter } from './writer/writer.js';

const PACE_MS = { least: 20, usual: 250, idle: 2000, off: 3_600_000 };
// A container's processes come a moment after its cgroup, and its size after them.
const AUDIT_MS = { stirredFor: 3000, calm: 2000 };
const STAND_BACK_MS = 600_000;

interface Inputs extends NodeBasics {
  control: { cpu: CpuDemand } | undefined;
  planned: Pick<PlannedLimits, 'podIndex' | 'hasKoordinator'>;
  cpusetLimits: CpusetLimits;
}

export const usesCpuset = ({ cpuset }: Config): boolean => cpuset.avoidPinned || cpuset.throttle || cpuset.numa;

/** Why YARN's cpuset has to be left alone. */
export function cpusetDisabledReason(
  hierarchies: Hierarchies,
  topology: Topology,
  hasKoordinator: boolean,
): string | null {
  if (topology.refusal) return 'YARN’s cgroup is refused';
  if (hasKoordinator && isUnderBestEffort(topology.yarnPath)) return KOORDLET_OWNS_CPUSET;
  return cpusetUnusableReason(hierarchies, topology.yarnPath);
}

/** Keeps YARN on its CPUs, and its containers on their nodes. These writes can block, so it is not on the control thread. */
export class CpusetTask implements Task<Inputs> {
  readonly part = 'cpuset';
  readonly wakesOn = ['action', 'topology'] as const;
  status: CpusetStatus | null = null;
  private readonly planner: CpusetPlanner;
  private readonly clearing: CoreClearing;
  private binder: NumaBinder | undefined;
  private writer: CpusetWriter | undefined;
  private applied: CpusetPlan | undefined;
  private listing = { text: '', atMs: 0 };
  private auditAtMs = 0;
  private standBackUntilMs = 0;

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'cpusetLimits'>>,
    private readonly parts: { config: Config; hierarchies: Hierarchies; journal: Journal<CpusetJournal> },
    private readonly listAllocations: () => Promise<Allocation[]>,
    private readonly emit: Emit<CpusetEvent | SettingEvent>,
  ) {
    this.clearing = new CoreClearing(parts.hierarchies);
    const failSafe = parseIds(parts.journal.contents.cpusets?.failSafeCpus ?? undefined);
    this.planner = new CpusetPlanner(
      parts.config,
      parts.hierarchies,
      failSafe ? without(readOnlineCpus(), failSafe) : [],
    );
  }

  notice(before: Inputs, now: Inputs): void {
    const [old, cpu] = [before.control?.cpu, now.control?.cpu];
    const follows = this.parts.config.cpuset.throttle || cpu?.needsWholeCores;
    if ((follows && old?.limitCores !== cpu?.limitCores) || old?.needsWholeCores !== cpu?.needsWholeCores)
      this.node.wake();
  }

  async run(): Promise<number> {
    const { state } = this.node;
    const { action } = state;
    try {
      const { clearCores, throttle } = this.parts.config.cpuset;
      const isNeeded = clearCores && !throttle && action === 'keep' && state.control?.cpu.needsWholeCores === true;
      const clearing = this.clearing.update(isNeeded, state.topology, monotonicMs());
      const isUsed = usesCpuset(this.parts.config) || clearing.isOn;
      const isOn = isUsed || clearing.refusal !== null;
      const disabledReason = isUsed ? this.findDisabledReason(state) : (clearing.refusal ?? 'it is off');
      const { cpusets } = this.parts.journal.contents;
      const isStale = disabledReason !== null || action === 'release' || cpusets?.path !== state.topology.yarnPath;
      if (cpusets && isStale && action !== 'watch') await this.release();
      if (disabledReason === null) return await this.control(state, action === 'keep', clearing.isOn);
      this.writer = undefined;
      this.binder = undefined;
      this.publish(NO_CPUSET_LIMITS);
      const contested = monotonicMs() < this.standBackUntilMs;
      this.status = isOn ? { disabledReason, contested, error: null, cpus: null, pinnedCpus: null, numa: null } : null;
      return isOn ? PACE_MS.idle : PACE_MS.off;
    } catch (error) {
      const before = this.status ?? { disabledReason: null, cpus: null, pinnedCpus: null, numa: null };
      this.status = { ...before, error: `YARN’s cpuset cannot be set: ${messageOf(error)}` };
      this.applied = undefined;
      return PACE_MS.usual;
    }
  }

  close(): void {
    this.planner.close();
  }

  private publish(cpusetLimits: CpusetLimits): void {
    if (!isDeepStrictEqual(cpusetLimits, this.node.state.cpusetLimits)) this.node.publish({ cpusetLimits });
  }

  private findDisabledReason({ topology, planned: { hasKoordinator } }: Inputs): string | null {
    if (this.writer?.isContested) this.standBackUntilMs = monotonicMs() + STAND_BACK_MS;
    if (monotonicMs() < this.standBackUntilMs) return 'another program keeps overwriting it';
    if (!topology.yarn && !topology.refusal) return 'YARN has no cgroup yet';
    return cpusetDisabledReason(this.parts.hierarchies, topology, hasKoordinator);
  }

  private async release(): Promise<void> {
    const restore = new Restore(this.parts.hierarchies, this.parts.journal);
    await CPUSET_SECTION.undo(restore);
    this.writer = undefined;
    this.applied = undefined;
    if (restore.failed[0]) throw new Error(restore.failed[0]);
  }

  private async control({ topology, control, planned }: Inputs, acts: boolean, isClearing: boolean): Promise<number> {
    const { training } = planned.podIndex;
    const { config, hierarchies, journal } = this.parts;
    const { yarnPath } = topology;
    const atMs = monotonicMs();
    if (!hierarchies.cpuset) return PACE_MS.idle;
    if (this.writer?.path !== yarnPath)
      this.writer = new CpusetWriter(
        hierarchies.cpu,
        hierarchies.cpuset,
        yarnPath,
        journal,
        this.emit,
        config.cgroups.pods,
      );
    if (config.cpuset.numa) this.binder ??= new NumaBinder(hierarchies, this.listAllocations, this.emit);
    const { writer, binder, planner } = this;
    const isAudit = this.isAuditDue(topology, atMs);
    const given = writer.given('cpus');
    const { cores, free, cpus, reason, limits } = planner.choose(given, topology, control?.cpu, isClearing, atMs);
    const bindings = binder?.plan({ yarnPath, cores, free, mems: writer.given('mems'), training }, isAudit, atMs);
    const narrowed = (ids: number[]): number[] | null => (ids.length > 0 && ids.length < given.length ? ids : null);
    const plan = { cpus: narrowed(cpus), bindings: bindings ?? new Map() };

    const list = formatIds(cpus);
    if (list !== (this.status?.cpus ?? formatIds(given))) this.emit({ type: 'cpuset_changed', cpus: list, reason });
    const pinnedCpus = config.cpuset.avoidPinned ? formatIds(planner.pins.cpus) : null;
    const status = { disabledReason: null, error: planner.error, cpus: list, pinnedCpus, numa: binder?.status ?? null };
    // A fault stands until a write has gone through.
    this.status = { ...status, error: this.status?.error ?? status.error };
    this.publish(limits);
    if (acts && (isAudit || !isDeepStrictEqual(plan, this.applied))) {
      const failSafe = narrowed(cpusOf(free));
      await writer.apply(plan, failSafe && formatIds(failSafe), atMs);
      this.applied = plan;
    }
    this.status = status;
    return Math.max(PACE_MS.least, Math.min(PACE_MS.usual, (binder?.safeForMs ?? Number.POSITIVE_INFINITY) / 2));
  }

  private isAuditDue({ yarn, yarnPath }: Topology, atMs: number): boolean {
    const text = [yarn?.inode, ...childrenOf(this.parts.hierarchies.cpu, yarnPath)].join();
    if (text !== this.listing.text) {
      this.listing = { text, atMs };
      this.auditAtMs = 0;
    }
    if (atMs < this.auditAtMs) return false;
    this.auditAtMs = atMs + (atMs - this.listing.atMs < AUDIT_MS.stirredFor ? PACE_MS.usual : AUDIT_MS.calm);
    return true;
  }
}
