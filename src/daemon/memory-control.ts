import { ContainerKiller } from '../cgroup/container-killer.js';
import { Followed } from '../cgroup/followed.js';
import { MemoryAlarms } from '../cgroup/memory-alarms.js';
import { MemoryEvents } from '../cgroup/memory-events.js';
import { MemoryFiles } from '../cgroup/memory-files.js';
import { type MemoryHooks, MemoryKeeper } from '../cgroup/memory-keeper.js';
import { type ContainerFacts, MemorySampler, type Reading } from '../cgroup/memory-sampler.js';
import { inodeOf } from '../cgroup/tree.js';
import type { Waiter } from '../kernel/waiter.js';
import { Cooldown } from '../model/cooldown.js';
import { isGone, messageOf } from '../model/errors.js';
import {
  LIMIT_OBSTACLES,
  type MemoryOriginals,
  type MemorySettings,
  type MemoryStatus,
  type NodeMemory,
  type Survey,
} from '../model/memory.js';
import type { Steering } from '../model/steering.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { newsIn } from '../policy/call-pace.js';
import { memoryDecision } from '../policy/decisions.js';
import { type Powers, victimsOf } from '../policy/eviction.js';
import { reserveOf } from '../policy/headroom.js';
import { INITIAL_MEMORY_STATE, type MemoryStep, stepMemory } from '../policy/memory-plan.js';
import { isTight } from '../policy/thrash.js';
import type { RecordingHooks } from './recorder.js';

const PACE_MS = { blind: 100, writing: 15 };
const SURVEY_MS = 300;
const REPEAT_FAILURE_MS = 60_000;
const NO_LEVERS = { limit: 'none', canReclaim: false } as const;

export interface MemoryControlHooks extends MemoryHooks, RecordingHooks {
  /** Asks what the pod's processes show; `addSurvey` is the answer. */
  survey(pod: string): void;
}

/** Memory's part of the control thread. */
export class MemoryControl {
  private readonly sampler: MemorySampler;
  private readonly alarms: MemoryAlarms;
  private readonly events: MemoryEvents;
  private readonly killer: ContainerKiller;
  private readonly keepers = new Followed<number | undefined, MemoryKeeper>();
  private state = INITIAL_MEMORY_STATE;
  private latest: { step: MemoryStep; reading: Reading } | undefined;
  private isSaidElastic = false;
  private surveyAtMs = 0;
  private readonly failures = new Cooldown(REPEAT_FAILURE_MS);
  private unkillable: string | undefined;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly settings: MemorySettings,
    waiter: Waiter,
    private readonly hooks: MemoryControlHooks,
  ) {
    this.sampler = new MemorySampler(hierarchies);
    this.alarms = new MemoryAlarms(hierarchies, waiter);
    this.events = new MemoryEvents(hierarchies.memory, waiter, hooks.emit);
    this.killer = new ContainerKiller(hierarchies.cpu);
  }

  private get keeper(): MemoryKeeper | undefined {
    const [keeper] = this.keepers.values();
    return keeper;
  }

  get paceMs(): number {
    return this.keeper?.isBusy ? PACE_MS.writing : (this.latest?.step.paceMs ?? PACE_MS.blind);
  }

  get liftsThrottle(): boolean {
    return this.latest?.step.liftsThrottle ?? false;
  }

  get news(): string {
    return newsIn(this.latest?.step.plan);
  }

  /** Null while the node's memory cannot be read. */
  get status(): MemoryStatus | null {
    if (!this.latest) return null;
    const { step, reading } = this.latest;
    const { keeper } = this;
    const { podsHeapBytes, yarnHeapBytes, yarn } = reading;
    const { atMs: _, ...node } = reading.node;
    return {
      ...step.plan,
      node,
      reserveBytes: step.reserve.bytes,
      usage: { podsHeapBytes, yarnHeapBytes, yarnCacheBytes: yarn?.cacheBytes ?? null },
      presentLimitBytes: keeper?.presentBytes ?? null,
      limitObstacle: keeper ? (keeper.isElastic ? LIMIT_OBSTACLES.elastic : null) : LIMIT_OBSTACLES.noCgroup,
    };
  }

  follow(topology: Topology): void {
    this.guard(() => this.open(topology));
  }

  tick(atMs: number, powers: Powers, steering: Steering): void {
    this.guard(() => this.step(atMs, powers, { ...this.settings, steering }));
  }

  confirm(journalled: MemoryOriginals[]): void {
    this.keeper?.confirm(journalled);
  }

  learn(facts: ContainerFacts): void {
    this.sampler.learn(facts);
    this.isSaidElastic = facts.isElastic;
  }

  addSurvey(pod: string, survey: Survey): void {
    this.sampler.addSurvey(pod, survey);
  }

  lift(): void {
    this.keeper?.letGo();
  }

  close(): void {
    for (const part of [this.keepers, this.events, this.alarms, this.sampler]) part.close();
  }

  /** A fault here must not end the protection of CPU and disk. */
  private guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      const nowMs = monotonicMs();
      // A limit that no longer follows the heap could end a container.
      this.keeper?.apply(null, 0, nowMs);
      this.latest = undefined;
      if (isGone(error) || !this.failures.admits(nowMs)) return;
      this.hooks.emit({ type: 'sample_failed', resource: 'memory', error: messageOf(error) });
    }
  }

  private open(topology: Topology): void {
    const { memory } = this.hierarchies;
    this.sampler.follow(topology);
    this.events.follow(topology);
    const node = this.sampler.readNode();
    this.alarms.follow(topology, node && node.totalBytes - reserveOf(this.settings, node.totalBytes).vitalBytes);
    if (!memory) return;
    const { yarn } = topology;
    const inode = yarn ? inodeOf(memory, yarn.path) : undefined;
    if (!this.keepers.has(inode)) this.keeper?.letGo();
    this.keepers.follow(
      yarn && inode !== undefined ? [yarn] : [],
      () => inode,
      ({ path }) => {
        const files = MemoryFiles.open(memory, path, inode);
        return files && new MemoryKeeper(files, this.hooks);
      },
    );
  }

  private step(atMs: number, powers: Powers, settings: MemorySettings): void {
    const { keeper } = this;
    const { claims, eviction } = this.state;
    if (keeper) keeper.isSaidElastic = this.isSaidElastic;
    const watched = new Set([...claims.spells.keys(), ...(claims.open ? [claims.open.verdict.pod] : [])]);
    const isFull = (node: NodeMemory): boolean => isTight(node, reserveOf(settings, node.totalBytes).vitalBytes);
    let reading = this.sampler.sample(atMs, isFull, watched);
    this.events.report(atMs);
    if (!reading) throw new Error('the node’s memory cannot be read');
    const levers = keeper?.levers ?? NO_LEVERS;
    const decide = (from: Reading): MemoryStep => stepMemory(this.state, { ...from, levers }, settings, powers);
    let step = decide(reading);
    if (step.needsContainers) {
      reading = this.sampler.withContainers(reading, victimsOf(eviction));
      step = decide(reading);
    }
    const containers = reading.containers?.map(({ processes: _, unchargedBytes: __, ...container }) => container);
    const given = {
      sample: { ...reading, containers, levers },
      context: { settings, powers },
      isInForce: powers.mode !== 'observe',
    };
    const states = { checkpoint: this.state, after: step.state };
    this.hooks.record({ type: 'step', resource: 'memory', ...given, decision: memoryDecision(step), ...states });
    this.state = step.state;
    this.latest = { step, reading };
    for (const event of step.events) this.hooks.emit(event);
    if (powers.mode === 'enforce') this.evict(step, reading);
    keeper?.apply(powers.mode === 'observe' ? null : step.plan, reading.yarn?.cacheBytes ?? 0, atMs);
    if (step.toSurvey.length > 0 && atMs >= this.surveyAtMs) {
      this.surveyAtMs = atMs + SURVEY_MS;
      for (const pod of step.toSurvey) this.hooks.survey(pod);
    }
  }

  private evict({ plan }: MemoryStep, { containers }: Reading): void {
    for (const container of containers?.filter(({ id }) => plan.killed.includes(id)) ?? []) {
      try {
        this.killer.kill(container);
      } catch (error) {
        if (isGone(error) || this.unkillable === container.id) continue;
        this.unkillable = container.id;
        this.hooks.emit({ type: 'kill_failed', resource: 'memory', container: container.id, error: messageOf(error) });
      }
    }
    if (containers) this.killer.releaseDoomed(containers);
  }
}
