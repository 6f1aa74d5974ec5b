import type { CpusetEvent } from './cpuset.js';
import type { DiskEvent } from './disk.js';
import type { MemoryEvent } from './memory.js';
import type { Ceiling, Resources, Verdict } from './plan.js';
import type { AboutPod } from './steering.js';

export const MEMORY_SCOPES = ['pods', 'yarn'] as const;
export const MEMORY_EVENTS = ['high', 'max', 'oom', 'oom_kill'] as const;
export const SETTINGS = ['quota', 'priority', 'memory_limit', 'disk_cap', 'cpuset'] as const;
export type Setting = (typeof SETTINGS)[number];

/** The one record behind logs, metrics and `status`. */
export type Event =
  | MemoryEvent
  | DiskEvent
  | CpusetEvent
  | { type: 'pressure_started'; resource: 'cpu'; verdicts: Verdict[] }
  | { type: 'pressure_ended'; resource: 'cpu'; durationMs: number }
  | {
      type: 'limit_changed';
      resource: 'cpu';
      fromCores: number | null;
      toCores: number | null;
      ceiling: Ceiling;
      verdicts: Verdict[];
    }
  /** From a pod's first loss to the write of a lower quota for its sake. */
  | { type: 'reacted'; resource: 'cpu'; afterMs: number }
  | { type: 'sample_failed'; resource: 'cpu'; error: string }
  | { type: 'priority_changed'; resource: 'cpu'; low: boolean }
  | ({ type: 'pod_excused'; resource: 'cpu'; forMs: number } & AboutPod)
  | { type: 'offer_changed'; fromShare: number | null; toShare: number; targetCores: number; podsLeaveCores: number }
  | { type: 'node_resized'; nodeId: string; from: Resources; to: Resources; timeoutMs: number }
  | { type: 'setting_overwritten'; cgroup: string; setting: Setting; found: string; backOffMs: number }
  | { type: 'write_failed'; cgroup: string; setting: Setting; error: string }
  | { type: 'container_adopted'; container: string; pids: number[] }
  | { type: 'nesting_flattened'; cgroup: string }
  | { type: 'leftovers_ended'; container: string; pids: number[] }
  | {
      type: 'memory_event';
      scope: (typeof MEMORY_SCOPES)[number];
      kind: (typeof MEMORY_EVENTS)[number];
      count: number;
    };

export type Emit = (event: Event) => void;
