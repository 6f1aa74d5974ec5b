import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../config/schema.js';
import { Restore } from '../../journal/restore.js';
import type { Container, ContainerFacts, Observed, RunningContainer, YarnDemand } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { CgroupEvent, Emit } from '../../model/events.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import type { HadoopRest } from '../client/rest.js';
import { flattenNesting } from './nesting.js';
import { OOM_SECTION, type OomJournal } from './oom-scores.js';
import { ContainerWatch } from './watch.js';

// While none comes or goes, a round only looks at one of them again.
const CONTAINERS_MS = { stirred: 2000, calm: 10_000 };
// A container's processes come a moment after its cgroup, and later still on a busy node.
const STIRRED_FOR_MS = 10_000;
// Each container costs a look in two hierarchies.
const NESTING_MS = { least: 5000, each: 300, most: 30_000 };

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
  containerChanges: number;
  observed: Observed | undefined;
}

export interface ContainerOutputs {
  containers: RunningContainers;
  /** Undefined until they have been looked for. */
  running: RunningContainer[] | undefined;
  containerFacts: ContainerFacts | undefined;
  yarnDemand: YarnDemand | undefined;
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<OomJournal>;
}

const STIRRING = ['containerChanges', 'isCpuShort', 'observed', 'topology'] as const;

export function containersTask(
  node: TaskNode<Inputs, ContainerOutputs>,
  { config, hierarchies, journal }: Parts,
  nodeManager: HadoopRest,
): Task<Inputs> {
  const watch = new ContainerWatch(hierarchies, journal, nodeManager);
  let stirredAtMs = monotonicMs();
  let ranAtMs = stirredAtMs;
  const list = (): Container[] => watch.list(node.state.topology.yarn?.path);
  const decommission = (id: string): void => watch.decommission(node.state.topology.yarnPath, id);
  return {
    part: 'memory',
    wakesOn: ['action'],
    notice(before, now) {
      const { action, observed } = now;
      if (before.observed !== observed || before.action !== action)
        watch.observe(action === 'keep' ? undefined : observed);
      if (STIRRING.every((key) => before[key] === now[key])) return;
      stirredAtMs = monotonicMs();
      node.wake(Math.max(0, ranAtMs + CONTAINERS_MS.stirred - stirredAtMs));
    },
    async run() {
      const { action, topology, isCpuShort: isShort } = node.state;
      ranAtMs = monotonicMs();
      const yarnPath = topology.yarn?.path;
      const raisesScores = action === 'keep' && config.memory.prevent;
      try {
        if (action !== 'watch' && !raisesScores) await OOM_SECTION.undo(new Restore(hierarchies, journal));
        await watch.round(yarnPath, { raisesScores, isShort }, (containerFacts) =>
          node.publish({ containerFacts, running: watch.running }),
        );
      } catch (error) {
        throw new Error(`containers cannot be listed, or put first in line for the OOM killer: ${messageOf(error)}`);
      } finally {
        node.publish({ containers: { ids: watch.ids, list, decommission } });
        const yarnDemand = watch.demand(yarnPath, isShort);
        // Each one is copied to the control thread.
        if (!isDeepStrictEqual(yarnDemand, node.state.yarnDemand)) node.publish({ yarnDemand });
      }
      const isCalm = !isShort && watch.isSettled && monotonicMs() - stirredAtMs >= STIRRED_FOR_MS;
      return CONTAINERS_MS[isCalm ? 'calm' : 'stirred'];
    },
  };
}

export function nestingTask(
  node: TaskNode<NodeBasics & Pick<ContainerOutputs, 'containers'>>,
  { cpu, blkio }: Hierarchies,
  emit: Emit<CgroupEvent>,
): Task<NodeBasics & { control: { failures: unknown[] } | undefined }> {
  return {
    part: 'cgroups',
    wakesOn: ['action'],
    notice(_, { control }) {
      // A quota that is out of sight may be what makes a write fail.
      if (control?.failures.length) node.wake(NESTING_MS.least);
    },
    async run() {
      const { action, topology } = node.state;
      if (!topology.yarn || action !== 'keep') return NESTING_MS.least;
      try {
        // Every other limit is inherited.
        for (const tree of blkio?.version === 1 ? [cpu, blkio] : [cpu]) {
          for (const cgroup of await flattenNesting(tree, topology.yarn.path))
            emit({ type: 'nesting_flattened', cgroup });
        }
      } catch (error) {
        throw new Error(`cgroups that a job has nested cannot be removed: ${messageOf(error)}`);
      }
      return Math.min(NESTING_MS.most, Math.max(NESTING_MS.least, NESTING_MS.each * node.state.containers.ids.length));
    },
  };
}
