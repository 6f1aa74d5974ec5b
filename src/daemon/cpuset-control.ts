import { isDeepStrictEqual } from 'node:util';
import { cpusetObstacle } from '../cgroup/cpuset-files.js';
import { CpusetKeeper } from '../cgroup/cpuset-keeper.js';
import { childrenOf } from '../cgroup/tree.js';
import type { Config } from '../config/schema.js';
import { readOnlineCpus } from '../host/cpu-layout.js';
import type { Allocation } from '../model/containers.js';
import { type CpusetPlan, type CpusetStatus, NO_CLAIM } from '../model/cpuset.js';
import { messageOf } from '../model/errors.js';
import type { Emit } from '../model/events.js';
import { formatIds, parseIds, without } from '../model/id-list.js';
import type { Journal } from '../model/journal.js';
import type { Action, CpuPlan } from '../model/plan.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { cpusOf } from '../policy/cores.js';
import { isUnderBestEffort, KOORDLET_OWNS_CPUSET } from '../policy/koordlet.js';
import { CpusetPlanner } from './cpuset-planner.js';
import { NumaBinder } from './numa-binder.js';
import { Restore } from './restore.js';

const PACE_MS = { least: 20, usual: 250, idle: 2000, off: 3_600_000 };
// A container's processes come a moment after its cgroup, and its size after them.
const AUDIT_MS = { stirredFor: 3000, calm: 2000 };
const STAND_BACK_MS = 600_000;

export interface CpusetScene {
  topology: Topology;
  cpu: CpuPlan | undefined;
  training: ReadonlySet<string>;
  hasKoordinator: boolean;
}

export const usesCpuset = ({ cpuset }: Config): boolean => cpuset.avoidPinned || cpuset.throttle || cpuset.numa;

/** Why YARN's cpuset has to be left alone. */
export function cpusetRefusal(hierarchies: Hierarchies, topology: Topology, hasKoordinator: boolean): string | null {
  if (topology.refusal) return 'YARN’s cgroup is refused';
  if (hasKoordinator && isUnderBestEffort(topology.yarnPath)) return KOORDLET_OWNS_CPUSET;
  return cpusetObstacle(hierarchies, topology.yarnPath);
}

/** Keeps YARN on its CPUs, and its containers on their nodes. These writes can block, so it is not on the control thread. */
export class CpusetControl {
  status: CpusetStatus | null = null;
  claim = NO_CLAIM;
  private readonly planner: CpusetPlanner;
  private binder: NumaBinder | undefined;
  private keeper: CpusetKeeper | undefined;
  private applied: CpusetPlan | undefined;
  private listing = { text: '', atMs: 0 };
  private auditAtMs = 0;
  private standBackUntilMs = 0;

  constructor(
    private readonly parts: { config: Config; hierarchies: Hierarchies; journal: Journal },
    private readonly listAllocations: () => Promise<Allocation[]>,
    private readonly emit: Emit,
  ) {
    const standing = parseIds(parts.journal.contents.cpusets?.standingCpus ?? undefined);
    this.planner = new CpusetPlanner(
      parts.config,
      parts.hierarchies,
      standing ? without(readOnlineCpus(), standing) : [],
    );
  }

  /** One round. Returns the time until the next. */
  async reconcile(scene: CpusetScene, action: Action): Promise<number> {
    const isOn = usesCpuset(this.parts.config);
    try {
      const idleReason = isOn ? this.findObstacle(scene) : 'it is off';
      const { cpusets } = this.parts.journal.contents;
      const isStale = idleReason !== null || action === 'release' || cpusets?.path !== scene.topology.yarnPath;
      if (cpusets && isStale && action !== 'watch') await this.release();
      if (idleReason === null) return await this.control(scene, action === 'keep');
      [this.keeper, this.binder, this.claim] = [undefined, undefined, NO_CLAIM];
      this.status = isOn ? { idleReason, error: null, cpus: null, pinnedCpus: null, numa: null } : null;
      return isOn ? PACE_MS.idle : PACE_MS.off;
    } catch (error) {
      const before = this.status ?? { idleReason: null, cpus: null, pinnedCpus: null, numa: null };
      this.status = { ...before, error: `YARN’s cpuset cannot be set: ${messageOf(error)}` };
      this.applied = undefined;
      return PACE_MS.usual;
    }
  }

  close(): void {
    this.planner.close();
  }

  private findObstacle({ topology, hasKoordinator }: CpusetScene): string | null {
    if (this.keeper?.isContested) this.standBackUntilMs = monotonicMs() + STAND_BACK_MS;
    if (monotonicMs() < this.standBackUntilMs) return 'another program keeps overwriting it';
    if (!topology.yarn && !topology.refusal) return 'YARN has no cgroup yet';
    return cpusetRefusal(this.parts.hierarchies, topology, hasKoordinator);
  }

  private async release(): Promise<void> {
    const restore = new Restore(this.parts.hierarchies, this.parts.journal);
    await restore.cpusets();
    [this.keeper, this.applied] = [undefined, undefined];
    if (restore.failed[0]) throw new Error(restore.failed[0]);
  }

  private async control({ topology, cpu, training }: CpusetScene, acts: boolean): Promise<number> {
    const { config, hierarchies, journal } = this.parts;
    const [{ yarnPath }, atMs] = [topology, monotonicMs()];
    if (!hierarchies.cpuset) return PACE_MS.idle;
    if (this.keeper?.path !== yarnPath)
      this.keeper = new CpusetKeeper(
        hierarchies.cpu,
        hierarchies.cpuset,
        yarnPath,
        journal,
        this.emit,
        config.cgroups.pods,
      );
    if (config.cpuset.numa) this.binder ??= new NumaBinder(hierarchies, this.listAllocations, this.emit);
    const { keeper, binder, planner } = this;
    const isAudit = this.isAuditDue(topology, atMs);
    const given = keeper.given('cpus');
    const { cores, free, cpus, reason, claim } = planner.choose(given, topology, cpu, atMs);
    const bindings = binder?.plan({ yarnPath, cores, free, mems: keeper.given('mems'), training }, isAudit, atMs);
    const narrowed = (ids: number[]): number[] | null => (ids.length > 0 && ids.length < given.length ? ids : null);
    const plan = { cpus: narrowed(cpus), bindings: bindings ?? new Map() };

    const list = formatIds(cpus);
    if (list !== (this.status?.cpus ?? formatIds(given))) this.emit({ type: 'cpuset_changed', cpus: list, reason });
    const pinnedCpus = config.cpuset.avoidPinned ? formatIds(planner.pins.cpus) : null;
    const status = { idleReason: null, error: planner.error, cpus: list, pinnedCpus, numa: binder?.status ?? null };
    // A fault stands until a write has gone through.
    [this.status, this.claim] = [{ ...status, error: this.status?.error ?? status.error }, claim];
    if (acts && (isAudit || !isDeepStrictEqual(plan, this.applied))) {
      const standing = narrowed(cpusOf(free));
      await keeper.apply(plan, standing && formatIds(standing), atMs);
      this.applied = plan;
    }
    this.status = status;
    return Math.max(PACE_MS.least, Math.min(PACE_MS.usual, (binder?.safeForMs ?? Number.POSITIVE_INFINITY) / 2));
  }

  private isAuditDue({ yarn, yarnPath }: Topology, atMs: number): boolean {
    const text = [yarn?.inode, ...childrenOf(this.parts.hierarchies.cpu, yarnPath)].join();
    if (text !== this.listing.text) [this.listing, this.auditAtMs] = [{ text, atMs }, 0];
    if (atMs < this.auditAtMs) return false;
    this.auditAtMs = atMs + (atMs - this.listing.atMs < AUDIT_MS.stirredFor ? PACE_MS.usual : AUDIT_MS.calm);
    return true;
  }
}
