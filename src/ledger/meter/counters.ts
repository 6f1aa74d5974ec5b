import { CpuCounters } from '../../cgroup/controllers/cpu-counters.js';
import { readMemory } from '../../cgroup/controllers/memory-stat.js';
import { parsePressure } from '../../cgroup/formats.js';
import { readFile } from '../../cgroup/tree.js';
import type { Hierarchies } from '../../model/topology.js';

/** Running totals of one cgroup. Each is undefined where the kernel has none, or the cgroup has gone. */
export interface Counters {
  usageUs(): number | undefined;
  unreclaimableBytes(): number | undefined;
  stallUs(resource: 'cpu' | 'io' | 'memory'): number | undefined;
  close(): void;
}

export type OpenCounters = (path: string) => Counters;

export const countersIn =
  (hierarchies: Hierarchies): OpenCounters =>
  (path) => {
    const { memory, unified } = hierarchies;
    const cpu = new CpuCounters(hierarchies, path);
    return {
      usageUs: () => cpu.readUsageUs(),
      unreclaimableBytes: () => memory && readMemory(memory, path)?.unreclaimableBytes,
      stallUs: (resource) => unified && parsePressure(readFile(unified, path, `${resource}.pressure`))?.someUs,
      close: () => cpu.close(),
    };
  };
