import type { Waiter } from '../kernel/waiter.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { subscribeV1 } from './event-control.js';
import { Followed } from './followed.js';
import { MEMORY_FILES } from './memory-stat.js';
import { PsiTrigger } from './psi-trigger.js';
import { fileOf } from './tree.js';

// Each trigger costs a kernel thread.
const MAX_TRIGGERS = 4;

/** Wakes the waiter when memory runs short sooner than the next sample was expecting. */
export class MemoryAlarms {
  private readonly thresholds = new Followed<string, { close(): void }>();
  private readonly triggers = new Followed<string, PsiTrigger>();

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly waiter: Waiter,
  ) {}

  /** `usedBytes` is the node's use at which the headroom is entered. */
  follow({ podGroups, memoryLimit }: Topology, usedBytes: number | undefined): void {
    const { hierarchies, waiter } = this;
    const { memory, unified } = hierarchies;
    const arm = (path: string): PsiTrigger | undefined =>
      unified && PsiTrigger.arm(waiter, fileOf(unified, path, 'memory.pressure'), 'other');
    this.triggers.follow(podGroups.slice(0, MAX_TRIGGERS), String, arm);
    if (memory?.version !== 1) return;
    const folder = fileOf(memory, memoryLimit?.path ?? '/');
    this.thresholds.follow(
      usedBytes === undefined ? [] : [String(Math.max(0, Math.round(usedBytes)))],
      (argument) => `${folder} ${argument}`,
      (argument) => {
        try {
          return subscribeV1(waiter, folder, { file: MEMORY_FILES[1].usage, argument }, () => {});
        } catch {
          // Some kernels are built without them, and samples come often enough.
          return undefined;
        }
      },
    );
  }

  close(): void {
    this.thresholds.close();
    this.triggers.close();
  }
}
