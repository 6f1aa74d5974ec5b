import { isSteady } from '../../../model/offer.js';
import type { MemorySample } from '../model.js';
import { victimsOf } from './eviction.js';
import type { MemoryStep } from './step.js';
import { isTight } from './thrashing.js';

/** No limit stands, nothing is being timed, and there is so much free that no pod can thrash. */
export function isSettled({
  sample,
  step: { state, plan, reserve },
}: {
  sample: MemorySample;
  step: MemoryStep;
}): boolean {
  const isIdle = !state.episode && !state.hold && !state.cacheGrants.open && victimsOf(state.eviction).length === 0;
  const isOpen = plan.limitBytes === null && plan.pressure === null && plan.admission === 'open';
  return isIdle && isOpen && isSteady(state.offer) && !isTight(sample.node, 2 * reserve.vitalBytes);
}
