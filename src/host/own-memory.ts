import { system } from '../kernel/addon.js';
import type { Task, TaskNode } from '../model/interfaces/task.js';

// By then the first list of pods has been read, and the first calls have loaded their modules.
const AFTER_MS = 15_000;

/** Much of what Node reads as it starts, such as its snapshot, is never needed again. */
export const ownMemoryTask = (node: TaskNode<object>): Task<object> => ({
  part: 'daemon',
  start: () => node.wake(AFTER_MS),
  run() {
    system().releaseUnusedPages();
    return Number.POSITIVE_INFINITY;
  },
});
