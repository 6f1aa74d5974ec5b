// The RM preempts by the time of allocation, and a node sees only the launch. Where the two may differ, the RM is asked,
// so that the log, the ledger and cotenant.log name the containers that it takes. What it is told does not change.

import { setTimeout as sleep } from 'node:timers/promises';
import { TICK_MS } from '../../kernel/processes.js';
import { attemptOf } from '../../model/containers.js';
import type { ResourceManager } from '../client/resource-manager.js';
import { firstCovering } from '../containers/policy/victims.js';
import type { AllocatedContainer, CapacitySample } from './model.js';
import { allocatedMb } from './policy/preemption.js';
import { type CapacityStep, preemptionEventOf } from './policy/step.js';

// From allocation to launch: a master's heartbeat, which is 3 s in Spark, and the localization of its files.
const LAUNCH_TICKS = 15_000 / TICK_MS;
// On each side of the last victim. Each costs a call.
const MOST_ASKED = 4;
// A pod may be waiting, and the RM forgets a container as it preempts it, so the question cannot come afterwards.
const PATIENCE_MS = 250;

/** The stretch of the order in which a victim and one that stays may be the other way round. Empty if there is none. */
function inDoubt(all: readonly AllocatedContainer[], cut: number): AllocatedContainer[] {
  const near = all.slice(Math.max(0, cut - MOST_ASKED), cut + MOST_ASKED);
  const isVictim = (one: AllocatedContainer): boolean => all.indexOf(one) < cut;
  const mayCross = (victim: AllocatedContainer, other: AllocatedContainer): boolean =>
    attemptOf(victim.id) !== attemptOf(other.id) &&
    victim.isMaster === other.isMaster &&
    !victim.isOpportunistic &&
    // One that has not started may have been waiting for any time.
    (victim.unreclaimableBytes === null || victim.startTime - other.startTime <= LAUNCH_TICKS);
  const crossing = near.map((one) =>
    near.some(
      (other) => isVictim(one) !== isVictim(other) && (isVictim(one) ? mayCross(one, other) : mayCross(other, one)),
    ),
  );
  return crossing.includes(true) ? near.slice(crossing.indexOf(true), crossing.lastIndexOf(true) + 1) : [];
}

/** The step as it is, unless the RM shows in time that it will take other containers than the plan names. */
export async function withTrueVictims(
  step: CapacityStep,
  { containers: all = [], node, memory }: Pick<CapacitySample, 'containers' | 'node' | 'memory'>,
  manager: Pick<ResourceManager, 'readAllocatedAtMs'>,
): Promise<CapacityStep> {
  const { preempt, reason } = step.decision;
  const { sent } = step.state.eviction;
  // After a local kill, the RM's order still has containers that are dead.
  if (preempt.length === 0 || !sent || !reason || memory?.killed.length) return step;
  const doubted = inDoubt(all, all.findLastIndex(({ id }) => preempt.includes(id)) + 1);
  if (!doubted[0]) return step;
  const asked = Promise.all(doubted.map(async (one) => ({ one, atMs: await manager.readAllocatedAtMs(one.id) })));
  const times = await Promise.race([asked.catch(() => undefined), sleep(PATIENCE_MS, undefined, { ref: false })]);
  if (!times) return step;

  const sorted = times.sort((a, b) => Number(a.one.isMaster) - Number(b.one.isMaster) || b.atMs - a.atMs);
  const order = all.toSpliced(all.indexOf(doubted[0]), doubted.length, ...sorted.map(({ one }) => one));
  const victims = firstCovering(order, node.used.memoryMb - sent.memoryMb, (one) => allocatedMb([one]));
  const ids = victims.map(({ id }) => id);
  const added = victims.filter(({ id }) => !preempt.includes(id)).map((one) => preemptionEventOf(one, reason, memory));
  return {
    ...step,
    state: { ...step.state, eviction: { ...step.state.eviction, sent: { ...sent, victims: ids } } },
    events: [...step.events.filter((one) => one.type !== 'container_evicted' || ids.includes(one.container)), ...added],
  };
}
