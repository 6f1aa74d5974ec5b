import type { Floor, Resources } from '../model/plan.js';

export const HADOOP_MINIMUM: Resources = { vcores: 1, memoryMb: 1024 };

/** The scheduler's bounds on a request, where the RM shows them. */
export interface Allocation {
  minimum: Resources | undefined;
  maximum: Resources | undefined;
}

const each = (figure: (key: keyof Resources) => number): Resources => ({
  vcores: figure('vcores'),
  memoryMb: figure('memoryMb'),
});

export function floorOf({ minimum, maximum }: Allocation, capacity: Resources, wanted: Partial<Resources>): Floor {
  return {
    size: each((key) => Math.max((minimum ?? HADOOP_MINIMUM)[key], Math.min(capacity[key], wanted[key] ?? 0))),
    // A request that is larger than the full node never relied on it, unless the operator says so.
    largestRequest: each((key) => Math.max(wanted[key] ?? 0, Math.min(capacity[key], (maximum ?? capacity)[key]))),
  };
}
