// All that passes between the main thread and the control thread.

import type { Config } from '../../config/schema.js';
import type { ControlLimits } from '../../model/ceilings.js';
import type { Observed } from '../../model/containers.js';
import type { PodLoss } from '../../model/metering.js';
import type { Permissions } from '../../model/mode.js';
import type { Cgroup, Hierarchies, Topology } from '../../model/topology.js';
import type { ControlStatus, ResourceEvent, ResourceName, TypesByName } from '../../resources/index.js';
import type { ScanRequest } from '../../resources/memory/model.js';
import type { Recorded } from '../../trace/model.js';
import type { Heartbeats } from './heartbeat.js';

export interface ControlSetup {
  hierarchies: Hierarchies;
  topology: Topology;
  config: Config;
  records: boolean;
  permissions: Permissions;
  controlLimits: ControlLimits;
  /** The journal's entries, by resource. */
  inherited: Record<string, Cgroup[]>;
  /** An eventfd that the main thread writes after each message, since the control thread sleeps in the kernel. */
  wakeFd: number;
  heartbeats: Heartbeats;
  /** Set by the control thread once it has put back the flag of V8's that its start resets. */
  tuned: Int32Array;
}

type Input = { [Name in ResourceName]: { type: 'input'; resource: Name; input: TypesByName[Name]['input'] } };

export type ToControl =
  | { type: 'topology'; topology: Topology }
  | { type: 'journalled'; resource: string; originals: Cgroup[] }
  | { type: 'permissions'; permissions: Permissions }
  | { type: 'controlLimits'; controlLimits: ControlLimits }
  | { type: 'observed'; observed: Observed | undefined }
  | Input[ResourceName]
  /** Something is happening on the main thread that deserves a trace. */
  | { type: 'record' }
  | { type: 'stop' };

/** It can wait for the control thread's next wake-up. */
export const isRoutine = (message: ToControl): boolean =>
  message.type === 'observed' ||
  (message.type === 'input' &&
    (message.resource === 'cpu' || 'traits' in message.input || 'writeback' in message.input));

export interface Report {
  type: 'report';
  status: ControlStatus;
  events: ResourceEvent[];
  /** By resource, since the last report. */
  losses: Record<string, PodLoss[]>;
  recorded: Recorded | undefined;
}

export type FromControl =
  | Report
  | { type: 'journal'; resource: string; originals: Cgroup[] }
  | { type: 'scan'; request: ScanRequest }
  | { type: 'rescan' };
