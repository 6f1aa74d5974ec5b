import type { Epoll } from '../../../kernel/epoll.js';
import type { Observed } from '../../../model/containers.js';
import { messageOf } from '../../../model/errors.js';
import type { Hierarchies, Topology } from '../../../model/topology.js';
import { formatPercent } from '../../../model/units.js';
import { isCostDue, isDropped, NO_HOOK_COST, updateHookCost } from '../policy/hook-cost.js';
import { EbpfSensor } from './ebpf-sensor.js';
import type { PodSensor } from './pod-sensor.js';
import { PollingSensor } from './polling-sensor.js';

export interface SensorSettings {
  /** The best sensor that may be tried. */
  sensor: 'auto' | 'psi' | 'schedstat';
  prevent: boolean;
}

/** Opens the best sensor, and does without eBPF for as long as it costs too much. */
export class SensorChoice {
  sensor: PodSensor;
  private cost = NO_HOOK_COST;
  private isAwaitingRetry = false;
  private observed: Observed | undefined;

  constructor(
    private readonly hierarchies: Hierarchies,
    private topology: Topology,
    private readonly epoll: Epoll,
    private readonly settings: SensorSettings,
  ) {
    this.sensor = this.openBest();
  }

  setTopology(topology: Topology): void {
    this.topology = topology;
    this.sensor.setTopology(topology);
  }

  observe(observed: Observed | undefined): void {
    this.observed = observed;
    this.sensor.observe?.(observed);
  }

  /** Call after a sample, since a new sensor has nothing to compare its first reading with. */
  review(atMs: number): void {
    if (this.isAwaitingRetry && !isDropped(this.cost, atMs)) {
      this.isAwaitingRetry = false;
      this.replace(this.openBest());
    }
    if (!(this.sensor instanceof EbpfSensor) || !isCostDue(this.cost, atMs)) return;
    this.cost = updateHookCost(this.cost, atMs, this.sensor.hookSeconds, this.topology.node.cores);
    if (!isDropped(this.cost, atMs)) return;
    this.isAwaitingRetry = true;
    const share = formatPercent(this.cost.dropped?.share ?? 0);
    this.replace(this.openPolling(`its hooks took ${share} of the node’s CPU time; it will be tried again`));
  }

  private replace(sensor: PodSensor): void {
    const old = this.sensor;
    this.sensor = sensor;
    old.close();
    sensor.setTopology(this.topology);
    sensor.observe?.(this.observed);
  }

  private openPolling(why: string): PodSensor {
    return new PollingSensor(this.hierarchies, this.epoll, true, [`ebpf: ${why}`]);
  }

  private openBest(): PodSensor {
    const { sensor, prevent } = this.settings;
    const { node } = this.topology;
    if (sensor !== 'auto') return new PollingSensor(this.hierarchies, this.epoll, sensor === 'psi', []);
    // YARN then harms pods by using up the quota, while no pod ever waits behind it.
    if (node.byQuota) return this.openPolling(`the pods and YARN share the quota of ${node.path}`);
    try {
      return new EbpfSensor(this.epoll, prevent);
    } catch (error) {
      return this.openPolling(messageOf(error));
    }
  }
}
