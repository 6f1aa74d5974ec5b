export type Controller = 'cpu' | 'cpuacct' | 'cpuset' | 'memory' | 'blkio';

export interface Hierarchy {
  version: 1 | 2;
  mountPoint: string;
  /** The cgroup at the mount point, as this process's cgroup namespace names it. */
  root: string;
  /** The controller that names it in /proc/PID/cgroup; empty for v2. */
  name: string;
}

/** Where each controller lives. `unified` is the v2 tree, whether or not it has controllers. */
export interface Hierarchies extends Partial<Record<Controller | 'unified', Hierarchy>> {
  cpu: Hierarchy;
}

export type Layout = 'v2' | 'hybrid' | 'v1';

/** Paths start at the mount point. The inode, in the cpu hierarchy, tells a cgroup from a later one of its name. */
export interface Cgroup {
  path: string;
  inode: number;
}

export interface PodCgroup extends Cgroup {
  uid: string;
}

export interface YarnCgroup extends Cgroup {
  /** v1 only: the NodeManager gives containers quotas, and a launch would fail under a lower one on this cgroup. */
  isStrict: boolean;
  /** v1 only: the descendants with a quota and, if strict, every running container. Parents come first. */
  cappedChildren: Cgroup[];
  /** The other controllers that have it too. On v1 it may come to each at a different time. */
  controllers: Controller[];
  /** The tightest quota above it. */
  parentCores: number | null;
  /** v1 only: the BestEffort pods' cgroup, if YARN's is in it. koordlet may set its quota. */
  tier: { hasQuota: boolean } | null;
}

export interface CgroupHints {
  pods?: string | undefined;
  yarn?: string | undefined;
  /** Named by the cluster, and so taken only if it is plainly YARN's. */
  proposedYarn?: string | undefined;
  /** The last choice, which stands while no other place has more containers. */
  lastYarn?: string | undefined;
  /** A pod that runs YARN's containers, and whose load is therefore not the pods'. */
  yarnPod?: string | undefined;
  nodeManagerPath?: string | undefined;
  /** Undefined goes by whether a container has a quota. */
  isStrict?: boolean | undefined;
}

/** A physical core, with its hyperthreads that are online. */
export interface Core {
  cpus: number[];
  node: number;
}

export interface Topology {
  podRoots: string[];
  pods: PodCgroup[];
  /** The fewest cgroups that hold every pod and nothing of YARN. */
  podGroups: string[];
  /** Where YARN's cgroup is, or is to be made. */
  yarnPath: string;
  yarn: YarnCgroup | null;
  /** The NodeManager's own cgroup, once its process has been found. */
  nodeManagerPath?: string;
  /** Why the daemon will not touch `yarnPath`. */
  refusal: string | null;
  /** Why the cgroup that the cluster names is not used. */
  proposalRefusal: string | null;
  /** The cgroup whose limits are the node's size, and whether a quota sets it rather than a set of CPUs. */
  node: { path: string; cores: number; byQuota?: true };
  /** The tightest limit on the memory of both the pods and YARN, where that is less than the machine has. */
  memoryLimit: { path: string; bytes: number } | null;
}

/** One pod can have several cgroups. */
export function countPods({ pods }: Topology): number {
  return new Set(pods.map(({ uid }) => uid)).size;
}

export function pathsByUid(cgroups: readonly PodCgroup[]): Map<string, string[]> {
  const paths = new Map<string, string[]>();
  for (const { uid, path } of cgroups) paths.set(uid, [...(paths.get(uid) ?? []), path]);
  return paths;
}

export function isWithin(path: string, ancestor: string): boolean {
  return ancestor === '/' || path === ancestor || path.startsWith(`${ancestor}/`);
}

/** The root, each ancestor, and the path itself. */
export function lineage(path: string): string[] {
  const names = path.split('/').filter(Boolean);
  return ['/', ...names.map((_, index) => `/${names.slice(0, index + 1).join('/')}`)];
}
