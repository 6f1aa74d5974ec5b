import type { Cgroup } from './topology.js';

/** What decides a container's place in the order of eviction. */
export interface ContainerTraits {
  isMaster: boolean;
  isOpportunistic: boolean;
}

/** `spark` is an executor. */
export type Framework = 'spark' | 'flink' | 'other';

/** A YARN container that has a cgroup and a process. */
export interface Container extends Cgroup, ContainerTraits {
  id: string;
  /** Of its oldest process, in clock ticks since boot. */
  startTime: number;
  /** What its end would free. */
  unreclaimableBytes: number;
  /** Only where it runs a JVM, and only on the main thread. */
  framework?: Framework | undefined;
  /** It is a Spark executor that handles the decommission signal. */
  canDecommission?: boolean;
}

/** A container as the NodeManager lists it. */
export interface Allocation {
  id: string;
  memoryMb: number;
  vcores: number;
  isOpportunistic: boolean;
}

/** A container as the main thread last counted it. Times are by `monotonicMs`. */
export interface RunningContainer {
  id: string;
  path: string;
  startedAtMs: number;
  countedAtMs: number;
  unreclaimableBytes: number;
  /** The part that its cgroup does not count. */
  unchargedBytes: number;
  /** Undefined until the NodeManager has listed it. */
  allocation: { memoryMb: number; vcores: number } | undefined;
  user: string | undefined;
}

/** Whose an application is, as far as that is known. */
export interface Owner {
  name?: string | undefined;
  user?: string | undefined;
  queue?: string | undefined;
}

/** The id without its sequence number. */
export function attemptOf(id: string): string {
  return id.replace(/^(container_(e\d+_)?\d+_\d+_\d+)_\d+$/, '$1');
}

/** An attempt's first container is nearly always its ApplicationMaster. */
export function isFirstOfAttempt(id: string): boolean {
  return /^container_(e\d+_)?\d+_\d+_\d+_0*1$/.test(id);
}

/** The OOM scores that a container's processes had, oldest process first. */
export interface OomOriginals extends Cgroup {
  processes: { pid: number; startTime: number; score: number }[];
}

/** A YARN application, by what its containers use on this node. */
export interface Application extends Owner {
  id: string;
  containers: number;
  cores: number;
  unreclaimableBytes: number;
  diskBytesPerSecond: number;
}

export function applicationOf(containerId: string): string | undefined {
  const [, started, number] = /^container_(?:e\d+_)?(\d+)_(\d+)_\d+_\d+$/.exec(containerId) ?? [];
  return started && `application_${started}_${number}`;
}

/** What the main thread has found out about the containers. */
export interface ContainerFacts {
  atMs: number;
  unreclaimableBytes: number;
  /** The part that YARN's cgroup does not count. */
  unchargedBytes: number;
  traits: Map<string, ContainerTraits>;
  isElastic: boolean;
}

/** What the main thread last found in YARN's cgroup. */
export interface YarnDemand {
  /** Threads that want a CPU. They are counted only while YARN gets little. */
  runnable?: number | undefined;
  /** Containers that run a JVM. */
  jvms: number;
  hasStartingMaster: boolean;
}

/** A container that `observe` knows by its processes, since it lacks a cgroup that adoption would give it. */
export interface ObservedContainer {
  id: string;
  /** The cgroup that it would have. */
  path: string;
  processes: { pid: number; launcherPid: number | undefined }[];
  /** Its CPU and memory. Undefined if it has a cgroup in the cpu hierarchy, through which those are seen. */
  use: { cores: number; unreclaimableBytes: number } | undefined;
  /** It has no cgroup that counts its I/O. */
  lacksDiskCgroup: boolean;
}

/** What YARN's cgroups miss. It exists only in `observe`. */
export interface Observed {
  nodeManagerPid: number;
  containers: ObservedContainer[];
  /** The time until they are looked for again. */
  periodMs: number;
}

export const observedTotal = (observed: Observed | undefined, figure: 'cores' | 'unreclaimableBytes'): number =>
  observed?.containers.reduce((sum, { use }) => sum + (use?.[figure] ?? 0), 0) ?? 0;

/** The processes whose I/O is YARN's, but is counted in none of its cgroups. */
export const diskPidsOf = (containers: readonly ObservedContainer[]): number[] =>
  containers.flatMap(({ lacksDiskCgroup, processes }) => (lacksDiskCgroup ? processes.map(({ pid }) => pid) : []));
