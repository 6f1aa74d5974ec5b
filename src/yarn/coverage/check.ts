import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/schema.js';
import { messageOf } from '../../model/errors.js';
import { fail, type Outcome, ok, warn } from '../../model/interfaces/finding.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import type { Adoption } from '../adoption/adoption.js';
import { listContainerIds } from '../client/node-manager.js';
import type { HadoopRest } from '../client/rest.js';
import { countCoverage, findMissing, hierarchiesByResource, isWhole, type Missing } from './count.js';
import { describeGap } from './model.js';

// Long enough for a container that was starting or ending to have done so.
const SECOND_LOOK_MS = 2000;

/** Whether a daemon with this configuration would see, and be able to govern, every container that runs now. */
export async function checkCoverage(
  { hierarchies, topology }: { hierarchies: Hierarchies; topology: Topology },
  config: Config,
  adoption: Adoption,
  nodeManager: HadoopRest,
): Promise<Outcome> {
  const reason = await adoption.findDisabledReason(topology);
  const look = async (): Promise<{ count: number; missing: Missing }> => {
    const { running } = await listContainerIds(nodeManager);
    const adoptable = reason === null ? await adoption.findAdoptable(topology) : undefined;
    const trees = hierarchiesByResource(hierarchies, config.disk.protect);
    const missing = findMissing(trees, topology.yarn?.path, running, (id) => adoptable?.has(id) ?? false);
    return { count: running.length, missing };
  };
  try {
    const first = await look();
    const last = isWhole(first.missing) ? first : await sleep(SECOND_LOOK_MS).then(look);
    if (last.count === 0) return warn('unknown, since no container runs', 'check again while a job runs on this node');
    const gap = describeGap(countCoverage(last.count, first.missing, last.missing), reason);
    return gap ? fail(gap.detail, gap.fix) : ok(`all ${last.count} running containers can be seen and limited`);
  } catch (error) {
    return warn(`unknown, since the NodeManager’s containers cannot be listed: ${messageOf(error)}`);
  }
}
