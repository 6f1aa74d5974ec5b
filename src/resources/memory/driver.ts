import { HandleMap } from '../../cgroup/handle-map.js';
import { REPEAT_FAILURE_MS } from '../../cgroup/managed-cgroup.js';
import { inodeOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import type { Cause } from '../../kernel/epoll.js';
import type { ContainerFacts, Observed } from '../../model/containers.js';
import { isGone, messageOf } from '../../model/errors.js';
import { evictionSettings, koordletThresholdAt, type Threshold } from '../../model/eviction.js';
import type { Mode } from '../../model/mode.js';
import type { Cgroup, Topology } from '../../model/topology.js';
import { monotonicMs, parseAmount, parsePercent } from '../../model/units.js';
import { changeKeyOf } from '../../yarn/capacity/policy/call-pace.js';
import { ContainerKiller } from '../../yarn/containers/killer.js';
import type { Counted } from '../../yarn/containers/list.js';
import {
  type Driver,
  type DriverHost,
  type LastStep,
  type LastSteps,
  onlyStream,
  type Resource,
  type Sampled,
} from '../resource.js';
import { MemoryFiles } from './files.js';
import {
  type KernelMemoryEvent,
  LIMIT_DISABLED,
  type MemoryDecision,
  type MemoryEvent,
  type MemoryOriginals,
  type MemorySample,
  type MemorySettings,
  type MemoryStatus,
  type NodeMemory,
  type ScanResult,
} from './model.js';
import { victimsOf } from './policy/eviction.js';
import { reserveOf } from './policy/headroom.js';
import { NO_WATCH, watchLazyFree } from './policy/lazy-free.js';
import { isSettled } from './policy/rest.js';
import { INITIAL_MEMORY_STATE, MEMORY_POLICY, type MemoryStep } from './policy/step.js';
import { isTight } from './policy/thrashing.js';
import { MemoryAlarms } from './sensors/alarms.js';
import { MemoryEvents } from './sensors/events.js';
import { LEAST_LAZY_FREE_BYTES, NO_LAZY_FREE } from './sensors/lazy-free.js';
import { type MemoryReadings, MemorySampler } from './sensors/sampler.js';
import { MemoryWriter } from './writer.js';

const PACE_MS = { blind: 100, writing: 15 };
const SCAN_MS = 300;
const NO_CAPABILITIES = { limit: 'none', canReclaim: false } as const;

export interface MemoryTypes {
  settings: MemorySettings;
  sample: MemorySample;
  step: MemoryStep;
  decision: MemoryDecision;
  /** Null while the node's memory cannot be read. */
  status: { memory: MemoryStatus | null };
  originals: MemoryOriginals;
  input: ContainerFacts | ScanResult;
  event: MemoryEvent | KernelMemoryEvent;
}

class MemoryDriver implements Driver<MemoryTypes> {
  private readonly sampler: MemorySampler;
  private readonly alarms: MemoryAlarms;
  private readonly events: MemoryEvents;
  private readonly killer: ContainerKiller;
  private readonly writers = new HandleMap<number | undefined, MemoryWriter>();
  private state = INITIAL_MEMORY_STATE;
  /** The last sample, with the processes that a kill needs and a trace does not. */
  private readings: MemoryReadings | undefined;
  private latest: LastStep<MemoryTypes> | undefined;
  private isSaidElastic = false;
  private scanAtMs = 0;
  private lazyFreeWatch = NO_WATCH;
  private nodePath = '/';
  private yarn: Cgroup | null = null;
  private reopenAtMs = Number.POSITIVE_INFINITY;
  private unkillable: string | undefined;

  constructor(
    private readonly host: DriverHost<MemoryTypes>,
    private readonly settings: MemorySettings,
  ) {
    const { hierarchies, epoll } = host;
    this.killer = new ContainerKiller(hierarchies.cpu);
    this.sampler = new MemorySampler(hierarchies, this.killer.moved);
    this.alarms = new MemoryAlarms(hierarchies, epoll);
    this.events = new MemoryEvents(hierarchies.memory, epoll, host.emit);
  }

  get paceMs(): number {
    return this.writer?.isBusy ? PACE_MS.writing : (this.latest?.step.paceMs ?? PACE_MS.blind);
  }

  get isEpisode(): boolean {
    return Boolean(this.latest?.step.plan.pressure);
  }

  get changeKey(): string {
    return changeKeyOf(this.latest?.step.plan);
  }

  wakesFor(cause: Cause): boolean {
    return cause === 'other';
  }

  isUnchanged(): boolean {
    return this.latest !== undefined && isSettled(this.latest) && !this.writer?.isBusy && this.sampler.isAsBefore();
  }

  setTopology(topology: Topology): void {
    this.sampler.setTopology(topology);
    this.events.setTopology(topology);
    const node = this.sampler.readNode();
    this.alarms.setTopology(topology, node && node.totalBytes - reserveOf(this.settings, node).vitalBytes);
    this.nodePath = topology.memoryLimit?.path ?? '/';
    this.yarn = topology.yarn;
    this.openWriter();
  }

  observe(observed: Observed | undefined): void {
    this.sampler.observe(observed);
  }

  sample(atMs: number, _: LastSteps<MemoryTypes>, mode: Mode): Map<string, Sampled<MemorySample>> {
    const { cacheGrants } = this.state;
    if (this.writer) this.writer.isSaidElastic = this.isSaidElastic;
    const watched = new Set([
      ...cacheGrants.streaks.keys(),
      ...(cacheGrants.open ? [cacheGrants.open.verdict.pod] : []),
    ]);
    const isFull = (node: NodeMemory): boolean => isTight(node, reserveOf(this.settings, node).vitalBytes);
    const readings = this.sampler.sample(atMs, isFull, watched);
    this.events.report(atMs);
    if (!readings) throw new Error('the node’s memory cannot be read');
    return onlyStream({ sample: this.sampleOf(readings), isInForce: mode !== 'observe' });
  }

  resample({ needsContainers, needsSizes }: MemoryStep): MemorySample | undefined {
    const { sampler, readings } = this;
    if (!readings) return undefined;
    const sized = needsSizes ? sampler.withSizes(readings, needsContainers) : readings;
    const fuller = needsContainers ? sampler.withContainers(sized, victimsOf(this.state.eviction)) : sized;
    return fuller === readings ? undefined : this.sampleOf(fuller);
  }

  apply(streams: LastSteps<MemoryTypes>, mode: Mode, atMs: number): void {
    [this.latest] = streams.values();
    if (!this.latest) return;
    const { sample, step } = this.latest;
    this.state = step.state;
    if (atMs >= this.reopenAtMs) this.openWriter();
    this.killer.restoreWeights('ended');
    if (mode === 'enforce') this.evict(step, this.readings?.containers);
    this.writer?.apply(mode === 'observe' ? null : step.plan, sample.yarn?.cacheBytes ?? 0, atMs);
    this.requestScans(step, sample.node, atMs);
  }

  /** A limit that no longer follows YARN's use could end a container. */
  failSafe(atMs: number, isLast: boolean): void {
    this.latest = undefined;
    if (isLast) this.writer?.letGo();
    else this.writer?.apply(null, 0, atMs);
  }

  confirm(journalled: MemoryOriginals[]): void {
    this.writer?.confirm(journalled);
  }

  receive(input: MemoryTypes['input']): void {
    if (!('traits' in input)) {
      this.sampler.addScan(input);
      return;
    }
    this.sampler.learn(input);
    this.isSaidElastic = input.isElastic;
  }

  status(nowMs: number): MemoryTypes['status'] {
    if (!this.latest) return { memory: null };
    const { step, sample } = this.latest;
    const { totalBytes, availableBytes, freeBytes, activeCacheBytes } = sample.node;
    const node = { totalBytes, availableBytes, freeBytes, activeCacheBytes };
    const usage = {
      podsUnreclaimableBytes: this.sampler.arePodsKnown ? sample.podsUnreclaimableBytes : null,
      yarnUnreclaimableBytes: sample.yarnUnreclaimableBytes,
      yarnCacheBytes: sample.yarn?.cacheBytes ?? null,
    };
    const limit = {
      presentLimitBytes: this.writer?.presentBytes ?? null,
      limitDisabledReason: this.limitDisabledReason(step),
      contested: this.writer?.isContested(nowMs) ?? false,
    };
    return { memory: { ...step.plan, node, reserveBytes: step.reserve.bytes, usage, ...limit } };
  }

  close(): void {
    for (const part of [this.writers, this.events, this.alarms, this.sampler, this.killer]) part.close();
  }

  private get writer(): MemoryWriter | undefined {
    const [writer] = this.writers.values();
    return writer;
  }

  /** A shortage is still sensed, and containers are still evicted, while the limit is out of reach. */
  private openWriter(): void {
    const { memory } = this.host.hierarchies;
    const { yarn } = this;
    this.reopenAtMs = Number.POSITIVE_INFINITY;
    if (!memory) return;
    const inode = yarn ? inodeOf(memory, yarn.path) : undefined;
    if (!this.writers.has(inode)) this.writer?.letGo();
    const open = ({ path }: Cgroup): MemoryWriter | undefined => {
      let files: MemoryFiles | undefined;
      try {
        files = MemoryFiles.open(memory, path, inode);
        return files && new MemoryWriter(files, this.host);
      } catch (error) {
        files?.close();
        if (isGone(error)) return undefined;
        this.host.emit({ type: 'write_failed', cgroup: path, setting: 'memory_limit', error: messageOf(error) });
        this.reopenAtMs = monotonicMs() + REPEAT_FAILURE_MS;
        return undefined;
      }
    };
    this.writers.track(yarn && inode !== undefined ? [yarn] : [], () => inode, open);
  }

  private requestScans({ toScan, reserve }: MemoryStep, node: NodeMemory, atMs: number): void {
    this.lazyFreeWatch = watchLazyFree(this.lazyFreeWatch, node, reserve);
    const { isNear, isUrgent } = this.lazyFreeWatch;
    const reliesOnLazyFree = isNear && (node.lazyFreeBytes ?? 0) >= LEAST_LAZY_FREE_BYTES;
    if (reliesOnLazyFree && isUrgent) this.host.scanMemory({ lazyFreeIn: this.nodePath, isUrgent });
    if (atMs < this.scanAtMs) return;
    if (reliesOnLazyFree) this.host.scanMemory({ lazyFreeIn: this.nodePath, isUrgent: false });
    else this.sampler.addScan({ lazyFree: NO_LAZY_FREE });
    for (const pod of toScan) this.host.scanMemory({ pod });
    if (reliesOnLazyFree || toScan.length > 0) this.scanAtMs = atMs + SCAN_MS;
  }

  private limitDisabledReason({ isLimitBarred }: MemoryStep): string | null {
    if (!this.writer) return Number.isFinite(this.reopenAtMs) ? LIMIT_DISABLED.unopened : LIMIT_DISABLED.noCgroup;
    if (this.writer.isElastic) return LIMIT_DISABLED.elastic;
    return isLimitBarred ? LIMIT_DISABLED.kills : null;
  }

  private sampleOf(readings: MemoryReadings): MemorySample {
    this.readings = readings;
    const containers = readings.containers?.map(({ processes: _, unchargedBytes: __, ...container }) => container);
    return { ...readings, containers, capabilities: this.writer?.capabilities ?? NO_CAPABILITIES };
  }

  private evict({ plan, slowVictims }: MemoryStep, containers: Counted[] | undefined): void {
    for (const container of containers?.filter(({ id }) => plan.killed.includes(id)) ?? []) {
      try {
        this.killer.kill(container);
        if (slowVictims.includes(container.id)) this.killer.giveCpu(container);
      } catch (error) {
        if (isGone(error) || this.unkillable === container.id) continue;
        this.unkillable = container.id;
        this.host.emit({ type: 'kill_failed', resource: 'memory', container: container.id, error: messageOf(error) });
      }
    }
    if (containers) this.killer.releaseDoomed(containers);
  }
}

function memorySettings({ memory, eviction }: Config): MemorySettings {
  const { headroom, kubeletThreshold, koordletThreshold } = memory;
  const kubelet = kubeletThreshold === undefined ? undefined : parseAmount(kubeletThreshold);
  const thresholds: Threshold[] = kubelet ? [{ owner: 'kubelet', available: kubelet }] : [];
  if (koordletThreshold) thresholds.push(koordletThresholdAt(parsePercent(koordletThreshold)));
  return { headroom: parseAmount(headroom) ?? null, thresholds, eviction: evictionSettings(eviction) };
}

export const MEMORY: Resource<MemoryTypes> = {
  name: 'memory',
  journal: { key: 'memory', controller: 'memory' },
  policy: MEMORY_POLICY,
  settings: memorySettings,
  lossesIn: ({ pods }, { plan }, spanMs) =>
    plan.verdicts.map(({ pod }) => [
      pod,
      (Math.min(1, pods.find((one) => one.pod === pod)?.stall ?? 0) * spanMs) / 1e3,
    ]),
  open: (host, settings) => new MemoryDriver(host, settings),
};
