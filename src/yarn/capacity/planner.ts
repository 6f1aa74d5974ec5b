import type { Emit } from '../../model/events.js';
import { monotonicMs } from '../../model/units.js';
import { listContainers } from '../client/node-manager.js';
import type { NodeReport } from '../client/node-report.js';
import type { ResourceManager } from '../client/resource-manager.js';
import type { HadoopRest } from '../client/rest.js';
import type { Connection } from './connection.js';
import type { DesiredCapacity } from './desired.js';
import type { CapacityContext, CapacityEvent, CapacityRecord, CapacitySample, SyncSettings } from './model.js';
import { relevantPeers } from './policy/largest-request.js';
import { plannedAllocation } from './policy/planned-memory.js';
import { withAllocations } from './policy/preemption.js';
import { PREEMPT_NOW } from './policy/resize.js';
import { type CapacityStep, INITIAL_CAPACITY_STATE, planCapacity } from './policy/step.js';
import { withTrueVictims } from './victim-check.js';

// A node preempts for a planned shrink once a minute, and has six shorter turns in that time.
const LONG_TURN_MS = 10_000;

export interface CapacityHooks {
  emit: Emit<CapacityEvent>;
  record(step: CapacityRecord): void;
  decommission(container: string): void;
}

export interface Reading extends Pick<CapacitySample, 'capacity' | 'floor' | 'minimum'> {
  manager: ResourceManager;
  node: NodeReport;
  acts: boolean;
  /** The scheduler's, where it is known. */
  maximumMb: number | undefined;
}

/** The RM accepts any request that is within both its maximum and the largest node, and jobs would come to rely on that. */
function withMaximum(
  sample: CapacitySample['overcommit'],
  { capacity, maximumMb }: Reading,
): CapacitySample['overcommit'] {
  const { memoryMb } = capacity;
  if (!sample || (maximumMb !== undefined && maximumMb <= memoryMb)) return sample;
  return { ...sample, limits: [...sample.limits, { name: 'maximum_allocation', memoryMb }] };
}

type Fetched = Pick<CapacitySample, 'containers' | 'peers' | 'load'>;

/** Fetches what the capacity plan asks for, records it, and makes its calls. It decides nothing. */
export class CapacityPlanner {
  state = INITIAL_CAPACITY_STATE;
  private nodeBytes: number | undefined;

  constructor(
    private readonly settings: SyncSettings,
    private readonly connection: Connection,
    private readonly nodeManager: HadoopRest,
    private readonly hooks: CapacityHooks,
  ) {}

  async plan(reading: Reading, getDesired: () => DesiredCapacity): Promise<CapacityStep> {
    for (let fetched: Fetched = {}; ; ) {
      // Asked again after each call, since the need may have passed meanwhile.
      const desired = getDesired();
      const mode = reading.acts ? desired.mode : 'observe';
      const { eviction, overcommit } = this.settings;
      const context: CapacityContext = { settings: { eviction, overcommit }, permissions: { mode } };
      const sample = { ...this.sample(reading, desired), ...fetched };
      const step = planCapacity(this.state, sample, context);
      const need = step.needs.find((one) => sample[one] === undefined);
      if (need) {
        fetched = { ...fetched, ...(await this.fetch(need, reading, getDesired)) };
        continue;
      }
      const { decision } = step;
      this.hooks.record({
        type: 'step',
        resource: 'capacity',
        sample,
        context,
        checkpoint: this.state,
        isInForce: reading.acts,
        decision,
      });
      // A planned shrink may be on every node at once, and where turns are long the budget has no calls to spare.
      const isCostly = decision.reason === 'planned' && this.connection.turnMs >= LONG_TURN_MS;
      return isCostly ? step : withTrueVictims(step, sample, reading.manager);
    }
  }

  async carryOut({ state, decision, events }: CapacityStep, { manager, node }: Reading): Promise<void> {
    const [first, second] = decision.calls;
    const isArmed = first?.timeoutMs === PREEMPT_NOW;
    if (first) {
      // Noted first: a request that fails may still have landed.
      this.state = { ...this.state, isArmed: this.state.isArmed || isArmed };
      await manager.resize(node, first.size, first.timeoutMs);
      this.hooks.emit({
        type: 'node_resized',
        nodeId: node.id,
        from: node.total,
        to: first.size,
        timeoutMs: first.timeoutMs,
      });
    }
    this.state = isArmed ? { ...state, isArmed } : state;
    for (const container of decision.decommission) this.hooks.decommission(container);
    for (const event of events) this.hooks.emit(event);
    if (second) await manager.resize(node, second.size, second.timeoutMs);
    this.state = state;
  }

  private sample(reading: Reading, desired: DesiredCapacity): CapacitySample {
    const { node, capacity, floor, minimum } = reading;
    const { cpuShare, memory, starvation, running, placesNothing } = desired;
    const { minimumOffer } = this.settings;
    this.nodeBytes = memory?.node.totalBytes ?? this.nodeBytes;
    return {
      atMs: monotonicMs(),
      random: Math.random(),
      node: {
        id: node.id,
        total: node.total,
        used: node.used,
        containers: node.containers,
        canPreempt: node.showsTotal,
      },
      capacity,
      floor,
      minimum,
      isFloorStated: { vcores: minimumOffer.vcores !== undefined, memoryMb: minimumOffer.memoryMb !== undefined },
      cluster: this.connection.size,
      cpuShare,
      memory: memory && {
        offerShare: memory.offerShare,
        admission: memory.admission,
        preempt: memory.preempt,
        ...(memory.causes && { causes: memory.causes }),
        killed: memory.killed,
        pressure: memory.pressure,
        excessBytes: memory.excessBytes,
      },
      planned: plannedAllocation(desired.ceilings, capacity.memoryMb, this.nodeBytes),
      placesNothing,
      starvation,
      running,
      overcommit: withMaximum(desired.overcommit, reading),
    };
  }

  private async fetch(
    need: keyof Fetched,
    { manager, node, floor }: Reading,
    getDesired: () => DesiredCapacity,
  ): Promise<Fetched> {
    if (need === 'load') return { load: await manager.readMetrics().catch(() => null) };
    if (need === 'peers') {
      const all = await this.connection.listPeers(manager).catch(() => null);
      return { peers: all && relevantPeers(all, node.id, floor.largestRequest.memoryMb) };
    }
    const listed = await listContainers(this.nodeManager).catch(() => []);
    return { containers: withAllocations(getDesired().containers(), listed, node.used.memoryMb) };
  }
}
