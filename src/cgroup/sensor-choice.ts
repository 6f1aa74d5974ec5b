import type { Waiter } from '../kernel/waiter.js';
import { messageOf } from '../model/errors.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { EbpfSensor } from './ebpf-sensor.js';
import type { PodSensor } from './pod-sensor.js';
import { PollingSensor } from './polling-sensor.js';

/** The best sensor that may be tried. */
export type SensorChoice = 'auto' | 'psi' | 'schedstat';

export function openSensor(
  hierarchies: Hierarchies,
  { node }: Topology,
  waiter: Waiter,
  choice: SensorChoice,
): PodSensor {
  if (choice !== 'auto') return new PollingSensor(hierarchies, waiter, choice === 'psi', []);
  if (node.byQuota) {
    // YARN then harms pods by using up the quota, while no pod ever waits behind it.
    return new PollingSensor(hierarchies, waiter, true, [`ebpf: the pods and YARN share the quota of ${node.path}`]);
  }
  try {
    return new EbpfSensor(waiter);
  } catch (error) {
    return new PollingSensor(hierarchies, waiter, true, [`ebpf: ${messageOf(error)}`]);
  }
}
