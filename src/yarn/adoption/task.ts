import { isDeepStrictEqual } from 'node:util';
import type { DiscoveryInputs } from '../../cgroup/discovery/topology-watcher.js';
import type { Config } from '../../config/schema.js';
import { Restore } from '../../journal/restore.js';
import type { Observed } from '../../model/containers.js';
import type { Emit } from '../../model/events.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies } from '../../model/topology.js';
import type { HadoopRest } from '../client/rest.js';
import { OOM_SECTION, type OomJournal } from '../containers/oom-scores.js';
import type { NodeManagerAddress } from '../node-manager/pod.js';
import { Adoption } from './adoption.js';
import { ADOPTION_SECTION } from './journal.js';
import type { AdoptionEvent, AdoptionJournal, AdoptionStatus } from './model.js';

const WAIT_MS = 50;
const MOST_WAITS = 100;

type Outputs = Pick<DiscoveryInputs, 'nodeManagerCgroup' | 'createdCgroups'> & { observed: Observed | undefined };

interface Inputs extends NodeBasics, Outputs {
  nodeManager: NodeManagerAddress;
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<AdoptionJournal & OomJournal> & { contents: { idleClass: object | null } };
}

/** Adopts containers or gives them back, and publishes where the NodeManager runs. */
export class AdoptionTask implements Task<Inputs> {
  readonly part = 'adoption';
  readonly wakesOn = ['action'] as const;
  private readonly adoption: Adoption;
  private awaited = 0;

  constructor(
    private readonly node: TaskNode<Inputs, Outputs>,
    private readonly parts: Parts,
    nodeManager: HadoopRest,
    emit: Emit<AdoptionEvent>,
  ) {
    this.adoption = new Adoption(parts.config, parts.hierarchies, parts.journal, nodeManager, emit);
  }

  get status(): AdoptionStatus {
    return this.adoption.status;
  }

  async run(): Promise<number> {
    const { adoption, node } = this;
    const { action } = node.state;
    const releases = action === 'release' || (action === 'keep' && !this.parts.config.yarn.adopt);
    // Once out of YARN's cgroup, a container's threads might not be found to get their I/O priority back.
    if (action === 'release' && this.parts.journal.contents.idleClass && this.awaited++ < MOST_WAITS) return WAIT_MS;
    if (action !== 'release') this.awaited = 0;
    const [failure] = releases ? await this.release() : [];
    adoption.nodeManagerUrl = node.state.nodeManager.url;
    const delayMs = await adoption.reconcile(node.state.topology, action === 'keep');
    const nodeManagerCgroup = { yarnPod: adoption.crowdedPod, nodeManagerPath: adoption.nodeManagerPath };
    if (!isDeepStrictEqual(nodeManagerCgroup, node.state.nodeManagerCgroup)) node.publish({ nodeManagerCgroup });
    const { observed } = adoption;
    if (!isDeepStrictEqual(observed, node.state.observed)) node.publish({ observed });
    const createdCgroups = this.parts.journal.contents.created.length;
    if (createdCgroups !== node.state.createdCgroups) node.publish({ createdCgroups });
    if (failure) throw new Error(`could not restore ${failure}`);
    return delayMs;
  }

  async close(): Promise<void> {
    this.adoption.close();
  }

  /** Returns what failed. */
  private async release(): Promise<string[]> {
    const { hierarchies, journal } = this.parts;
    const { adopted, created } = journal.contents;
    const restore = new Restore(hierarchies, journal);
    if (adopted.length > 0) await OOM_SECTION.undo(restore);
    if (adopted.length + created.length > 0) await ADOPTION_SECTION.undo(restore);
    return restore.failed;
  }
}
