import type { Task, TaskNode } from '../../model/interfaces/task.js';
import { monotonicMs } from '../../model/units.js';
import type { ResourceManager } from '../client/resource-manager.js';
import type { Owners } from './owners.js';

// The budget has a read and a resize for each turn, and a name takes the place of a resize that was not needed.
const ROUTINE_CALLS = 2;

interface Link {
  readonly manager: Pick<ResourceManager, 'readApplication'> | undefined;
  readonly turnMs: number;
  /** All of this node's, since the start. */
  readonly calls: number;
}

/** Asks about at most one application in a turn, at a moment of its own: a job starts on all nodes at once. */
export function ownersTask(
  node: TaskNode<object>,
  owners: Owners,
  link: Link,
): Task<{ running: unknown; metering: unknown }> {
  let isDue = false;
  let last = { atMs: monotonicMs(), calls: link.calls, spare: 0 };
  const restMs = (): number => link.turnMs * (0.5 + Math.random());
  const countSpare = (): number => {
    const [atMs, { calls }] = [monotonicMs(), link];
    const spare = last.spare + (ROUTINE_CALLS * (atMs - last.atMs)) / link.turnMs - (calls - last.calls);
    last = { atMs, calls, spare: Math.max(-ROUTINE_CALLS, Math.min(ROUTINE_CALLS, spare)) };
    return last.spare;
  };
  return {
    part: 'yarn',
    start() {},
    notice(before, now) {
      if (isDue || (before.running === now.running && before.metering === now.metering)) return;
      isDue = link.manager !== undefined && owners.next !== undefined;
      if (isDue) node.wake(restMs());
    },
    async run() {
      const id = owners.next;
      if (countSpare() >= 1 && id && link.manager) await owners.ask(id, link.manager);
      isDue = link.manager !== undefined && owners.next !== undefined;
      return isDue ? restMs() : Number.POSITIVE_INFINITY;
    },
  };
}
