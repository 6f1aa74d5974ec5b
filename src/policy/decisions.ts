import type { DiskSettings } from '../model/disk.js';
import type { Policies, StepOf, Traced } from '../model/trace.js';
import { type DiskState, INITIAL_DISK_STATE, plannedCap, stepDisk } from './disk-plan.js';
import { INITIAL_MEMORY_STATE, type MemoryState, type MemoryStep, stepMemory } from './memory-plan.js';
import { INITIAL_STATE, type PolicyState, type Step, step } from './plan.js';

// The three policies in the one form that traces record and replay.

export interface States {
  cpu: PolicyState;
  memory: MemoryState;
  disk: DiskState;
}

// A sample lists the containers only if the policy that was recorded needed them.
const UNRECORDED = 'perhaps; the trace lists no containers here';

export const INITIAL_STATES: States = { cpu: INITIAL_STATE, memory: INITIAL_MEMORY_STATE, disk: INITIAL_DISK_STATE };

export const cpuDecision = ({ plan }: Step): Policies['cpu']['decision'] => ({
  limitCores: plan.cpu.limitCores,
  offerShare: plan.offerShare,
});

export function memoryDecision({ plan }: MemoryStep): Policies['memory']['decision'] {
  const { limitBytes, offerShare, reclaimBytes, admission, preempt, killed } = plan;
  return { limitBytes, offerShare, reclaimBytes, admission, preempt, killed };
}

export const diskDecision = (state: DiskState, settings: DiskSettings): Policies['disk']['decision'] => ({
  capBytesPerSecond: plannedCap(state, settings),
});

type Decide<Resource extends Traced> = (
  before: States[Resource],
  given: Pick<StepOf<Resource>, 'sample' | 'isInForce'>,
  context: Policies[Resource]['context'],
) => { state: States[Resource]; decision: Policies[Resource]['decision'] };

export const DECIDE: { [Resource in Traced]: Decide<Resource> } = {
  cpu(before, { sample, isInForce }, { settings }) {
    const taken = step(before, sample, settings, isInForce);
    return { state: taken.state, decision: cpuDecision(taken) };
  },
  memory(before, { sample }, { settings, powers }) {
    const taken = stepMemory(before, sample, settings, powers);
    const isUnsure = taken.needsContainers && taken.plan.pressure !== null && powers.mode === 'enforce';
    return { state: taken.state, decision: { ...memoryDecision(taken), ...(isUnsure && { preempt: [UNRECORDED] }) } };
  },
  disk(before, { sample, isInForce }, { settings }) {
    const { state } = stepDisk(before, sample, settings, isInForce);
    return { state, decision: diskDecision(state, settings) };
  },
};
