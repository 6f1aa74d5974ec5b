import { applicationOf } from '../model/containers.js';
import { LEAD_MS } from './model.js';

/** Remembers which applications have had a container on the node, as far back as a new trace would reach. */
export class RunningApplications {
  private containers: readonly string[] = [];
  private present = new Set<string>();
  private readonly leftAtMs = new Map<string, number>();

  /** It costs nothing while it is given the same array. */
  note(containers: readonly string[], atMs: number): void {
    if (containers === this.containers) return;
    const present = new Set(containers.flatMap((id) => applicationOf(id) ?? []));
    for (const id of this.present) if (!present.has(id)) this.leftAtMs.set(id, atMs);
    for (const [id, leftAtMs] of this.leftAtMs)
      if (present.has(id) || leftAtMs < atMs - LEAD_MS) this.leftAtMs.delete(id);
    this.containers = containers;
    this.present = present;
  }

  list(atMs: number): string[] {
    const ids = [...this.present];
    for (const [id, leftAtMs] of this.leftAtMs) if (leftAtMs >= atMs - LEAD_MS) ids.push(id);
    return ids;
  }
}
