import type { PodCgroup } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';

// The NodeManager writes a container's quota before it starts the launcher, moments after it has made the cgroup.
const SETTLED_MS = 2000;

/** What a scan need not read again, until inotify names the cgroup or a whole scan is due. */
export class ScanMemo {
  readonly pods = new Map<string, PodCgroup>();
  private readonly containers = new Map<string, { seenAtMs: number; isPlain: boolean }>();

  /** It has no quota, and no cgroup beneath it. */
  isPlain(path: string): boolean {
    return this.containers.get(path)?.isPlain ?? false;
  }

  notePlain(path: string): void {
    const { seenAtMs = monotonicMs() } = this.containers.get(path) ?? {};
    this.containers.set(path, { seenAtMs, isPlain: monotonicMs() - seenAtMs >= SETTLED_MS });
  }

  forget(path: string): void {
    this.pods.delete(path);
    this.containers.delete(path);
  }

  clear(): void {
    this.pods.clear();
    this.containers.clear();
  }
}
