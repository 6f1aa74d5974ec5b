import type { Container } from '../model/containers.js';
import type { Emit } from '../model/events.js';
import type { EvictionReason, EvictionSettings, MemoryStatus } from '../model/memory.js';
import type { Resources } from '../model/plan.js';
import type { PlannedCeiling } from '../model/steering.js';
import { monotonicMs } from '../model/units.js';
import { type Excess, followPlannedShrink, NO_PLANNED_SHRINK, plannedVictims } from '../policy/planned-shrink.js';
import { type Booked, bookContainers, bookedMb, preemptingSize, takenWith } from '../policy/preemption.js';
import type { NodeState } from '../policy/resize.js';
import { firstCovering } from '../policy/victims.js';
import { listContainers } from './node-manager.js';
import type { HadoopRest } from './rest.js';

// A preemption that arrives while the last one's victims are exiting can take one more than it should.
const EXIT_MS = 10_000;
// Under the floor their place is filled again, so the books do not show that they have left. This is two heartbeats.
const REFILLED_EXIT_MS = 2000;

/** What the control thread wants of the RM. */
export interface Wishes {
  cpuShare: number | null;
  memory: MemoryStatus | null;
  mayEvict: boolean;
  /** Null unless the containers are starved, and `eviction.starved` is on. */
  starved: { harmsPods: boolean } | null;
  containers(): Container[];
  ceilings: PlannedCeiling[];
  placesNothing: boolean;
  /** `foreign` is the RM's figure, if it is neither the full size nor what was last sent. */
  yieldsTo(foreign: Resources | null): boolean;
}

export const NO_WISHES: Wishes = {
  cpuShare: null,
  memory: null,
  mayEvict: false,
  starved: null,
  containers: () => [],
  ceilings: [],
  placesNothing: false,
  yieldsTo: () => false,
};

export interface Sizes {
  /** What the planned ceilings let the RM book. */
  planned: { memoryMb: number; awaitedMb: number };
  floor: Resources;
  /** The scheduler's. */
  minimum: Resources;
  /** As of the last round. */
  offer: Resources | null;
}

export interface Preemption {
  size: Resources;
  victims: Booked[];
  reason: EvictionReason;
}

interface Sent {
  memoryMb: number;
  atMs: number;
  victims: string[];
}

/** Works out the size at which the RM takes the containers that are to go, and no others. */
export class Preemptor {
  /** A pod is waiting for a planned shrink. */
  isAwaited = false;
  private planned = NO_PLANNED_SHRINK;
  private sent: Sent | undefined;

  constructor(
    private readonly settings: EvictionSettings,
    private readonly nodeManager: HadoopRest,
    private readonly emit: Emit,
  ) {}

  /** `keptMb` is what stays booked once every victim has gone. */
  async plan(node: NodeState, sizes: Sizes, wish: () => Wishes): Promise<{ keptMb: number; preemption?: Preemption }> {
    const { sent } = this;
    const usedMb = node.used.memoryMb;
    if (sent && usedMb > sent.memoryMb && this.areExiting(sent, sizes, wish)) return { keptMb: sent.memoryMb };
    const early = wish();
    const { excess, reason } = this.excessOf(node, sizes, early);
    const { state, isDue } = followPlannedShrink(this.planned, excess, this.settings);
    this.planned = state;
    this.isAwaited = early.mayEvict && excess.isUrgent && excess.bookedMb > 0;
    const hasVictims = (early.memory?.preempt.length ?? 0) + (early.memory?.killed.length ?? 0) > 0;
    if (!early.mayEvict || !(isDue || hasVictims)) return { keptMb: usedMb };

    const listed = await listContainers(this.nodeManager).catch(() => []);
    // Asked again, since the need may have passed meanwhile.
    const { memory, mayEvict, containers } = wish();
    const all = bookContainers(containers(), listed, usedMb);
    const killed = memory?.killed ?? [];
    const living = (some: Booked[]): Booked[] => some.filter(({ id }) => !killed.includes(id));
    const isPlanned = isDue && !memory?.preempt.length;
    const named = isPlanned ? plannedVictims(living(all), excess, this.settings).map(({ id }) => id) : memory?.preempt;
    const taken = takenWith(all, named ?? []);
    const [victims, rest] = [living(taken), all.slice(taken.length)];
    const keptMb = Math.min(usedMb, bookedMb(living(rest)));
    // For a dead container that is still on its books, the RM would take a live one.
    const hasGhost = usedMb > bookedMb(all) && killed.some((id) => !all.some((one) => one.id === id));
    // For a pod's sake the node goes under its floor for a moment, since a local kill would cost the job a failure.
    const least = isPlanned ? sizes.floor : sizes.minimum;
    const size = mayEvict && !hasGhost && bookedMb(victims) > 0 ? preemptingSize(bookedMb(rest), node, least) : null;
    if (!size) return { keptMb };
    const going = firstCovering(victims, usedMb - size.memoryMb, (one) => bookedMb([one]));
    return {
      keptMb,
      preemption: { size, victims: going, reason: isPlanned ? reason : (memory?.pressure ?? 'headroom') },
    };
  }

  noteSent({ size, victims, reason }: Preemption): void {
    const before = this.sent?.victims ?? [];
    this.sent = { memoryMb: size.memoryMb, atMs: monotonicMs(), victims: victims.map(({ id }) => id) };
    if (reason === 'planned' || reason === 'starved') this.planned = { ...this.planned, preemptedAtMs: this.sent.atMs };
    for (const { id, heapBytes } of victims.filter((victim) => !before.includes(victim.id))) {
      this.emit({ type: 'container_evicted', resource: 'memory', container: id, route: 'rm', reason, heapBytes });
    }
  }

  private areExiting({ memoryMb, atMs, victims }: Sent, { floor }: Sizes, wish: () => Wishes): boolean {
    const ageMs = monotonicMs() - atMs;
    if (memoryMb >= floor.memoryMb || ageMs < REFILLED_EXIT_MS) return ageMs < EXIT_MS;
    return (
      ageMs < EXIT_MS &&
      wish()
        .containers()
        .some(({ id }) => victims.includes(id))
    );
  }

  private excessOf(
    { used }: NodeState,
    { planned, floor, offer }: Sizes,
    { memory, starved }: Wishes,
  ): { excess: Excess; reason: EvictionReason } {
    const plannedMb = used.memoryMb - Math.max(planned.memoryMb, floor.memoryMb);
    const starvedMb = starved && offer ? used.memoryMb - offer.memoryMb : 0;
    const isStarved = starvedMb > Math.max(0, plannedMb);
    // A pod that is stuck in Pending must not hurry more than its own request explains.
    const isAwaited = plannedMb > 0 && plannedMb <= planned.awaitedMb;
    const excess = {
      atMs: monotonicMs(),
      bookedMb: Math.max(plannedMb, starvedMb),
      heapBytes: isAwaited ? 0 : (memory?.excessBytes ?? 0),
      isUrgent: isStarved ? starved?.harmsPods === true : isAwaited || memory?.pressure === 'thrashing',
      random: Math.random(),
    };
    return { excess, reason: isStarved ? 'starved' : 'planned' };
  }
}
