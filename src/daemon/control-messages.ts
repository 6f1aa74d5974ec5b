import type { SensorChoice } from '../cgroup/sampler.js';
import type { Event } from '../model/events.js';
import type { PolicySettings } from '../model/plan.js';
import type { CpuOriginals } from '../model/settings.js';
import type { ControlStatus } from '../model/status.js';
import type { Hierarchies, Topology } from '../model/topology.js';

// All that passes between the main thread and the control thread.

export interface ControlSetup {
  hierarchies: Hierarchies;
  topology: Topology;
  settings: PolicySettings;
  sensor: SensorChoice;
  acts: boolean;
  inherited: CpuOriginals[];
  /** An eventfd that the main thread writes after each message, since the control thread sleeps in the kernel. */
  doorbellFd: number;
}

export type ToControl =
  | { type: 'topology'; topology: Topology }
  | { type: 'journalled'; originals: CpuOriginals[] }
  | { type: 'acts'; acts: boolean }
  | { type: 'stop' };

export type FromControl =
  | { type: 'report'; status: ControlStatus; events: Event[] }
  | { type: 'journal'; originals: CpuOriginals[] }
  | { type: 'rescan' };
