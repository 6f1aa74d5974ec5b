import type { Observed } from '../../../model/containers.js';
import type { Topology } from '../../../model/topology.js';
import type { CpuSample, PodSample, SensorStatus } from '../model.js';

/** Measures how pods wait for a CPU. */
export interface PodSensor {
  readonly status: SensorStatus;
  /** The time between samples: while no pod is harmed, while one is, and the least after a wake-up. */
  readonly pace: { restMs: number; alertMs: number; leastMs: number };
  setTopology(topology: Topology): void;
  /** For a sensor that can tell these containers from the host's processes. */
  observe?(observed: Observed | undefined): void;
  /** While it observes any, YARN's CPU time since the last call, in and out of its cgroup. */
  takeYarnUs?(atMs: number): number | undefined;
  /** The pods' CPU time since the last call during which their hyperthread siblings ran YARN. */
  takeSiblingUs?(atMs: number): number | undefined;
  /** Whether it would wake the daemon for any harm that there is now. Ask at the pace of rest. */
  isAlert?(): boolean;
  /** Reports the pods that waited, and the `watched` ones whatever they did, as many as it has time for. */
  sample(node: Omit<CpuSample, 'pods'>, watched: ReadonlySet<string>): PodSample[];
  close(): void;
}
