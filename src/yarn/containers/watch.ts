import { readMemory } from '../../cgroup/controllers/memory-stat.js';
import { estimateRunnable } from '../../cgroup/controllers/threads.js';
import { isMember } from '../../cgroup/membership.js';
import { merged } from '../../journal/section.js';
import { isAlive, type ProcessStat, readStat, signalIf, startTimeAgo, TICK_MS } from '../../kernel/processes.js';
import type {
  Container,
  ContainerFacts,
  ContainerTraits,
  Framework,
  Observed,
  RunningContainer,
  YarnDemand,
} from '../../model/containers.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { Hierarchies } from '../../model/topology.js';
import { MIB, monotonicMs } from '../../model/units.js';
import { hasElasticMemory, listWithUsers } from '../client/node-manager.js';
import type { HadoopRest } from '../client/rest.js';
import { DECOMMISSION_SIGNAL, describeJvm, handlesDecommission, isMasterProcess } from './frameworks.js';
import { ContainerList, type Counted } from './list.js';
import { type OomJournal, raiseOomScores, readOomOriginals } from './oom-scores.js';

// A job's process appears only once its launch script has run.
const LOOKS = 3;
// While YARN is short of CPU, a launch may take this long. An older container without a JVM is only recounted in turn.
const SLOW_LAUNCH_MS = 120_000;
const RECOUNTS = { usual: 1, uncharged: 8 };
const UNCHARGED_BYTES = 32 * MIB;
// The launcher, a shell or two, and the job.
const PROCESSES_TO_ASK = 4;
// Spark's and MapReduce's masters have registered by then.
const MASTER_START = { cpuTicks: 8000 / TICK_MS, longestMs: 300_000 };
// The setting changes only with a restart of the NodeManager, which takes about this long.
const ELASTIC_MS = 20_000;
// For a container that the NodeManager has not listed, since it was down or shows each user only their own.
const ASK_AGAIN_MS = 60_000;

interface Known extends ContainerTraits, Omit<RunningContainer, 'id'> {
  seenAtMs: number;
  /** That of its oldest process, in ticks since boot. */
  startTime: number;
  looks: number;
  /** The NodeManager lists it no longer, though its cgroup is still there. */
  isReleased?: boolean;
  jvm?: { process: ProcessStat; framework: Framework; isStartingMaster: boolean };
}

/** Finds out about YARN's containers what is too slow for the control thread, and keeps their OOM scores. */
export class ContainerWatch {
  private readonly containerList: ContainerList;
  /** The one that was counted longest ago comes first. */
  private readonly known = new Map<string, Known>();
  private isElastic = false;
  private askElasticAtMs = 0;
  private askAgainAtMs = 0;
  private areRaised = false;
  private asking: Promise<void> | undefined;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly journal: Journal<OomJournal>,
    private readonly nodeManager: HadoopRest,
  ) {
    this.containerList = new ContainerList(hierarchies);
    this.containerList.traits = this.known;
  }

  /** As of the last round. */
  get ids(): string[] {
    return [...this.known.keys()];
  }

  get running(): RunningContainer[] {
    return [...this.known].flatMap(([id, known]) => (known.isReleased ? [] : { ...known, id }));
  }

  /** No container is new or starting, and their cgroups keep the count of their memory. */
  get isSettled(): boolean {
    for (const { looks, unchargedBytes, jvm } of this.known.values())
      if (looks < LOOKS || unchargedBytes > UNCHARGED_BYTES || jvm?.isStartingMaster) return false;
    return true;
  }

  observe(observed: Observed | undefined): void {
    this.containerList.observe(observed);
  }

  list(yarnPath: string | undefined): Container[] {
    return this.containerList.take(yarnPath).map(({ processes: _, unchargedBytes: __, ...container }) => {
      const jvm = this.known.get(container.id)?.jvm;
      const canDecommission = jvm?.framework === 'spark' && handlesDecommission(jvm.process.pid);
      return { ...container, framework: jvm?.framework, canDecommission };
    });
  }

  /** Asks a Spark executor to finish its tasks, hand over its blocks and exit. */
  decommission(yarnPath: string, id: string): void {
    const executor = this.known.get(id)?.jvm?.process;
    if (!executor) return;
    const { pid } = executor;
    const isMeant = (): boolean => isAlive(executor) && isMember(pid, this.hierarchies.cpu, `${yarnPath}/${id}`);
    signalIf(pid, DECOMMISSION_SIGNAL, () => isMeant() && handlesDecommission(pid));
  }

  /** Threads are counted only if YARN `isShort` of CPU, since each costs a read. */
  demand(yarnPath: string | undefined, isShort: boolean): YarnDemand {
    for (const { jvm, seenAtMs } of this.known.values()) {
      if (!jvm?.isStartingMaster) continue;
      const cpuTicks = readStat(jvm.process.pid, 'process')?.cpuTicks ?? MASTER_START.cpuTicks;
      jvm.isStartingMaster = cpuTicks < MASTER_START.cpuTicks && monotonicMs() - seenAtMs < MASTER_START.longestMs;
    }
    const jvms = [...this.known.values()].flatMap(({ jvm }) => jvm ?? []);
    return {
      runnable: isShort && yarnPath ? estimateRunnable(this.hierarchies.cpu, yarnPath) : undefined,
      jvms: jvms.length,
      hasStartingMaster: jvms.some(({ isStartingMaster }) => isStartingMaster),
    };
  }

  /** One round. It does not wait for the NodeManager, which may hang, so `publish` may be called again later. */
  async round(
    yarnPath: string | undefined,
    { raisesScores, isShort }: { raisesScores: boolean; isShort: boolean },
    publish: (facts: ContainerFacts) => void,
  ): Promise<void> {
    const atMs = monotonicMs();
    const youngSince = isShort ? startTimeAgo(SLOW_LAUNCH_MS) : Number.POSITIVE_INFINITY;
    const isUnsettled = ({ looks, jvm, startTime }: Known): boolean =>
      looks < LOOKS || (!jvm && startTime > youngSince);
    const containers = this.countSome(yarnPath, raisesScores && !this.areRaised, isUnsettled);
    const hasNew = [...this.known.values()].some(({ looks }) => looks < LOOKS);
    const { memory } = this.hierarchies;
    const chargedBytes = (memory && yarnPath && readMemory(memory, yarnPath)?.unreclaimableBytes) || 0;
    const unchargedBytes = [...this.known.values()].reduce((sum, one) => sum + one.unchargedBytes, 0);
    const sizes = { unreclaimableBytes: chargedBytes + unchargedBytes, unchargedBytes };
    const tell = (): void => publish({ atMs, ...sizes, traits: this.unusual(), isElastic: this.isElastic });

    for (const container of containers) await this.look(container);
    tell();
    this.areRaised = false;
    if (raisesScores) await this.raiseScores(containers);
    this.areRaised = raisesScores;
    const lacksAllocation = atMs >= this.askAgainAtMs && [...this.known.values()].some(({ allocation }) => !allocation);
    if (!hasNew && !lacksAllocation) return;
    this.askAgainAtMs = atMs + ASK_AGAIN_MS;
    // Without a NodeManager, the cgroups say enough.
    this.asking ??= this.askNodeManager()
      .then(tell, () => {})
      .finally(() => {
        this.asking = undefined;
      });
  }

  /** Every new container, and a few of the others in turn: counting a hundred takes tens of milliseconds. */
  private countSome(yarnPath: string | undefined, isWhole: boolean, isUnsettled: (known: Known) => boolean): Counted[] {
    const paths = new Map(
      this.containerList.pathsIn(yarnPath).map((path) => [path.slice(path.lastIndexOf('/') + 1), path]),
    );
    for (const id of this.known.keys()) if (!paths.has(id)) this.known.delete(id);
    // Their own cgroups keep the count of most containers' unreclaimable memory, and only their OOM scores could have changed.
    const recounts = [...this.known.values()].some(({ unchargedBytes }) => unchargedBytes > UNCHARGED_BYTES)
      ? RECOUNTS.uncharged
      : RECOUNTS.usual;
    const due = [...this.known]
      .filter(([, known], index) => isWhole || index < recounts || isUnsettled(known))
      .map(([id]) => id);
    const fresh = [...paths.keys()].filter((id) => !this.known.has(id));
    const bootedAtMs = fresh.length > 0 ? monotonicMs() - startTimeAgo(0) * TICK_MS : 0;
    return [...due, ...fresh].flatMap((id) => {
      const container = this.containerList.count(paths.get(id) ?? '');
      const before = this.known.get(id) ?? {
        isMaster: false,
        isOpportunistic: false,
        looks: 0,
        seenAtMs: monotonicMs(),
        allocation: undefined,
        user: undefined,
      };
      // Setting it again puts it last in the map's order.
      this.known.delete(id);
      if (!container) return [];
      const { path, startTime, unreclaimableBytes, unchargedBytes } = container;
      const countedAtMs = monotonicMs();
      const start = { startTime, startedAtMs: bootedAtMs + startTime * TICK_MS };
      // A job that keeps replacing its processes does not grow young again.
      this.known.set(id, { ...start, ...before, path, countedAtMs, unreclaimableBytes, unchargedBytes });
      return container;
    });
  }

  /** The others have neither trait, and each entry is copied to the control thread. */
  private unusual(): Map<string, ContainerTraits> {
    const traits = [...this.known].map(
      ([id, { isMaster, isOpportunistic }]) => [id, { isMaster, isOpportunistic }] as const,
    );
    return new Map(traits.filter(([, { isMaster, isOpportunistic }]) => isMaster || isOpportunistic));
  }

  private async look({ id, processes }: Counted): Promise<void> {
    const known = this.known.get(id);
    if (!known) return;
    const process = processes.find(({ name }) => name === 'java');
    if (process && !known.jvm) {
      const found = await describeJvm(process.pid);
      if (!found) return;
      known.jvm = { process, framework: found.framework, isStartingMaster: found.isMaster };
      known.isMaster ||= found.isMaster;
    }
    if (known.looks++ >= LOOKS || known.jvm) return;
    for (const { pid } of processes.slice(0, PROCESSES_TO_ASK))
      known.isMaster ||= (await isMasterProcess(pid)) ?? false;
  }

  private async askNodeManager(): Promise<void> {
    const listed = new Map((await listWithUsers(this.nodeManager)).map((one) => [one.id, one]));
    for (const [id, known] of this.known) {
      const { memoryMb = 0, vcores = 0, isOpportunistic = false, user } = listed.get(id) ?? {};
      known.isReleased = known.allocation !== undefined && !listed.has(id);
      if (listed.has(id)) Object.assign(known, { isOpportunistic, user, allocation: { memoryMb, vcores } });
    }
    if (monotonicMs() < this.askElasticAtMs) return;
    this.isElastic = await hasElasticMemory(this.nodeManager);
    this.askElasticAtMs = monotonicMs() + ELASTIC_MS;
  }

  private async raiseScores(containers: Counted[]): Promise<void> {
    const { cpu } = this.hierarchies;
    const low = containers.flatMap((container) => readOomOriginals(container) ?? []);
    const fresh = low.filter(({ inode }) => !this.journal.contents.oomScores.some((one) => one.inode === inode));
    if (fresh.length > 0) await this.journal.update(({ oomScores }) => ({ oomScores: merged(cpu, oomScores, fresh) }));
    for (const container of low) raiseOomScores(cpu, container);
  }
}
