import { basename, join } from 'node:path';
import { readLimitBytes } from '../../cgroup/controllers/memory-stat.js';
import { processesIn } from '../../cgroup/tree.js';
import type { Allocation } from '../../model/containers.js';
import type { Emit } from '../../model/events.js';
import { doubledMs } from '../../model/timing/backoff.js';
import type { Core, Hierarchies } from '../../model/topology.js';
import { MIB } from '../../model/units.js';
import { ContainerList } from '../../yarn/containers/list.js';
import type { CpusetEvent, CpusetPlan, NumaContainer, NumaNode, NumaStatus } from './model.js';
import { cpusOf } from './policy/cores.js';
import { bytesOf, NO_BINDINGS, planBindings, safeForMs } from './policy/numa.js';
import { readNodeMemory } from './sensors/node-memory.js';
import { readBytesByNode } from './sensors/numa-stat.js';

// Each call makes the NodeManager list log directories.
const ASK = { firstMs: 1000, mostMs: 60_000 };

export const ONE_NODE = 'YARN may use only one NUMA node';

export interface NumaScene {
  yarnPath: string;
  cores: readonly Core[];
  /** Those that no pinned pod has. */
  free: readonly Core[];
  /** The nodes whose memory YARN may use. */
  mems: readonly number[];
  training: ReadonlySet<string>;
}

/** Gathers what the planner of bindings needs, and keeps its answer. */
export class NumaBinder {
  status: NumaStatus = { disabledReason: null, nodes: [], unbound: [] };
  /** It has to be called again within this time. */
  safeForMs = Number.POSITIVE_INFINITY;
  private bindings = NO_BINDINGS;
  private containers: NumaContainer[] = [];
  private trainingBytes = new Map<number, number>();
  /** Null for one that the NodeManager was asked about in vain. */
  private readonly allocations = new Map<string, Allocation | null>();
  private ask = { atMs: 0, gapMs: ASK.firstMs, isUnderWay: false };

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly listAllocations: () => Promise<Allocation[]>,
    private readonly emit: Emit<CpusetEvent>,
  ) {}

  /** Unless it `recounts`, it reads only the nodes' room. */
  plan(scene: NumaScene, recounts: boolean, atMs: number): CpusetPlan['bindings'] {
    const hasChoice = scene.mems.length > 1;
    if (recounts) this.containers = hasChoice ? this.count(scene, atMs) : [];
    const cpusOn = (cores: readonly Core[], id: number): number[] => cpusOf(cores.filter(({ node }) => node === id));
    const nodes = scene.mems.flatMap((id): NumaNode[] => {
      const memory = readNodeMemory(id);
      const trainingBytes = this.trainingBytes.get(id) ?? 0;
      return memory ? [{ id, cpuCount: cpusOn(scene.free, id).length, trainingBytes, ...memory }] : [];
    });
    const before = this.bindings;
    this.bindings = planBindings(before, nodes, this.containers, atMs);
    const { bound, unbound } = this.bindings;
    for (const [container, node] of bound)
      if (!before.bound.has(container)) this.emit({ type: 'container_bound', container, node });
    for (const [container, reason] of unbound)
      if (before.bound.has(container)) this.emit({ type: 'container_unbound', container, reason });
    this.safeForMs = safeForMs(this.bindings, nodes);
    this.status = { disabledReason: hasChoice ? null : ONE_NODE, ...this.describe(nodes) };
    const cpus = new Map(nodes.map(({ id }) => [id, cpusOn(scene.cores, id)]));
    return new Map([...bound].map(([id, node]) => [join(scene.yarnPath, id), { node, cpus: cpus.get(node) ?? [] }]));
  }

  private describe(nodes: NumaNode[]): Omit<NumaStatus, 'disabledReason'> {
    const { bound, unbound } = this.bindings;
    return {
      nodes: nodes.map(({ id, roomBytes }) => {
        const here = this.containers.filter((one) => bound.get(one.id) === id);
        const allocatedBytes = here.reduce((sum, one) => sum + bytesOf(one), 0);
        return { id, containers: here.map((one) => one.id), allocatedBytes, roomBytes };
      }),
      unbound: [...unbound].map(([container, reason]) => ({ container, reason })),
    };
  }

  private count({ yarnPath, training }: NumaScene, atMs: number): NumaContainer[] {
    const { cpu, memory } = this.hierarchies;
    const paths = new ContainerList(this.hierarchies)
      .pathsIn(yarnPath)
      .filter((path) => processesIn(cpu, path).length > 0);
    const containers = paths.map((path) => ({
      id: basename(path),
      size: this.sizeOf(path),
      residentBytes: readBytesByNode(memory, path, 'anon'),
    }));
    void this.askForSizes(containers, atMs);
    if (containers.every(({ id }) => this.bindings.bound.has(id))) return containers;
    this.trainingBytes = new Map();
    for (const path of training) {
      for (const [node, bytes] of [
        ...readBytesByNode(memory, path, 'anon'),
        ...readBytesByNode(memory, path, 'file'),
      ]) {
        this.trainingBytes.set(node, bytes + (this.trainingBytes.get(node) ?? 0));
      }
    }
    return containers;
  }

  /** The NodeManager's word, or else the container's memory limit. */
  private sizeOf(path: string): NumaContainer['size'] {
    const { memory } = this.hierarchies;
    const allocation = this.allocations.get(basename(path));
    if (allocation) return { bytes: allocation.memoryMb * MIB, vcores: allocation.vcores };
    const bytes = allocation === null && memory ? readLimitBytes(memory, path) : Number.POSITIVE_INFINITY;
    return Number.isFinite(bytes) ? { bytes, vcores: 1 } : null;
  }

  /** Never waited for, since the NodeManager may hang. */
  private async askForSizes(containers: NumaContainer[], atMs: number): Promise<void> {
    const { ask, allocations } = this;
    const ids = new Set(containers.map(({ id }) => id));
    for (const id of allocations.keys()) if (!ids.has(id)) allocations.delete(id);
    if ([...ids].some((id) => !allocations.has(id))) ask.gapMs = ASK.firstMs;
    if (ask.isUnderWay || atMs - ask.atMs < ask.gapMs || [...ids].every((id) => allocations.get(id))) return;
    this.ask = { atMs, gapMs: doubledMs(ask.gapMs, ASK), isUnderWay: true };
    const listed = await this.listAllocations().catch((): Allocation[] => []);
    for (const id of ids) allocations.set(id, listed.find((one) => one.id === id) ?? allocations.get(id) ?? null);
    this.ask.isUnderWay = false;
  }
}
