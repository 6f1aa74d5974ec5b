import type { ContainerFacts } from '../cgroup/memory-sampler.js';
import type { SensorChoice } from '../cgroup/sensor-choice.js';
import type { DiskSettings } from '../model/disk.js';
import type { Event } from '../model/events.js';
import type { JournalContents } from '../model/journal.js';
import type { MemorySettings, Survey } from '../model/memory.js';
import type { PolicySettings } from '../model/plan.js';
import type { CpuOriginals } from '../model/settings.js';
import type { ControlStatus } from '../model/status.js';
import type { Steering } from '../model/steering.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import type { Recorded } from '../model/trace.js';
import type { Powers } from '../policy/eviction.js';
import type { Pulses } from './heartbeat.js';

// All that passes between the main thread and the control thread.

export interface ControlSetup {
  hierarchies: Hierarchies;
  topology: Topology;
  settings: PolicySettings;
  memory: MemorySettings;
  disk: DiskSettings;
  sensor: SensorChoice;
  records: boolean;
  powers: Powers;
  steering: Steering;
  inherited: CpuOriginals[];
  /** An eventfd that the main thread writes after each message, since the control thread sleeps in the kernel. */
  doorbellFd: number;
  pulses: Pulses;
}

export type Originals = Partial<Pick<JournalContents, 'cgroups' | 'memory' | 'disks'>>;

export type ToControl =
  | { type: 'topology'; topology: Topology }
  | { type: 'journalled'; originals: Originals }
  | { type: 'powers'; powers: Powers }
  | { type: 'steering'; steering: Steering }
  | { type: 'containers'; facts: ContainerFacts }
  | { type: 'survey'; pod: string; survey: Survey }
  | { type: 'stop' };

export type FromControl =
  | { type: 'report'; status: ControlStatus; events: Event[]; recorded: Recorded | undefined }
  | { type: 'journal'; originals: Originals }
  | { type: 'survey'; pod: string }
  | { type: 'rescan' };
