import type { ClusterView } from '../config/cluster-view.js';
import type { CpusetLimits, Hold } from '../model/ceilings.js';
import type { Task, TaskNode } from '../model/interfaces/task.js';
import type { Topology } from '../model/topology.js';
import type { Evictors } from './cluster-rules.js';
import type { LimitsPlanner, PlannedLimits } from './planner.js';
import type { CeilingsStatus } from './view.js';

// The steps of a schedule's drain, and the end of a hold, are kept to within this.
const TIMED_MS = 1000;

export interface CeilingsInputs extends Evictors {
  topology: Topology;
  cluster: ClusterView | undefined;
  cpusetLimits: CpusetLimits;
}

/** Publishes the planned limits, whenever their inputs or the clock change them. */
export class CeilingsTask implements Task<CeilingsInputs> {
  readonly part = 'ceilings';
  readonly wakesOn = ['topology', 'cluster', 'cpusetLimits', 'kubeletThresholds', 'koordletEvicts'] as const;

  constructor(
    private readonly node: TaskNode<CeilingsInputs, { planned: PlannedLimits }>,
    private readonly planner: LimitsPlanner,
  ) {}

  get status(): CeilingsStatus {
    return { hold: this.planner.hold, forecast: this.planner.forecasts };
  }

  async setHold(hold: Hold | null): Promise<void> {
    await this.planner.setHold(hold);
    this.node.wake(this.run());
  }

  run(): number {
    const { cluster, topology, cpusetLimits } = this.node.state;
    const planned = this.planner.plan(cluster, topology, cpusetLimits, this.node.state);
    this.node.publish({ planned });
    // Without a window or a hold, only the forecast goes by the clock.
    const isTimed = planned.rules.schedules.length > 0 || planned.controlLimits.ceilings.length > 0;
    return isTimed ? TIMED_MS : this.planner.nextPointInMs;
  }

  close(): void {
    this.planner.close();
  }
}
