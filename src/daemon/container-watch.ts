import { ContainerCensus, type Counted } from '../cgroup/container-census.js';
import type { Roster } from '../cgroup/memory-sampler.js';
import { raiseOomScores, readOomOriginals } from '../cgroup/oom-scores.js';
import { PodThreads } from '../cgroup/pod-threads.js';
import type { Container, ContainerTraits } from '../model/containers.js';
import type { Journal } from '../model/journal.js';
import type { ControlStatus } from '../model/status.js';
import type { Hierarchies } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { isStarved } from '../policy/planned-shrink.js';
import { isMasterProcess } from '../yarn/container-processes.js';
import { hasElasticMemory, listContainers } from '../yarn/node-manager.js';
import type { HadoopRest } from '../yarn/rest.js';
import { merged } from './journal-originals.js';

// A master's environment appears only once its launch script has run, and the NodeManager may be slow to answer.
const LOOKS = 3;
// The launcher, a shell or two, and the job.
const PROCESSES_TO_ASK = 4;
// A breath of CPU now and then does not end starvation.
const STARVED_GAP_MS = 5000;

/** Finds out about YARN's containers what is too slow for the control thread, and keeps their OOM scores. */
export class ContainerWatch {
  private readonly census: ContainerCensus;
  private known = new Map<string, ContainerTraits & { looks: number }>();
  private isElastic = false;
  private starvedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal,
    private readonly nodeManager: HadoopRest,
  ) {
    this.census = new ContainerCensus(hierarchies);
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
  async round(yarnPath: string | undefined, raisesScores: boolean, publish: (roster: Roster) => void): Promise<void> {
    const atMs = monotonicMs();
    const containers = this.census.take(yarnPath);
    const heapBytes = containers.reduce((sum, container) => sum + container.heapBytes, 0);
    const unsettled = containers.filter(({ id }) => (this.known.get(id)?.looks ?? 0) < LOOKS);
    const fresh = { isMaster: false, isOpportunistic: false, looks: 0 };
    this.known = new Map(containers.map(({ id }) => [id, this.known.get(id) ?? { ...fresh }]));
    this.census.traits = this.known;
    const tell = (): void => publish({ atMs, heapBytes, traits: this.known, isElastic: this.isElastic });

    await this.findMasters(unsettled);
    tell();
    if (raisesScores) await this.raiseScores(containers);
    if (unsettled.length === 0) return;
    // Without a NodeManager, the cgroups say enough.
    await this.askNodeManager().then(tell, () => {});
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
