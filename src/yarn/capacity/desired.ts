import type { PlannedCeiling } from '../../model/ceilings.js';
import type { Container } from '../../model/containers.js';
import type { MemoryRequest } from '../../model/eviction.js';
import type { Resources } from '../../model/hadoop.js';
import type { Mode } from '../../model/mode.js';
import type { CapacitySample } from './model.js';
import type { MemoryReport } from './policy/overcommit-sample.js';

/** What the rest of the daemon wants of the RM. */
export interface DesiredCapacity
  extends Pick<CapacitySample, 'cpuShare' | 'starvation' | 'running' | 'placesNothing' | 'overcommit'> {
  memory: (MemoryRequest & MemoryReport) | null;
  mode: Mode;
  containers(): Container[];
  ceilings: PlannedCeiling[];
  /** `foreign` is the RM's figure, if it is neither the full size nor what was last sent. */
  yieldsTo(foreign: Resources | null): boolean;
}

export const NOTHING_DESIRED: DesiredCapacity = {
  cpuShare: null,
  memory: null,
  mode: 'throttle',
  starvation: null,
  running: [],
  containers: () => [],
  ceilings: [],
  placesNothing: false,
  yieldsTo: () => false,
};
