import type { Config } from '../../config/schema.js';
import type { Observed } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies } from '../../model/topology.js';
import { type ListedContainers, listContainerIds } from '../client/node-manager.js';
import type { HadoopRest } from '../client/rest.js';
import { countCoverage, findMissing, hierarchiesByResource, isWhole, type Missing } from './count.js';
import { removeLeftoverCgroups } from './leftovers.js';
import type { CoverageStatus } from './model.js';

// Each listing makes the NodeManager read every container's log directory. A doubt is settled sooner, but adoption gets
// several rounds first.
const PERIOD_MS = { usual: 30_000, inDoubt: 5000 };

interface Inputs extends NodeBasics {
  observed: Observed | undefined;
}

/** Compares the containers that the NodeManager lists with those in YARN's cgroups, and those that are observed. */
export class CoverageTask implements Task<Inputs> {
  readonly part = 'coverage';
  status: CoverageStatus = { containers: null, error: null };
  private missing: Missing | undefined;
  private hasFailed = false;

  constructor(
    private readonly node: TaskNode<Inputs>,
    private readonly parts: { config: Config; hierarchies: Hierarchies },
    private readonly nodeManager: HadoopRest,
  ) {}

  notice(before: NodeBasics, now: NodeBasics): void {
    if (before.action !== now.action) this.node.wake(PERIOD_MS.inDoubt);
  }

  async run(): Promise<number> {
    const { config, hierarchies } = this.parts;
    const listed = await this.list();
    if (!listed) return this.status.error === null ? PERIOD_MS.inDoubt : PERIOD_MS.usual;
    const { topology, action, observed } = this.node.state;
    const yarnPath = topology.yarn?.path;
    const observedIds = new Set(observed?.containers.map(({ id }) => id));
    const trees = hierarchiesByResource(hierarchies, config.disk.protect);
    const missing = findMissing(trees, yarnPath, listed.running, (id) => observedIds.has(id));
    const isInDoubt = !isWhole(missing) && (!this.missing || isWhole(this.missing));
    // With no earlier count to stand by, a doubt is unknown rather than well.
    const isUnknown = isInDoubt && !this.missing;
    const containers = isUnknown ? null : countCoverage(listed.running.length, this.missing, missing);
    this.status = { containers, error: null };
    this.missing = missing;
    if (yarnPath && action === 'keep') await removeLeftoverCgroups(hierarchies, yarnPath, listed.all);
    return isInDoubt ? Math.max(PERIOD_MS.inDoubt, 2 * (observed?.periodMs ?? 0)) : PERIOD_MS.usual;
  }

  /** One failure may be a restart, or a NodeManager whose pod has not been found yet, so only a second is reported. */
  private async list(): Promise<ListedContainers | undefined> {
    try {
      const listed = await listContainerIds(this.nodeManager);
      this.hasFailed = false;
      return listed;
    } catch (error) {
      this.status = { containers: null, error: this.hasFailed ? messageOf(error) : null };
      this.hasFailed = true;
      return undefined;
    }
  }
}
