import { ContainerCensus, type Counted } from '../cgroup/container-census.js';
import type { ContainerFacts } from '../cgroup/memory-sampler.js';
import { readMemory } from '../cgroup/memory-stat.js';
import { raiseOomScores, readOomOriginals } from '../cgroup/oom-scores.js';
import { PodThreads } from '../cgroup/pod-threads.js';
import type { Container, ContainerTraits } from '../model/containers.js';
import type { Journal } from '../model/journal.js';
import type { ControlStatus } from '../model/status.js';
import type { Hierarchies } from '../model/topology.js';
import { MIB, monotonicMs } from '../model/units.js';
import { isStarved } from '../policy/planned-shrink.js';
import { isMasterProcess } from '../yarn/container-processes.js';
import { hasElasticMemory, listContainers } from '../yarn/node-manager.js';
import type { HadoopRest } from '../yarn/rest.js';
import { merged } from './journal-originals.js';

// A master's environment appears only once its launch script has run, and the NodeManager may be slow to answer.
const LOOKS = 3;
const RECOUNTS = { usual: 1, uncharged: 8 };
const UNCHARGED_BYTES = 32 * MIB;
// The launcher, a shell or two, and the job.
const PROCESSES_TO_ASK = 4;
// A breath of CPU now and then does not end starvation.
const STARVED_GAP_MS = 5000;

/** Finds out about YARN's containers what is too slow for the control thread, and keeps their OOM scores. */
export class ContainerWatch {
  private readonly census: ContainerCensus;
  /** The one that was counted longest ago comes first. */
  private readonly known = new Map<string, ContainerTraits & { looks: number; unchargedBytes: number }>();
  private isElastic = false;
  private areRaised = false;
  private starvedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal,
    private readonly nodeManager: HadoopRest,
  ) {
    this.census = new ContainerCensus(hierarchies);
    this.census.traits = this.known;
  }

  list(yarnPath: string | undefined): Container[] {
    return this.census.take(yarnPath);
  }

  get isStarved(): boolean {
    return monotonicMs() - this.starvedAtMs < STARVED_GAP_MS;
  }

  watchStarving(yarnPath: string | undefined, status: ControlStatus | undefined): void {
    const yarnCores = status?.cpu.usage.yarnCores;
    if (yarnPath === undefined || !status || yarnCores === undefined || (status.offerShare ?? 1) >= 1) return;
    const threads = new PodThreads(this.hierarchies.cpu, yarnPath);
    threads.refresh();
    if (isStarved(threads.countRunnable() ?? 0, yarnCores, status.cpu.nodeCores)) this.starvedAtMs = monotonicMs();
  }

  /** One round. `publish` is called as soon as there is anything to say, since the NodeManager may hang. */
  async round(
    yarnPath: string | undefined,
    raisesScores: boolean,
    publish: (facts: ContainerFacts) => void,
  ): Promise<void> {
    const atMs = monotonicMs();
    const containers = this.countSome(yarnPath, raisesScores && !this.areRaised);
    const unsettled = containers.filter(({ id }) => (this.known.get(id)?.looks ?? 0) < LOOKS);
    const { memory } = this.hierarchies;
    const chargedBytes = (memory && yarnPath && readMemory(memory, yarnPath)?.heapBytes) || 0;
    const heapBytes = [...this.known.values()].reduce((sum, one) => sum + one.unchargedBytes, chargedBytes);
    const tell = (): void => publish({ atMs, heapBytes, traits: this.unusual(), isElastic: this.isElastic });

    await this.findMasters(unsettled);
    tell();
    this.areRaised = false;
    if (raisesScores) await this.raiseScores(containers);
    this.areRaised = raisesScores;
    if (unsettled.length === 0) return;
    // Without a NodeManager, the cgroups say enough.
    await this.askNodeManager().then(tell, () => {});
  }

  /** Every new container, and a few of the others in turn: counting a hundred takes tens of milliseconds. */
  private countSome(yarnPath: string | undefined, isWhole: boolean): Counted[] {
    const paths = new Map(this.census.pathsIn(yarnPath).map((path) => [path.slice(path.lastIndexOf('/') + 1), path]));
    for (const id of this.known.keys()) if (!paths.has(id)) this.known.delete(id);
    // Their own cgroups keep the count of most containers' heaps, and only their OOM scores could have changed.
    const recounts = [...this.known.values()].some(({ unchargedBytes }) => unchargedBytes > UNCHARGED_BYTES)
      ? RECOUNTS.uncharged
      : RECOUNTS.usual;
    const due = [...this.known]
      .filter(([, { looks }], index) => isWhole || index < recounts || looks < LOOKS)
      .map(([id]) => id);
    const fresh = [...paths.keys()].filter((id) => !this.known.has(id));
    return [...due, ...fresh].flatMap((id) => {
      const container = this.census.count(paths.get(id) ?? '');
      const before = this.known.get(id) ?? { isMaster: false, isOpportunistic: false, looks: 0 };
      // To the back of the line.
      this.known.delete(id);
      if (container) this.known.set(id, { ...before, unchargedBytes: container.unchargedBytes });
      return container ?? [];
    });
  }

  /** The others have neither trait, and each entry is copied to the control thread. */
  private unusual(): Map<string, ContainerTraits> {
    return new Map([...this.known].filter(([, { isMaster, isOpportunistic }]) => isMaster || isOpportunistic));
  }

  private async findMasters(containers: Counted[]): Promise<void> {
    for (const { id, processes } of containers) {
      const traits = this.known.get(id);
      if (!traits) continue;
      traits.looks++;
      for (const { pid } of processes.slice(0, PROCESSES_TO_ASK)) traits.isMaster ||= await isMasterProcess(pid);
    }
  }

  private async askNodeManager(): Promise<void> {
    for (const { id, isOpportunistic } of await listContainers(this.nodeManager)) {
      const traits = this.known.get(id);
      if (traits) traits.isOpportunistic = isOpportunistic;
    }
    this.isElastic = await hasElasticMemory(this.nodeManager);
  }

  private async raiseScores(containers: Counted[]): Promise<void> {
    const { cpu } = this.hierarchies;
    const low = containers.flatMap((container) => readOomOriginals(container) ?? []);
    const fresh = low.filter(({ inode }) => !this.journal.contents.oomScores.some((one) => one.inode === inode));
    if (fresh.length > 0) await this.journal.update(({ oomScores }) => ({ oomScores: merged(cpu, oomScores, fresh) }));
    for (const container of low) raiseOomScores(cpu, container);
  }
}
