import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../config/schema.js';
import { Restore } from '../../journal/restore.js';
import type { Container, ContainerFacts, Observed, YarnDemand } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { CgroupEvent, Emit } from '../../model/events.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies } from '../../model/topology.js';
import type { HadoopRest } from '../client/rest.js';
import { flattenNesting } from './nesting.js';
import { OOM_SECTION, type OomJournal } from './oom-scores.js';
import { ContainerWatch } from './watch.js';

const CONTAINERS_MS = 2000;
const NESTING_MS = 5000;

export interface RunningContainers {
  /** As of the last run. */
  ids: string[];
  /** Counts them afresh, which is costly. */
  list(): Container[];
  decommission(id: string): void;
}

export const NO_CONTAINERS: RunningContainers = { ids: [], list: () => [], decommission() {} };

interface Inputs extends NodeBasics, Pick<ContainerOutputs, 'yarnDemand'> {
  /** YARN gets so little CPU that its threads are worth counting. */
  isCpuShort: boolean;
  observed: Observed | undefined;
}

export interface ContainerOutputs {
  containers: RunningContainers;
  containerFacts: ContainerFacts | undefined;
  yarnDemand: YarnDemand | undefined;
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<OomJournal>;
}

export function containersTask(
  node: TaskNode<Inputs, ContainerOutputs>,
  { config, hierarchies, journal }: Parts,
  nodeManager: HadoopRest,
): Task<Inputs> {
  const watch = new ContainerWatch(hierarchies, journal, nodeManager);
  const list = (): Container[] => watch.list(node.state.topology.yarn?.path);
  const decommission = (id: string): void => watch.decommission(node.state.topology.yarnPath, id);
  return {
    part: 'memory',
    wakesOn: ['action'],
    notice(before, { action, observed }) {
      if (before.observed !== observed || before.action !== action)
        watch.observe(action === 'keep' ? undefined : observed);
    },
    async run() {
      const { action, topology, isCpuShort: isShort } = node.state;
      const yarnPath = topology.yarn?.path;
      const raisesScores = action === 'keep' && config.memory.prevent;
      try {
        if (action !== 'watch' && !raisesScores) await OOM_SECTION.undo(new Restore(hierarchies, journal));
        await watch.round(yarnPath, { raisesScores, isShort }, (containerFacts) => node.publish({ containerFacts }));
      } catch (error) {
        throw new Error(`containers cannot be listed, or put first in line for the OOM killer: ${messageOf(error)}`);
      } finally {
        node.publish({ containers: { ids: watch.ids, list, decommission } });
        const yarnDemand = watch.demand(yarnPath, isShort);
        // Each one wakes the control thread.
        if (!isDeepStrictEqual(yarnDemand, node.state.yarnDemand)) node.publish({ yarnDemand });
      }
      return CONTAINERS_MS;
    },
  };
}

export function nestingTask(
  node: TaskNode<NodeBasics>,
  { cpu, blkio }: Hierarchies,
  emit: Emit<CgroupEvent>,
): Task<NodeBasics> {
  return {
    part: 'cgroups',
    wakesOn: ['action'],
    async run() {
      const { action, topology } = node.state;
      if (!topology.yarn || action !== 'keep') return NESTING_MS;
      try {
        // Every other limit is inherited.
        for (const tree of blkio?.version === 1 ? [cpu, blkio] : [cpu]) {
          for (const cgroup of await flattenNesting(tree, topology.yarn.path))
            emit({ type: 'nesting_flattened', cgroup });
        }
      } catch (error) {
        throw new Error(`cgroups that a job has nested cannot be removed: ${messageOf(error)}`);
      }
      return NESTING_MS;
    },
  };
}
