import type { ContainerEvicted, EvictionReason } from '../model/eviction.js';
import type { Ending } from './model.js';

/** The events that end a container, or would have. */
export type EndingEvent =
  | ContainerEvicted
  | { type: 'executor_decommissioned'; container: string; reason: EvictionReason }
  | { type: 'eviction_withheld'; containers: string[]; reason: EvictionReason };

export type Ended = Omit<Ending, 'atMs' | 'pods'>;

const TYPES: readonly string[] = ['container_evicted', 'executor_decommissioned', 'eviction_withheld'];

export const isEndingEvent = (event: { type: string }): event is EndingEvent => TYPES.includes(event.type);

export function endingsIn(event: EndingEvent): Ended[] {
  const { reason } = event;
  if (event.type === 'eviction_withheld')
    return event.containers.map((container) => ({ container, route: 'withheld', reason, isCause: false }));
  if (event.type === 'executor_decommissioned')
    return [{ container: event.container, route: 'decommission', reason, isCause: false }];
  return [{ container: event.container, route: event.route, reason, isCause: event.isCause ?? false }];
}
