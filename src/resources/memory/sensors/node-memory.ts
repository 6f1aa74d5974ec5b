import { HandleMap } from '../../../cgroup/handle-map.js';
import type { Hierarchy, Topology } from '../../../model/topology.js';
import type { LazyFreeScan, NodeMemory } from '../model.js';
import { MemoryGauge } from './gauge.js';
import { MachineMemoryReader } from './machine-memory.js';

/** The memory that the pods and YARN share: the machine's, or that of a cgroup which limits them both. */
export class NodeMemoryReader {
  lazyFreeScan: LazyFreeScan | undefined;
  private readonly machine = new MachineMemoryReader();
  private readonly limited = new HandleMap<string, MemoryGauge>();

  constructor(private readonly memory: Hierarchy | undefined) {}

  setTopology({ memoryLimit }: Topology): void {
    const { memory } = this;
    this.limited.track(
      memoryLimit ? [memoryLimit.path] : [],
      String,
      (path) => memory && new MemoryGauge(memory, path),
    );
  }

  read(atMs: number, slackBytes = 0): NodeMemory | undefined {
    const node = this.readCounters(atMs, slackBytes);
    const scan = this.lazyFreeScan;
    if (!node?.lazyFreeBytes || !scan?.reusedBytes) return node;
    // Reclaim takes both kinds off the file list, and no counter says in which proportion.
    const reusedBytes = Math.round(scan.reusedBytes * Math.min(1, node.lazyFreeBytes / scan.lazyFreeBytes));
    return { ...node, reusedBytes, availableBytes: Math.max(node.freeBytes, node.availableBytes - reusedBytes) };
  }

  /** The most by which any count of its use has moved since the last `read`. It parses next to nothing. */
  readMovedBytes(): number | undefined {
    const moves = [this.machine, ...this.limited.values()].map((reader) => reader.readMovedBytes());
    return moves.includes(undefined) ? undefined : Math.max(...moves.map((bytes) => bytes ?? 0));
  }

  close(): void {
    this.machine.close();
    this.limited.close();
  }

  private readCounters(atMs: number, slackBytes: number): NodeMemory | undefined {
    const machine = this.machine.read();
    if (!machine) return undefined;
    const [gauge] = this.limited.values();
    const use = gauge?.read(atMs, slackBytes);
    // Each time, since a limit that has been raised would otherwise look like memory that has run out.
    const limitBytes = gauge?.readLimitBytes() ?? Number.POSITIVE_INFINITY;
    const { totalBytes, availableBytes, freeBytes, activeCacheBytes, hugePageBytes, lazyFreeBytes } = machine;
    if (limitBytes >= totalBytes)
      return { atMs, totalBytes, availableBytes, freeBytes, activeCacheBytes, hugePageBytes, lazyFreeBytes };
    if (!use) return undefined;
    return {
      atMs: use.atMs,
      totalBytes: limitBytes,
      // The machine may run out first.
      availableBytes: Math.min(availableBytes, Math.max(0, limitBytes - use.unreclaimableBytes)),
      freeBytes: Math.min(freeBytes, Math.max(0, limitBytes - use.usedBytes)),
      activeCacheBytes: use.activeCacheBytes,
      lazyFreeBytes: use.lazyFreeBytes,
    };
  }
}
