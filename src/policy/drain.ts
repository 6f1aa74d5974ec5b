import type { Resources } from '../model/plan.js';
import type { SyncStatus } from '../model/status.js';
import type { RequestBounds } from './floor.js';
import { isSameSize } from './resize.js';

/**
 * No container fits in it, as one would in the floor. The size is also the signal that a drain is under way, so the
 * daemon needs no API server to know of it, and a NodeManager that restarts clears it.
 */
export const CLOSED: Resources = { vcores: 1, memoryMb: 1 };

export const isClosed = (size: Resources | null): boolean => size !== null && isSameSize(size, CLOSED);

/** An earlier release's offer went down to the scheduler's minimum, which may be as small, or unknown. */
export const isClosedOnlyByDrain = ({ minimum }: RequestBounds): boolean => minimum !== undefined && !isClosed(minimum);

/** The daemon yields to a drain as it does to yarn-operator, but it is no conflict. */
export function withDrain(status: SyncStatus): SyncStatus {
  if (status.state !== 'yielding' || !isClosed(status.reported)) return status;
  return {
    ...status,
    state: 'waiting',
    offer: null,
    warning: 'the NodeManager is draining, so its size is left alone',
  };
}
